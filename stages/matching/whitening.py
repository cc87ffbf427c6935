"""Whitens appearance vectors, so that what is common at a site counts for little.

Each camera's mean is removed, and the directions in which the site's people vary most, such as dark
against light clothes, are shrunk. Both come in gradually, because a mean over a few people
describes those people, and not the site.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from stages.vectors import unit

# With this many people beyond the first, half of their mean counts as the site's or the camera's own look.
_SITE_PEOPLE, _CAMERA_PEOPLE = 8.0, 7.0
# A direction's power is halved when its share of the variance is the first + (the second / people)².
_SHRINK_FLOOR, _SHRINK_PEOPLE = 0.03, 4.0


class Whitening:
    def __init__(self, vectors: np.ndarray, people: Sequence[Hashable], cameras: Sequence[str]) -> None:
        """From N sightings' vectors, who each is taken to be, and where it was seen."""
        self._centres: dict[str, np.ndarray] = {}
        # How much of the site's mean is removed.
        self.share = _share(people, _SITE_PEOPLE) if people else 0.0
        if len(set(people)) < 2:
            return
        site = _weights(people) @ vectors
        self._site_centre = self.share * site
        for camera in set(cameras):
            here = [index for index, each in enumerate(cameras) if each == camera]
            seen = [people[index] for index in here]
            own_look = _weights(seen) @ vectors[here] - site
            self._centres[camera] = self._site_centre + _share(seen, _CAMERA_PEOPLE) * own_look

        spread = self._centred(vectors, cameras) * np.sqrt(_weights(people))[:, None]
        powers, mixtures = np.linalg.eigh(spread @ spread.T)
        floor = powers.sum() * (_SHRINK_FLOOR + (_SHRINK_PEOPLE / len(set(people))) ** 2)
        kept = powers > 0.05 * floor
        self._directions = unit(mixtures[:, kept].T @ spread)
        self._cuts = 1 - np.sqrt(floor / (powers[kept] + floor))

    def place(self, vectors: np.ndarray, cameras: Sequence[str]) -> np.ndarray:
        """Whitens N unit vectors, given the camera of each, and scales them back to unit length."""
        return unit(self.whiten(vectors, cameras))

    def whiten(self, vectors: np.ndarray, cameras: Sequence[str]) -> np.ndarray:
        if not self._centres:
            return vectors
        centred = self._centred(vectors, cameras)
        return centred - (centred @ self._directions.T * self._cuts) @ self._directions

    def _centred(self, vectors: np.ndarray, cameras: Sequence[str]) -> np.ndarray:
        return vectors - np.array([self._centres.get(camera, self._site_centre) for camera in cameras])


def _weights(people: Sequence[Hashable]) -> np.ndarray:
    """They sum to 1, and count each person once however often they were seen."""
    visits = Counter(people)
    return np.array([1 / (visits[person] * len(visits)) for person in people], np.float32)


def _share(people: Sequence[Hashable], half: float) -> float:
    others = len(set(people)) - 1
    return others / (others + half)
