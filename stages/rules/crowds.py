"""Counts the people in a place, and says when there have been too many for long enough."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stages.rules.triggers import Rule

# A count flickers as people hide each other. So a crowd must last a moment, and be gone for longer.
_LEAST_SECONDS, _DISPERSED_SECONDS, _FLICKER_SECONDS = 1.0, 10.0, 2.0


def head_count(cameras: Iterable[Sequence[int | None]]) -> int:
    """Counts people from each camera's identities. An undecided track may be someone whom another shows."""
    own = [(set(filter(None, each)), sum(identity is None for identity in each)) for each in cameras]
    known = set().union(*(identities for identities, _ in own))
    return max([len(known), *(len(identities) + undecided for identities, undecided in own)])


@dataclass(frozen=True)
class Crowd:
    """An occupancy rule's state: since when there are too many, since when no longer, and its last alert."""

    since: float | None = None
    fewer_since: float | None = None
    alerted_at: float | None = None
    alerted: bool = False

    def after(self, rule: Rule, count: int, now: float) -> "Crowd":
        """Its next state. `alerted_at` changes when an alert is due."""
        crowd, patience = self, rule.gap or (_DISPERSED_SECONDS if self.alerted else _FLICKER_SECONDS)
        began = rule.in_force_since(now)
        dispersed = self.fewer_since is not None and abs(now - self.fewer_since) > patience
        if dispersed or began is None or (self.alerted and (self.alerted_at or 0) < began):
            crowd = Crowd(alerted_at=self.alerted_at)
        if count <= rule.above or began is None:
            thinning = crowd.since is not None and crowd.fewer_since is None
            return replace(crowd, fewer_since=now) if thinning else crowd
        since = min(now, now if crowd.since is None else crowd.since)
        cooling = crowd.alerted_at is not None and abs(now - crowd.alerted_at) < rule.cooldown
        if crowd.alerted or cooling or now - since < (rule.seconds or _LEAST_SECONDS) - 1e-3:
            return replace(crowd, since=since, fewer_since=None)
        return Crowd(since, None, now, True)
