"""Scores on one scale: standard deviations above how alike strangers look at this site.

People whom one camera shows at once are strangers to each other, so the site supplies that scale
without labels. The model's own threshold stands in until it has.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stages.gait import comparable_views
from stages.matching.entry import Entry
from stages.vectors import unit

# Strangers' cosines spread by about this share of their distance from 1.
_USUAL_SPREAD = 0.13
_ONE_PERCENT = 2.33
_GAIT_STRANGERS = 0.71, 0.08
# How many pairs of strangers the assumed mean and spread count for.
_ASSUMED_PAIRS = 6
# With this many different people, half of their mean is taken to be the site's or the camera's own look.
_SITE_PEOPLE, _CAMERA_PEOPLE = 4, 6
_SOLID_WEIGHT = 2.5


@dataclass(frozen=True)
class Evidence:
    """Cosines of appearance, of gait if it was comparable, and of the two fused; and the fused one's deviations."""

    appearance: float
    gait: float | None
    score: float
    deviations: float


@dataclass(frozen=True)
class Strangers:
    mean: float
    spread: float

    def updated(self, cosines: np.ndarray) -> "Strangers":
        count = len(cosines) + _ASSUMED_PAIRS
        mean = (cosines.sum() + _ASSUMED_PAIRS * self.mean) / count
        own = ((cosines - cosines.mean()) ** 2).sum() if len(cosines) else 0
        variance = (own + _ASSUMED_PAIRS * self.spread**2) / (count - bool(len(cosines)))
        return Strangers(float(mean), float(np.sqrt(variance)))


class Scorer:
    """`threshold` is the model's cosine for a 1% false-match rate, and `theta` the weight of gait."""

    def __init__(self, threshold: float, theta: float) -> None:
        self._theta = theta
        self._assumed_mean = (threshold - _ONE_PERCENT * _USUAL_SPREAD) / (1 - _ONE_PERCENT * _USUAL_SPREAD)
        self.learn([], {})

    def learn(self, recent: Sequence[Entry], entries: Mapping[str, Entry]) -> None:
        """Takes the site's look and its strangers from these sightings."""
        solid = [entry for entry in recent if entry.identity is not None and entry.weight >= _SOLID_WEIGHT]
        site, people = _mean_person(solid)
        share = people / (people + _SITE_PEOPLE) if people > 2 else 0.0
        self._site_centre = share * site
        by_camera = defaultdict(list)
        for entry in solid:
            by_camera[entry.camera].append(entry)
        self._centres = {}
        for camera, seen in by_camera.items():
            own, count = _mean_person(seen)
            self._centres[camera] = self._site_centre + (count > 2) * count / (count + _CAMERA_PEOPLE) * (
                own - site
            )

        common = max(self._assumed_mean, 0) * (1 - share) ** 2
        mean = common / (common + 1 - self._assumed_mean) + min(self._assumed_mean, 0)
        pairs = _stranger_pairs(solid, entries)
        cosines = np.array([self.vector(a) @ self.vector(b) for a, b in pairs])
        self.appearance = Strangers(mean, _USUAL_SPREAD * (1 - mean)).updated(cosines)
        walks = [found[0] for a, b in pairs if (found := _gait_cosine(a, [b]))]
        self.gait = Strangers(*_GAIT_STRANGERS).updated(np.array(walks))

    def vector(self, entry: Entry) -> np.ndarray:
        """The appearance without what everyone shares on that camera."""
        return unit(entry.appearance - self._centres.get(entry.camera, self._site_centre))

    def compare(self, entry: Entry, person: Sequence[Entry]) -> Evidence:
        own, vectors = self.vector(entry), np.array([self.vector(other) for other in person])
        weights = np.array([min(other.weight, 2 * _SOLID_WEIGHT) for other in person], np.float32)
        # The mean resists one bad sighting, and the nearest keeps a view that is unlike the rest.
        nearest = (vectors @ own)[weights >= min(weights.max(), _SOLID_WEIGHT)].max()
        appearance = float(unit(weights @ vectors) @ own + nearest) / 2
        gait, quality = _gait_cosine(entry, person) or (None, 0.0)
        # Paper A's d² = d_appearance² + θ² d_gait², written in cosines.
        weight = self._theta**2 * quality
        excess = appearance - self.appearance.mean + weight * ((gait or 0) - self.gait.mean)
        deviations = excess / np.hypot(self.appearance.spread, weight * self.gait.spread)
        return Evidence(
            appearance, gait, (appearance + weight * (gait or 0)) / (1 + weight), float(deviations)
        )


def _mean_person(entries: Sequence[Entry]) -> tuple[np.ndarray, int]:
    """The mean appearance with each person counted once, and the number of people."""
    visits = Counter(entry.identity for entry in entries)
    total = sum((entry.appearance / visits[entry.identity] for entry in entries), np.zeros(1, np.float32))
    return total / max(1, len(visits)), len(visits)


def _stranger_pairs(solid: Sequence[Entry], entries: Mapping[str, Entry]) -> list[tuple[Entry, Entry]]:
    """One pair for each two identities that were seen together."""
    usable, pairs = set(solid), {}
    for entry in solid:
        for other in map(entries.get, sorted(entry.alongside)[:16]):
            if other is not None and other in usable and entry.seen_with(other):
                pairs[frozenset((entry.identity, other.identity))] = entry, other
    return list(pairs.values())


def _gait_cosine(entry: Entry, person: Sequence[Entry]) -> tuple[float, float] | None:
    """The mean cosine to the person's walks in a comparable view, and how far it can be trusted."""
    own = entry.walk
    if own is None:
        return None
    walks = [other.walk for other in person if other.walk and comparable_views(own.view, other.walk.view)]
    if not walks:
        return None
    qualities = [walk.quality for walk in walks]
    cosine = np.average([walk.vector @ own.vector for walk in walks], weights=qualities)
    return float(cosine), min(own.quality, max(qualities))
