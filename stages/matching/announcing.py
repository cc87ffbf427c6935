"""The alerts that follow from a solution, each once its probability is high enough."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from stages.matching.arrivals import SAME_VISIT_SECONDS, origins
from stages.matching.evidence import SiteModel
from stages.matching.leads import same_walker
from stages.matching.model import CONFIDENT
from stages.matching.pool import TrackletPool
from stages.matching.solution import Evidence, Solution
from stages.matching.tracklet import NO_CAMERA, Tracklet, travel_seconds

_RIPE_SECONDS, _CLEAR_WEIGHT = 0.9, 3.0
_HISTORY, _SHOWN_CHOICES = 48, 4
# The log odds that the two sightings of a hand-off need between themselves.
_CONVINCING = 3.0


@dataclass(frozen=True)
class Handoff:
    source: Tracklet
    arrival: Tracklet
    evidence: Evidence


class Announcer:
    def __init__(self, site: SiteModel, pool: TrackletPool) -> None:
        self._site, self._pool = site, pool

    def compare(self, tracklet: Tracklet, others: Sequence[Tracklet]) -> list[Evidence]:
        """Weighs the evidence between a tracklet and each of some others alone."""
        pairs = Solution(self._site, self._pool, [tracklet, *others], {})
        return pairs.evidence([0], range(1, len(others) + 1))

    def handoff(self, solution: Solution, index: int) -> Handoff | None:
        """Gives the hand-off that is due, if any, for a free sighting that has been given its identity."""
        tracklet = solution.free[index]
        if tracklet.came_from or tracklet.still or not tracklet.identity or not is_ripe(tracklet):
            return None
        person = [
            each
            for each in self._pool.exemplars(tracklet.identity, tracklet.serial, _HISTORY)
            if not each.still
        ]
        if not (sources := origins(tracklet, person, self._site.overlap)[:_SHOWN_CHOICES]):
            return None
        label = solution.labels[index]
        since = [
            i
            for i, other in enumerate(solution.free)
            if solution.labels[i] == label and not other.began_before(tracklet)
        ]
        # Its own later fragments must not vouch for it, nor it ride on them.
        sets = [index], since
        chances = solution.chances(*sets)[:, label]
        if chances.min() < CONFIDENT:
            return None
        (evidence,) = solution.evidence(sets[chances.argmin()], [label])
        source = self._shown(tracklet, sources, evidence.log_odds["prior"])
        return Handoff(source, tracklet, evidence) if source else None

    def _shown(self, tracklet: Tracklet, sources: Sequence[Tracklet], prior: float) -> Tracklet | None:
        """An operator judges by two pictures, so the source must be convincing alone, and clear if it can."""
        support = {
            source: evidence.log_odds["appearance"] + evidence.log_odds["ground"]
            for source, evidence in zip(sources, self.compare(tracklet, sources), strict=True)
        }
        convincing = [source for source in sources if support[source] + min(prior, 0) > _CONVINCING]
        clear = (source for source in convincing if source.weight >= _CLEAR_WEIGHT)
        return next(clear, max(convincing, key=support.__getitem__, default=None))

    def watched(self, solution: Solution, index: int, watched: Collection[int]) -> list[Handoff]:
        """Gives the watchlist alerts that are due, one for each visit.

        Watched look-alikes' probabilities add up.
        """
        tracklet, present = solution.free[index], [each for each in solution.rests if each in watched]
        if tracklet.still or not present or not is_ripe(tracklet):
            return []
        labels = {identity: int(solution.labels[solution.rests[identity]]) for identity in present}
        # Someone who is known under another name or number is compared as a whole.
        person = np.flatnonzero(solution.labels == solution.labels[index]).tolist()
        own, whole = solution.chances([index], person)
        best = max(labels.values(), key=own.__getitem__)
        matches = {best: [index]} if own[list(set(labels.values()))].sum() >= CONFIDENT else {}
        certainty = own[solution.labels[index]]
        matches |= {label: person for label in labels.values() if certainty * whole[label] >= CONFIDENT}
        told = {
            identity
            for other in (tracklet, *self._pool.exemplars(tracklet.identity, tracklet.serial))
            if other.camera == tracklet.camera and travel_seconds(other, tracklet) <= SAME_VISIT_SECONDS
            for identity in other.flagged
        }
        return [
            Handoff(self._portrait(identity), tracklet, *solution.evidence(matches[label], [label]))
            for identity, label in labels.items()
            if label in matches and identity not in told
        ]

    def _portrait(self, identity: int) -> Tracklet:
        return min(self._pool.exemplars(identity), key=lambda each: (each.camera != NO_CAMERA, each.serial))

    def lead(self, tracklet: Tracklet) -> Handoff | None:
        source = same_walker(tracklet, self._pool, self._site.walks)
        return Handoff(source, tracklet, *self.compare(tracklet, [source])) if source else None


def is_ripe(tracklet: Tracklet) -> bool:
    """Whether a track is old enough for an alert.

    In its first moments a track shows one pose, in a box that has not been steadied.
    """
    return tracklet.final or tracklet.end - tracklet.start >= _RIPE_SECONDS
