"""Who is who among a few sightings that are free to move, and the people whom they might be."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit

from stages.matching import model
from stages.matching.evidence import Group, SiteModel
from stages.matching.pool import TrackletPool
from stages.matching.solver import Problem, probabilities
from stages.matching.tracklet import OVERLAP_SECONDS, SOLID_WEIGHT, Tracklet

# Two known people are compared in full only if this much of a prior would make them one.
_HOPEFUL = 0.2


@dataclass(frozen=True)
class Evidence:
    """Why a sighting is taken for a person.

    Attributes:
        log_odds: the parts that add up to the log odds of `probability`.
        appearance, gait, score: cosines once the site's common look is removed. `score` fuses the two.
        z_score: `appearance` on the scale of impostors.
    """

    probability: float
    log_odds: Mapping[str, float]
    appearance: float
    gait: float | None
    score: float
    z_score: float


class Solution:
    """A clustering of a few sightings and people.

    Each free sighting is a group, and so is the rest of each person, who come after them.

    Attributes:
        labels: each group's cluster. Until `solve`, each is alone.
        identities: each group's present one, or 0.
    """

    def __init__(
        self,
        site: SiteModel,
        pool: TrackletPool,
        free: Sequence[Tracklet],
        people: Mapping[int, float],
        searching: bool = False,
    ) -> None:
        """`people` gives the serial number around which each one's sightings are taken."""
        self._site, self._pool, self.free = site, pool, free
        self._free = {tracklet.serial: index for index, tracklet in enumerate(free)}
        rests = {
            identity: rest
            for identity, serial in sorted(people.items())
            if (rest := tuple(pool.exemplars(identity, serial, but=self._free)))
        }
        self.rests = {identity: index for index, identity in enumerate(rests, len(free))}
        self.groups: list[Group] = [*((tracklet,) for tracklet in free), *rests.values()]
        self.identities = [*(tracklet.identity or 0 for tracklet in free), *rests]
        sums = site.sums(self.groups, len(free))
        sums[model.EXPECTED, len(free) :, len(free) :] = _HOPEFUL
        self.facts = site.facts(pool.people, searching)
        self._problem = Problem(
            sums, self.facts, np.array(self.identities), np.array(list(map(len, self.groups)), np.float32)
        )
        for index, tracklet in enumerate(free):
            self._oppose(index, [tracklet])
        self.labels = np.arange(len(self.groups))

    def _oppose(self, index: int, tracklets: Iterable[Tracklet], among: Sequence[int] | None = None) -> None:
        """Adds what is known against one group's sightings, from the others' whole history."""
        found = defaultdict(list)
        for tracklet in tracklets:
            for other in self._pool.opposed_to(tracklet):
                group = self._free.get(other.serial, self.rests.get(other.identity or 0))
                if group is not None and group != index and (among is None or group in among):
                    found[group].append(_opposition(tracklet, other))
        sums = self._problem.sums
        for group, pairs in found.items():
            seconds, verified_seconds, told = map(sum, zip(*pairs, strict=True))
            for pair in ((index, group), (group, index)):
                sums[model.TOGETHER][pair], sums[model.VERIFIED_TOGETHER][pair] = seconds, verified_seconds
                sums[model.FORBIDDEN][pair] += told

    def solve(self, names: Mapping[int, str], afresh: bool) -> None:
        """Clusters the groups. People of different `names` stay apart."""
        sums, compared = self._problem.sums, set[tuple[int, int]]()
        named_apart = np.zeros_like(sums[model.FORBIDDEN])
        while True:
            self.labels = self._problem.solve(afresh)
            by_cluster = defaultdict(list)
            for index in self.rests.values():
                by_cluster[self.labels[index]].append(index)
            joined = {pair for own in by_cluster.values() for pair in combinations(own, 2)} - compared
            if not joined:
                break
            compared |= joined
            for first, second in joined:
                self._compare_in_full(first, second)
                if len({names.get(self.identities[each]) for each in (first, second)} - {None}) > 1:
                    named_apart[first, second] = named_apart[second, first] = 1
                    sums[model.FORBIDDEN, [first, second], [second, first]] += 1
        # A name is no evidence: someone named may still be the person on the watchlist.
        sums[model.FORBIDDEN] -= named_apart

    def _compare_in_full(self, first: int, second: int) -> None:
        sums, pair = self._problem.sums, [self.groups[first], self.groups[second]]
        sums[:, first, second] = sums[:, second, first] = self._site.sums(pair, 1)[:, 0, 1]
        # Either person's history holds what is known against the two, and the shorter is quicker to read.
        first, second = sorted(
            (first, second), key=lambda each: len(self._pool.members(self.identities[each]))
        )
        everything = self._pool.sightings_of(self.identities[first])
        self._oppose(first, (each for each in everything if each.serial not in self._free), [second])

    def keep(self) -> None:
        """Leaves each free sighting with the rest of its person, instead of solving."""
        self.labels = self._problem.present_labels()

    def clusters(self) -> list[list[int]]:
        found = defaultdict(list)
        for index, label in enumerate(self.labels.tolist()):
            found[label].append(index)
        return list(found.values())

    def chances(self, *sets: Sequence[int]) -> np.ndarray:
        """For each set of one cluster's groups, the probability that it belongs with each cluster."""
        return probabilities(self._problem.odds(self._rows(sets), self.labels))

    def evidence(self, groups: Sequence[int], labels: Iterable[int]) -> list[Evidence]:
        """Weighs whether these groups of one cluster belong with (the rest of) each of some clusters."""
        rows = self._rows([groups])
        sums, lengths = self._problem.against(rows, self.labels)
        odds = self._problem.odds(rows, self.labels)[0]
        return [self._explain(sums[:, 0, each], lengths[0, each], np.delete(odds, each)) for each in labels]

    def _explain(self, sums: np.ndarray, lengths: np.ndarray, rivals: np.ndarray) -> Evidence:
        parts = {name: float(part) for name, part in model.terms(sums, lengths, self.facts).items()}
        parts["rivals"] = -float(np.logaddexp.reduce(rivals, initial=0))
        appearance, quality = float(sums[model.LIKENESS] / lengths), float(sums[model.WALK_QUALITY])
        gait = float(sums[model.WALKS]) / quality if quality > 1e-3 else None
        # The fused d² = d_appearance² + θ² d_gait², written in cosines.
        weight = self._site.theta**2 * min(quality, 1)
        score = (appearance + weight * (gait or 0)) / (1 + weight)
        probability = float(expit(sum(parts.values())))
        return Evidence(probability, parts, appearance, gait, score, appearance / self.facts.spread)

    def against_people(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's sums and lengths from all the free sightings, as one, to the rest of each person."""
        labels = np.maximum(np.arange(len(self.groups)) - len(self.free) + 1, 0)
        sums, lengths = self._problem.against(self._rows([range(len(self.free))]), labels)
        return sums[:, 0, 1:], lengths[0, 1:]

    def _rows(self, sets: Sequence[Sequence[int]]) -> np.ndarray:
        rows = np.zeros((len(sets), len(self.groups)), np.float32)
        for row, groups in zip(rows, sets, strict=True):
            row[list(groups)] = 1
        return rows


def _opposition(first: Tracklet, second: Tracklet) -> tuple[float, float, bool]:
    """Their TOGETHER, VERIFIED_TOGETHER and FORBIDDEN."""
    # A track with few clean crops is often a second box on one person.
    trust = min(first.weight, second.weight, SOLID_WEIGHT) / SOLID_WEIGHT
    seconds = max(0.0, first.seconds_with(second) - OVERLAP_SECONDS)
    checked = min(first.checked[1], second.checked[1]) - max(first.checked[0], second.checked[0])
    return trust * seconds, min(seconds, max(0.0, checked)), second.serial in first.cannot_link
