"""Gives each sighting an identity, again at each revision, and says which are hand-offs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from stages.matching.arrivals import arrived_from
from stages.matching.entry import Entry
from stages.matching.index import VectorIndex
from stages.matching.routes import Routes
from stages.matching.scoring import Evidence, Scorer
from stages.records import Sighting

# In deviations above strangers.
_MATCH = 2.8
_MARGIN = 0.4
_HYSTERESIS = 0.6
_LATE_PENALTY = 1.0
# Shots, by quality, before a sighting may match, and before it counts as someone new.
_MATCH_WEIGHT, _NEW_WEIGHT = 1.7, 3.7
_NEAREST = 24
_EXEMPLARS = 24
_RECENT = 400


@dataclass(frozen=True)
class Handoff:
    source: Entry
    arrival: Entry
    evidence: Evidence


@dataclass
class Outcome:
    """Attributes:
    changed: entries whose identity or hand-off may have changed.
    withdrawn: arrivals whose earlier hand-off no longer holds.
    """

    entry: Entry
    changed: list[Entry] = field(default_factory=list)
    withdrawn: list[Entry] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    identity: int
    deviations: float
    rivals: list[Entry]


class Matcher:
    def __init__(self, scorer: Scorer, routes: Routes | None = None) -> None:
        self.scorer, self._routes = scorer, routes or Routes()
        self.entries: dict[str, Entry] = {}
        self.next_identity = 1
        self._next_serial = self._until_learning = 0
        self._by_serial: dict[int, Entry] = {}
        self._people: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._appearances, self._walks = VectorIndex(), VectorIndex()
        # Removing from an index is slow, so entries join it only once they have stopped changing.
        self._open: dict[str, Entry] = {}

    def restore(self, entries: Iterable[Entry], next_identity: int) -> None:
        self.next_identity = next_identity
        for entry in sorted(entries, key=lambda entry: entry.serial):
            # The run that was following it is over.
            self._hold(entry, settled=True)
            self._next_serial = entry.serial + 1

    def forget(self, ids: Iterable[str]) -> None:
        gone = [self.entries.pop(key) for key in ids]
        for entry in gone:
            self._assign(entry, None)
            self._open.pop(entry.id, None)
            del self._by_serial[entry.serial]
        for index in (self._appearances, self._walks):
            index.remove([entry.serial for entry in gone])
        if gone:
            self._until_learning = 0

    def identity_of(self, sighting_id: str) -> int | None:
        entry = self.entries.get(sighting_id)
        return entry.identity if entry else None

    @property
    def people(self) -> int:
        return len(self._people)

    def observe(self, sighting: Sighting) -> Outcome | None:
        """None if this revision, or a later one, has been seen."""
        before = self.entries.get(sighting.id)
        if before and (before.final or before.revision >= sighting.revision):
            return None
        entry = Entry.of(sighting, before.serial if before else self._next_serial)
        if before:
            entry.identity, entry.came_from = before.identity, before.came_from
        self._next_serial += before is None
        self._hold(entry, settled=entry.final)
        self._learn()

        outcome, touched = Outcome(entry), {entry.identity}
        for each in [entry, *self._decide(entry, may_displace=True)]:
            if each is not entry:
                self._decide(each, may_displace=False)
            outcome.changed.append(each)
            touched.add(each.identity)
        self._announce(outcome, touched - {None})
        return outcome

    def _hold(self, entry: Entry, settled: bool) -> None:
        self.entries[entry.id] = self._by_serial[entry.serial] = self._open[entry.id] = entry
        if entry.identity is not None:
            self._people[entry.identity][entry.id] = entry
        if settled:
            del self._open[entry.id]
            self._appearances.put(entry.serial, entry.appearance)
            if entry.walk:
                self._walks.put(entry.serial, entry.walk.vector)

    def _learn(self) -> None:
        self._until_learning -= 1
        if self._until_learning < 0:
            self.scorer.learn(list(islice(reversed(self.entries.values()), _RECENT)), self.entries)
            self._until_learning = min(len(self.entries), _RECENT) // 4

    def _assign(self, entry: Entry, identity: int | None) -> None:
        if entry.identity is not None:
            del self._people[entry.identity][entry.id]
            if not self._people[entry.identity]:
                del self._people[entry.identity]
        entry.identity = identity
        if identity is not None:
            self._people[identity][entry.id] = entry

    def _others(self, identity: int, entry: Entry) -> list[Entry]:
        """The person's latest sightings, apart from this one."""
        latest = islice(reversed(self._people[identity].values()), _EXEMPLARS)
        return [other for other in latest if other is not entry]

    def _impossible(self, first: Entry, second: Entry) -> bool:
        return first.seen_with(second) or (
            first.camera != second.camera and self._routes.too_quick(first, second)
        )

    def _candidates(self, entry: Entry) -> list[_Candidate]:
        """Best first. `rivals` are the person's sightings that cannot be the same person as this one."""
        serials = self._appearances.nearest(entry.appearance, _NEAREST)
        if entry.walk:
            serials += self._walks.nearest(entry.walk.vector, _NEAREST // 3)
        in_view = sorted(self._open.values(), key=lambda other: -float(other.appearance @ entry.appearance))
        near = [entry, *in_view[:_NEAREST], *(self._by_serial[serial] for serial in serials)]
        candidates = []
        for identity in sorted({other.identity for other in near if other.identity is not None}):
            others = self._others(identity, entry)
            rivals = [other for other in others if self._impossible(entry, other)]
            if rest := [other for other in others if other not in rivals]:
                source = arrived_from(entry, rest)
                late = source is not None and self._routes.too_slow(source, entry)
                deviations = self.scorer.compare(entry, rest).deviations - _LATE_PENALTY * late
                candidates.append(_Candidate(identity, deviations, rivals))
        return sorted(candidates, key=lambda candidate: -candidate.deviations)

    def _needed(self) -> float:
        """Rises with the gallery, as the best of many strangers' scores does."""
        return math.sqrt(_MATCH**2 + 2 * math.log(max(1, self.people / 10)))

    def _decide(self, entry: Entry, may_displace: bool) -> list[Entry]:
        """Assigns the entry, and returns any that it took the identity from."""
        needed = self._needed()
        candidates = [
            candidate
            for candidate in (self._candidates(entry) if entry.weight >= _MATCH_WEIGHT or entry.final else [])
            if not candidate.rivals
            or (may_displace and candidate.deviations >= needed and self._outbids(candidate))
        ]
        current = next((c for c in candidates if c.identity == entry.identity), None)
        chosen = current if current and current.deviations >= needed - _HYSTERESIS else None
        if candidates and self._clearly_best(entry, candidates, needed):
            if chosen is None or candidates[0].deviations > chosen.deviations + _HYSTERESIS:
                chosen = candidates[0]
        if chosen:
            for rival in chosen.rivals:
                self._assign(rival, None)
            self._assign(entry, chosen.identity)
            return chosen.rivals
        if entry.identity is None or self._follows_others(entry):
            self._assign(entry, None)
            if entry.weight >= _NEW_WEIGHT or entry.final:
                self._assign(entry, self.next_identity)
                self.next_identity += 1
        return []

    def _follows_others(self, entry: Entry) -> bool:
        """The first sighting of a person keeps the number; those that joined it answer for themselves."""
        return entry.identity is not None and any(
            o.began_before(entry) for o in self._others(entry.identity, entry)
        )

    def _outbids(self, candidate: _Candidate) -> bool:
        """Of people who arrive together, the better match gets the identity, whoever asked first."""
        rest = [other for other in self._people[candidate.identity].values() if other not in candidate.rivals]
        return all(
            not rival.final
            and self.scorer.compare(rival, rest[-_EXEMPLARS:]).deviations + _MARGIN < candidate.deviations
            for rival in candidate.rivals
        )

    def _clearly_best(self, entry: Entry, candidates: list[_Candidate], needed: float) -> bool:
        best = candidates[0]
        close = [other for other in candidates[1:] if other.deviations > best.deviations - _MARGIN]
        return best.deviations >= needed and not any(
            self._distinct(entry, best, other, needed) for other in close
        )

    def _distinct(self, entry: Entry, first: _Candidate, second: _Candidate, needed: float) -> bool:
        """Whether two identities are two people. If they may be one person split in two, either is right."""
        ours, theirs = self._others(first.identity, entry), self._others(second.identity, entry)
        if any(self._impossible(a, b) for a in ours for b in theirs):
            return True
        return self.scorer.compare(theirs[0], ours).deviations < needed - _HYSTERESIS

    def _announce(self, outcome: Outcome, identities: set[int | None]) -> None:
        """Raises and withdraws hand-offs among the people whom this revision touched."""
        affected = dict.fromkeys(outcome.changed)
        for identity in sorted(filter(None, identities)):
            affected |= dict.fromkeys(islice(reversed(self._people.get(identity, {}).values()), _EXEMPLARS))
        for entry in affected:
            source = self.entries.get(entry.came_from or "")
            before = entry.came_from
            if source and (source.identity != entry.identity or entry.identity is None):
                entry.came_from = None
                outcome.withdrawn.append(entry)
            # Old arrivals are not announced afresh because someone else's sighting moved.
            news = entry in outcome.changed or entry.end >= outcome.entry.start
            if entry.came_from is None and entry.identity is not None and news:
                others = self._others(entry.identity, entry)
                if source := arrived_from(entry, others):
                    entry.came_from = source.id
                    outcome.handoffs.append(Handoff(source, entry, self.scorer.compare(entry, others)))
            if entry.came_from != before and entry not in outcome.changed:
                outcome.changed.append(entry)
