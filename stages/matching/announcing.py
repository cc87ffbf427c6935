"""The alerts that follow from a solution, each once its probability is high enough."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from stages.gait import comparable_views
from stages.matching.arrivals import SAME_VISIT_SECONDS, origins
from stages.matching.entry import NO_CAMERA, Entry, travel_seconds
from stages.matching.evidence import SiteModel
from stages.matching.model import CONFIDENT
from stages.matching.roster import Roster
from stages.matching.solution import Evidence, Solution
from stages.vectors import unit

_RIPE_SECONDS, _CLEAR_WEIGHT = 0.9, 3.0
_HISTORY, _SHOWN_CHOICES = 48, 4
# Gait alone is weak, so it needs many deviations, and is asked only once clothes may have changed.
_GAIT_SPREAD, _LEAD_DEVIATIONS, _LEAD_MARGIN, _LEAD_SECONDS = 0.16, 2.0, 0.8, 6 * 3600


@dataclass(frozen=True)
class Handoff:
    source: Entry
    arrival: Entry
    evidence: Evidence


class Announcer:
    def __init__(self, site: SiteModel, roster: Roster) -> None:
        self._site, self._roster = site, roster

    def compare(self, entry: Entry, others: Sequence[Entry]) -> list[Evidence]:
        """With each of some sightings alone."""
        pairs = Solution(self._site, self._roster, [entry, *others], {})
        return pairs.evidence([0], range(1, len(others) + 1))

    def handoff(self, solution: Solution, index: int) -> Handoff | None:
        """For a free sighting that has been given its identity."""
        entry = solution.free[index]
        if entry.came_from or entry.still or not entry.identity or not is_ripe(entry):
            return None
        person = [
            each for each in self._roster.exemplars(entry.identity, entry.serial, _HISTORY) if not each.still
        ]
        if not (sources := origins(entry, person, self._site.overlap)[:_SHOWN_CHOICES]):
            return None
        label = solution.labels[index]
        since = [
            i
            for i, other in enumerate(solution.free)
            if solution.labels[i] == label and not other.began_before(entry)
        ]
        # Its own later fragments must not vouch for it, nor it ride on them.
        sets = [index], since
        chances = solution.chances(*sets)[:, label]
        if chances.min() < CONFIDENT:
            return None
        # The picture to judge by is a clear one that is itself like the arrival, and else the most alike.
        support = [
            sum(each.log_odds[part] for part in ("appearance", "ground"))
            for each in self.compare(entry, sources)
        ]
        clear = [
            each
            for each, odds in zip(sources, support, strict=True)
            if odds > logit(CONFIDENT) and each.weight >= _CLEAR_WEIGHT
        ]
        if not clear and max(support) <= logit(CONFIDENT):
            return None
        source = clear[0] if clear else sources[int(np.argmax(support))]
        return Handoff(source, entry, *solution.evidence(sets[chances.argmin()], [label]))

    def watched(self, solution: Solution, index: int, watched: Collection[int]) -> list[Handoff]:
        """One for each visit. Watched people who look alike share a sighting's probability, so theirs add up."""
        entry, present = solution.free[index], [each for each in solution.rests if each in watched]
        if entry.still or not present or not is_ripe(entry):
            return []
        labels = {identity: int(solution.labels[solution.rests[identity]]) for identity in present}
        # Someone who is known under another name or number is compared as a whole.
        person = np.flatnonzero(solution.labels == solution.labels[index]).tolist()
        own, whole = solution.chances([index], person)
        best = max(labels.values(), key=own.__getitem__)
        matches = {best: [index]} if own[list(set(labels.values()))].sum() >= CONFIDENT else {}
        sure = own[solution.labels[index]]
        matches |= {label: person for label in labels.values() if sure * whole[label] >= CONFIDENT}
        told = {
            identity
            for other in (entry, *self._roster.exemplars(entry.identity, entry.serial))
            if other.camera == entry.camera and travel_seconds(other, entry) <= SAME_VISIT_SECONDS
            for identity in other.flagged
        }
        return [
            Handoff(self._portrait(identity), entry, *solution.evidence(matches[label], [label]))
            for identity, label in labels.items()
            if label in matches and identity not in told
        ]

    def _portrait(self, identity: int) -> Entry:
        return min(self._roster.exemplars(identity), key=lambda each: (each.camera != NO_CAMERA, each.serial))

    def lead(self, entry: Entry) -> Handoff | None:
        """For someone new: a person seen long ago whose walk is like theirs, and like nobody else's."""
        walk, usual = entry.walk, self._site.looks.usual_walk
        if (
            not (walk and entry.timed)
            or usual is None
            or self._roster.exemplars(entry.identity, count=2) != [entry]
        ):
            return None
        best: dict[int, tuple[float, Entry]] = {}
        for other in reversed(self._roster.walks_like(walk.vector, 8)):
            if (
                other is not entry
                and other.identity
                and other.walk
                and comparable_views(walk.view, other.walk.view)
            ):
                best[other.identity] = (
                    float(unit(walk.vector - usual) @ unit(other.walk.vector - usual)),
                    other,
                )
        if not best:
            return None
        (cosine, source), *others = sorted(best.values(), key=lambda each: -each[0])
        # The best of many strangers' scores rises with the root of the logarithm of their number.
        chance = math.sqrt(2 * math.log(len(self._roster.identities))) + _LEAD_DEVIATIONS
        bar = max([_GAIT_SPREAD * chance, *(each + _GAIT_SPREAD * _LEAD_MARGIN for each, _ in others)])
        person = self._roster.exemplars(source.identity)
        if cosine < bar or not all(
            each.timed and travel_seconds(each, entry) >= _LEAD_SECONDS for each in person
        ):
            return None
        return Handoff(source, entry, self.compare(entry, [source])[0])


def is_ripe(entry: Entry) -> bool:
    """In its first moments a track shows one pose, in a box that has not been steadied."""
    return entry.final or entry.end - entry.start >= _RIPE_SECONDS
