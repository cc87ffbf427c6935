"""Compares walks once what all of a site's walks have in common is removed."""

from collections.abc import Sequence

import numpy as np

from stages.gait import comparable_views
from stages.gait.signature import LENGTH
from stages.matching.tracklet import GaitFeature, Tracklet
from stages.vectors import unit

_FEWEST_WALKERS = 4
# The columns of a placed walk.
_VIEW, _QUALITY, _SIGNED, _SIGNATURE, _VECTOR = 0, 1, 2, slice(3, 3 + LENGTH), slice(3 + LENGTH, None)


class UsualWalk:
    """The mean of people's gait vectors, and of their signatures. Each is None until there are enough."""

    def __init__(self, solid: Sequence[Tracklet]) -> None:
        walks = {tracklet.person: tracklet.walk for tracklet in solid if tracklet.walk}.values()
        self.vector = _mean([walk.vector for walk in walks])
        self._signature = _mean([walk.signature for walk in walks if walk.signature is not None])

    def place(self, walk: GaitFeature | None) -> np.ndarray | None:
        """The row that `compare_walks` takes."""
        if walk is None or self.vector is None:
            return None
        row = np.zeros(_VECTOR.start + len(walk.vector), np.float32)
        row[_VIEW], row[_QUALITY], row[_VECTOR] = walk.view, walk.quality, unit(walk.vector - self.vector)
        if walk.signature is not None and self._signature is not None:
            row[_SIGNED], row[_SIGNATURE] = 1, unit(walk.signature - self._signature)
        return row

    def cosine(self, first: GaitFeature | None, second: GaitFeature | None) -> float | None:
        one, other = self.place(first), self.place(second)
        if one is None or other is None:
            return None
        cosine, quality = compare_walks(one[None], other[None])
        return cosine.item() if quality.item() else None


def compare_walks(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cosine and its weight for each pair of placed walks.

    Signatures are compared between any views, and the finer vectors only between like ones.
    """
    alike, signed = (
        comparable_views(first[:, _VIEW, None], second[:, _VIEW]),
        first[:, _SIGNED, None] * second[:, _SIGNED],
    )
    total = first[:, _SIGNATURE] @ second[:, _SIGNATURE].T + alike * (
        first[:, _VECTOR] @ second[:, _VECTOR].T
    )
    count = signed + alike
    return total / np.maximum(count, 1), count * np.minimum(first[:, _QUALITY, None], second[:, _QUALITY])


def _mean(vectors: Sequence[np.ndarray]) -> np.ndarray | None:
    return np.mean(vectors, axis=0) if len(vectors) >= _FEWEST_WALKERS else None
