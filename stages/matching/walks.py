"""Makes walks comparable between views, by removing what a site's walks from each view have in common."""

from collections.abc import Sequence

import numpy as np

from stages.gait import Gait
from stages.gait.signature import LENGTH
from stages.gait.view import view_shares
from stages.matching.tracklet import GaitFeature, Tracklet
from stages.vectors import unit

_FEWEST_WALKERS = 4
# For a view that few have been seen from, the mean of all views counts for this many walks.
_ASSUMED_WALKS = 2.0
AnyWalk = Gait | GaitFeature


class UsualWalk:
    """Learned from some walks, without knowing whose they are."""

    def __init__(self, walks: Sequence[AnyWalk]) -> None:
        signed = [walk for walk in walks if walk.signature is not None]
        self._vectors = _view_means(walks, [walk.vector for walk in walks])
        self._signatures = _view_means(signed, [walk.signature for walk in signed])

    @classmethod
    def of(cls, solid: Sequence[Tracklet]) -> "UsualWalk":
        """That of a site, once enough people have walked there."""
        enough = len({each.person for each in solid if each.walk}) >= _FEWEST_WALKERS
        return cls([each.walk for each in solid if each.walk and enough])

    def place(self, walk: AnyWalk | None) -> np.ndarray | None:
        """A unit vector to compare by cosine, in which the walk's vector and its signature count alike."""
        if walk is None or self._vectors is None:
            return None
        views, signature = _views(walk), np.zeros(LENGTH, np.float32)
        if walk.signature is not None and self._signatures is not None:
            signature = unit(walk.signature - views @ self._signatures)
        return unit(np.concatenate([unit(walk.vector - views @ self._vectors), signature]))

    def cosine(self, first: GaitFeature | None, second: GaitFeature | None) -> float | None:
        one, other = self.place(first), self.place(second)
        return None if one is None or other is None else float(one @ other)


def _views(walk: AnyWalk) -> np.ndarray:
    return np.array(walk.views or view_shares(walk.view), np.float32)


def _view_means(walks: Sequence[AnyWalk], vectors: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """The usual vector of each view, by ridge regression, since a track may mix several."""
    if len(walks) < _FEWEST_WALKERS:
        return None
    weights = np.array([walk.quality for walk in walks], np.float32)
    views, rows = np.array([*map(_views, walks)]), np.array(vectors)
    mean, weighted = weights @ rows / weights.sum(), views.T * weights
    ridge = _ASSUMED_WALKS * np.eye(len(weighted), dtype=np.float32)
    return mean + np.linalg.inv(weighted @ views + ridge) @ (weighted @ (rows - mean))
