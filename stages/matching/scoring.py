"""Scores on one scale: standard deviations above how alike strangers look at this site.

People whom one camera shows at once are strangers to each other, so the site supplies that scale
without labels. A usual spread stands in until it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from stages.calibration import Calibration
from stages.gait import comparable_views
from stages.matching.entry import NO_CAMERA, SOLID_WEIGHT, Entry
from stages.matching.site_space import SiteSpace
from stages.vectors import unit

_USUAL_SPREAD = 0.13
# How many pairs of strangers the usual spread counts for.
_ASSUMED_PAIRS = 10
_GAIT_SPREAD = 0.16
_FEWEST_WALKERS = 4
_FULL_WEIGHT = 5.0
# The most deviations at the model's own threshold, and for identical vectors.
_AT_THRESHOLD, _AT_IDENTICAL = 3.0, 12.0


@dataclass(frozen=True)
class Evidence:
    """The cosines of appearance, of gait if it was comparable, and of the two fused, after the site's
    common look is removed. `deviations` is the fused one on the scale of strangers."""

    appearance: float
    gait: float | None
    score: float
    deviations: float

    @property
    def gait_deviations(self) -> float:
        return (self.gait or 0) / _GAIT_SPREAD


class Scorer:
    """`threshold` is the model's cosine for a 1% false-match rate, and `theta` the weight of gait.

    `strangers_look_alike` is set where the model alone would take most strangers for one person.
    """

    def __init__(self, threshold: float, theta: float, calibration: Calibration | None = None) -> None:
        self.calibration = calibration
        self._threshold, self._theta = threshold, theta
        if calibration:
            self._threshold, self._theta = (
                calibration.threshold,
                theta if calibration.theta is None else calibration.theta,
            )
        self.learn([])

    def learn(self, recent: Sequence[Entry]) -> None:
        """Takes the site's look and its strangers from these sightings."""
        solid = [entry for entry in recent if entry.weight >= SOLID_WEIGHT and entry.camera != NO_CAMERA]
        raw = self._looks(solid)
        self._space = SiteSpace(raw, [entry.person for entry in solid], [entry.camera for entry in solid])
        self._placed: WeakKeyDictionary[Entry, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()
        walks = {entry.person: entry.walk.vector for entry in solid if entry.walk}
        self._usual_walk = np.mean(list(walks.values()), axis=0) if len(walks) >= _FEWEST_WALKERS else None

        self._mean, self._spread, self.strangers_look_alike = 0.0, _USUAL_SPREAD, False
        strangers, pairs = _strangers(solid)
        if pairs:
            vectors, trust = self._vectors(solid)[1], pairs / (pairs + _ASSUMED_PAIRS)
            cosines = (vectors @ vectors.T)[strangers]
            self._mean = trust * max(0.0, float(cosines.mean()))
            variance = trust * np.mean((cosines - self._mean) ** 2) + (1 - trust) * _USUAL_SPREAD**2
            self._spread = float(np.sqrt(variance))
            self.strangers_look_alike = trust > 0.5 and np.median((raw @ raw.T)[strangers]) > self._threshold

    def compare(self, entry: Entry, person: Sequence[Entry]) -> Evidence:
        raw, vectors = self._vectors([entry, *person])
        own, theirs = vectors[0], vectors[1:]
        weights = np.array([min(other.weight, _FULL_WEIGHT) for other in person], np.float32)
        # The mean resists one bad sighting, and the nearest keeps a view that is unlike the rest.
        nearest = (theirs @ own)[weights >= min(weights.max(), SOLID_WEIGHT)].max()
        appearance = float(unit(weights @ theirs) @ own + nearest) / 2
        gait, quality = self._gait_cosine(entry, person) or (None, 0.0)
        # Paper A's d² = d_appearance² + θ² d_gait², written in cosines.
        weight = self._theta**2 * quality
        fused = appearance + weight * (gait or 0)
        deviations = float((fused - self._mean) / np.hypot(self._spread, weight * _GAIT_SPREAD))
        return Evidence(appearance, gait, fused / (1 + weight), min(deviations, self._ceiling(raw)))

    def _ceiling(self, raw: np.ndarray) -> float:
        """The site's view can mislead, as when two people differ from all others, so the model must agree."""
        above = (float((raw[1:] @ raw[0]).max()) - self._threshold) / (1 - self._threshold)
        return _AT_THRESHOLD + (_AT_IDENTICAL - _AT_THRESHOLD) * above

    def _looks(self, entries: Sequence[Entry]) -> np.ndarray:
        vectors = np.array([entry.appearance for entry in entries])
        if self.calibration and entries:
            return self.calibration.place(vectors, [entry.camera for entry in entries])
        return vectors

    def _vectors(self, entries: Sequence[Entry]) -> np.ndarray:
        """2 × N × d: as the model sees them, and in the site's space."""
        if new := [entry for entry in entries if entry not in self._placed]:
            raw = self._looks(new)
            placed = zip(raw, self._space.place(raw, [entry.camera for entry in new]), strict=True)
            self._placed.update(zip(new, placed, strict=True))
        return np.array([self._placed[entry] for entry in entries]).swapaxes(0, 1)

    def _gait_cosine(self, entry: Entry, person: Sequence[Entry]) -> tuple[float, float] | None:
        """The mean cosine to the person's walks in a comparable view, and how far it can be trusted."""
        own = entry.walk
        if own is None or self._usual_walk is None:
            return None
        walks = [other.walk for other in person if other.walk and comparable_views(own.view, other.walk.view)]
        if not walks:
            return None
        vectors = unit(np.array([walk.vector for walk in (own, *walks)]) - self._usual_walk)
        qualities = [walk.quality for walk in walks]
        return float(np.average(vectors[1:] @ vectors[0], weights=qualities)), min(
            own.quality, max(qualities)
        )


def _strangers(solid: Sequence[Entry]) -> tuple[np.ndarray, int]:
    """Which pairs of sightings are of people once seen together, and how many pairs of people that is."""
    numbers: dict[int | str, int] = {}
    person = {entry.id: numbers.setdefault(entry.person, len(numbers)) for entry in solid}
    entries = {entry.id: entry for entry in solid}
    apart = np.zeros((len(numbers), len(numbers)), bool)
    for entry in solid:
        for other in entry.alongside & person.keys():
            apart[person[entry.id], person[other]] |= entry.seen_with(entries[other])
    apart = (apart | apart.T) & ~np.eye(len(numbers), dtype=bool)
    rows = np.array(list(person.values()), int)
    return apart[np.ix_(rows, rows)], int(apart.sum()) // 2
