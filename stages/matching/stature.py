"""How tall people are, against a ground plane fitted to each camera's own boxes. It needs no calibration."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.matching.tracklet import Tracklet

# Statures are logarithms, so these are shares of a height: the deviation among adults, and the error of a box
# beyond which it hardly counts.
_AMONG_PEOPLE, _STRAY = 0.045, 0.04
_FEWEST_BOXES, _FEWEST_TRACKS, _ROUNDS = 3, 5, 5
# The share of a track's own stature that is left out of the fit. So the plane's slope comes mostly from how
# each person's box grows as they walk, and not from who happened to be near.
_OWN_SHARE = 0.8
# A stature's variance, in those of the camera's boxes: what no length of track removes, and that of one box.
_LASTING, _OF_ONE_BOX = 0.3, 7.0
_LEAST_SCATTER = 0.008
# Of one person's tracks, those that say nothing of their stature, as on stairs or behind a fence.
_MISLEADING = 0.15


@dataclass(frozen=True)
class _Plane:
    """Gives the usual person's height from 1, x and y of their feet. `scatter` is of one person's boxes."""

    weights: np.ndarray
    scatter: float
    tracks: int


class Statures:
    """Learned from some recent tracklets."""

    def __init__(self, tracklets: Sequence[Tracklet]) -> None:
        by_camera = defaultdict(list)
        for tracklet in tracklets:
            if len(tracklet.upright) >= _FEWEST_BOXES:
                by_camera[tracklet.camera, tracklet.frame_size].append(tracklet.upright)
        self._planes = {view: _fitted(own) for view, own in by_camera.items() if len(own) >= _FEWEST_TRACKS}

    def measure(self, tracklet: Tracklet) -> tuple[float, float]:
        """Its stature against the camera's usual one, and the variance of that. 0 and 0 if it is unknown."""
        plane, boxes = self._planes.get((tracklet.camera, tracklet.frame_size)), tracklet.upright
        if plane is None or len(boxes) < _FEWEST_BOXES:
            return 0.0, 0.0
        usual = np.sort(boxes @ plane.weights)[[(len(boxes) - 1) // 2, len(boxes) // 2]].mean()
        if usual <= 0:
            return 0.0, 0.0
        variance = plane.scatter**2 * (_LASTING + _OF_ONE_BOX / len(boxes))
        return -float(np.log(usual)), variance + _AMONG_PEOPLE**2 / (2 * plane.tracks)


def stature_odds(difference: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The log likelihood ratio for one person, from two statures' difference and summed variance."""
    of_strangers = variance + 2 * _AMONG_PEOPLE**2
    exponent = difference**2 / 2 * (1 / of_strangers - 1 / variance)
    return np.log(_MISLEADING + (1 - _MISLEADING) * np.sqrt(of_strangers / variance) * np.exp(exponent))


def _fitted(tracks: Sequence[np.ndarray]) -> _Plane:
    """Least squares, weighted again in each round so that stray boxes drop out."""
    rows, counts = np.concatenate(tracks), np.array([len(each) for each in tracks])
    firsts = np.cumsum(counts) - counts
    # A long track must not outvote the rest.
    weights = even = np.repeat(1 / np.sqrt(counts * (counts + 4)), counts)[:, None]
    for _ in range(_ROUNDS):
        means = np.repeat(
            np.add.reduceat(weights * rows, firsts) / np.add.reduceat(weights, firsts), counts, 0
        )
        terms, root = rows - _OWN_SHARE * means, np.sqrt(weights)
        plane = np.linalg.lstsq(root * terms, (1 - _OWN_SHARE) * root[:, 0])[0]
        weights = even / (1 + ((terms @ plane - (1 - _OWN_SHARE)) / _STRAY) ** 2)[:, None] ** 2
    scatter = 1.48 * float(np.median(np.abs((rows - means) @ plane)))
    return _Plane(plane, max(scatter, _LEAST_SCATTER), len(tracks))
