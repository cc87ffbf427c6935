"""Cameras that see one floor, and the homography between them, learned from people's feet."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from stages.matching.tracklet import Tracklet

_STEP_SECONDS, _MOST_STEPS = 0.25, 60
# In body heights: how near the feet of one person lie, and how far they must go to show anything.
_NEAR, _FAR, _SHORTEST_WALK = 0.2, 0.5, 0.5
_LATEST_PAIRS = 24, 8
# A homography can fit any two straight walks, so more must agree than that, beyond those that do not.
_LEAST_LEAD, _FEWEST_PEOPLE = 4, 3
_MOVED_AFTER = 3
_MOST_REMEMBERED = 20_000


Pair = tuple[Tracklet, Tracklet]


@dataclass(frozen=True)
class Footsteps:
    """Pairs of tracks at the same N moments.

    Attributes:
        feet, heights: 2 × N × 2 and 2 × N, in each track's own picture.
        owners: for each moment, the index of its pair. They never fall.
        seconds, starts: for each pair, the time that a moment stands for, and when the two were first seen.
    """

    feet: np.ndarray
    heights: np.ndarray
    owners: np.ndarray
    seconds: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Footsteps":
        """All of the tracks must have paths."""
        places: dict[Tracklet, int] = {}
        sides = np.array([[places.setdefault(each, len(places)) for each in pair] for pair in pairs]).T
        begins, ends, lowest = np.array([(each.start, each.end, each.frame_size[1] - 3) for each in places]).T
        starts = begins[sides].max(axis=0)
        spans = ends[sides].min(axis=0) - starts
        counts = np.minimum(_MOST_STEPS, 1 + spans // _STEP_SECONDS).astype(int) * (spans > 0)
        owners, seconds = np.repeat(np.arange(len(pairs)), counts), spans / np.maximum(counts, 1)
        turns = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        times = starts[owners] + (turns + 0.5) * seconds[owners]
        across, bottom, heights = _along([each.path for each in places], sides[:, owners], times)
        # Feet below the picture's edge are not where the box ends.
        shown = (bottom < lowest[sides[:, owners]]).all(axis=0)
        return cls(
            np.stack([across, bottom], axis=2)[:, shown], heights[:, shown], owners[shown], seconds, starts
        )

    def thinned(self, pairs: np.ndarray, most: int) -> np.ndarray:
        """The feet of the pairs with these indices, at no more than about `most` moments of each."""
        turns = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        return self.feet[
            :, np.isin(self.owners, pairs) & (turns % (1 + self.total() // most)[self.owners] == 0)
        ]

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each pair, the sum over its moments. Without values, their number."""
        return np.bincount(self.owners, values, len(self.starts))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.total(values) / np.maximum(self.total(), 1)

    def walked(self) -> np.ndarray:
        """The indices of the pairs that went far enough to show anything."""
        present, firsts, counts = np.unique(self.owners, return_index=True, return_counts=True)
        if not len(present):
            return present
        extents = (np.maximum.reduceat(self.feet, firsts, 1) - np.minimum.reduceat(self.feet, firsts, 1)).max(
            2
        )
        extents /= np.add.reduceat(self.heights, firsts, 1) / counts
        return present[(counts >= 4) & (extents.max(axis=0) > _SHORTEST_WALK) & (extents.min(axis=0) > _NEAR)]


def _along(paths: Sequence[np.ndarray], chosen: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
    """The middle, bottom and height of the box of each `chosen` path at its time."""
    rows, lengths = np.concatenate(paths), np.array([len(path) for path in paths])
    lasts = np.cumsum(lengths) - 1
    begins = rows[lasts - lengths + 1, 0]
    spans = rows[lasts, 0] - begins
    # Laid end to end, a second apart, they take one interpolation.
    offsets = np.cumsum(spans + 1) - spans
    laid = rows[:, 0] - np.repeat(begins, lengths) + np.repeat(offsets, lengths)
    asked = np.clip(times - begins[chosen], 0, spans[chosen]) + offsets[chosen]
    _, left, top, right, bottom = rows.T
    return [np.interp(asked, laid, each) for each in ((left + right) / 2, bottom, bottom - top)]


@dataclass(frozen=True, eq=False)
class Floor:
    """The homography from one camera to another and back. It holds for footage from `since`."""

    there_and_back: np.ndarray
    since: float = -np.inf


def _distances(steps: Footsteps, there_and_back: np.ndarray) -> np.ndarray:
    """Between two tracks' feet at each moment, in body heights, as both pictures show it.

    `there_and_back` is 3 × 3 × 2 × N, or has one pair of homographies for all N.
    """
    across, down = steps.feet[..., 0], steps.feet[..., 1]
    x, y, scale = (row[0] * across + row[1] * down + row[2] for row in there_and_back)
    with np.errstate(all="ignore"):
        errors = (x / scale - across[::-1]) ** 2 + (y / scale - down[::-1]) ** 2
        return np.sqrt(np.sqrt(errors[0] * errors[1]) / (steps.heights[0] * steps.heights[1]))


def agreements(pairs: Sequence[Pair], floors: Sequence[Floor]) -> np.ndarray:
    """For each pair on its floor: the seconds for which they stood in one place, and those apart."""
    steps, matrices = Footsteps.of(pairs), np.array([floor.there_and_back for floor in floors])
    each_moment = np.repeat(matrices.transpose(2, 3, 1, 0), steps.total(), axis=3)
    distances = np.fmin(_distances(steps, each_moment), _FAR)
    near, far = np.exp(-((distances / _NEAR) ** 2)), ((distances - _NEAR) / (_FAR - _NEAR)).clip(0, 1)
    seconds = steps.seconds * (steps.starts >= [floor.since for floor in floors])
    return np.column_stack([seconds * steps.total(near), seconds * steps.total(far)])


def learn_floor(pairs: Sequence[Pair], known: Floor | None) -> Floor | None:
    """Fits a floor to tracks of two cameras that look alike and were seen at once, the oldest first.

    Only looks may choose the pairs. If the floor chose them too, it would outlast a move of the camera.
    """
    pairs = pairs[-2 * _LATEST_PAIRS[0] :]
    steps = Footsteps.of(pairs)
    walks = steps.walked()[-_LATEST_PAIRS[0] :]
    for count in _LATEST_PAIRS if len(walks) >= _LEAST_LEAD else ():
        if (floor := _fitted(steps, walks[-count:])) is None:
            continue
        agree = _agreeing(floor, steps)[walks]
        leads = np.cumsum(np.where(agree, 1, -1)[::-1])[::-1]
        first = int(leads.argmax())
        people = {pairs[walk][0].person for walk in walks[first:][agree[first:]]}
        if leads[first] >= _LEAST_LEAD and len(people) >= _FEWEST_PEOPLE and agree[-_MOVED_AFTER:].any():
            since = float(steps.starts[walks[first]]) if leads[0] <= leads[first] - _MOVED_AFTER else -np.inf
            return Floor(floor.there_and_back, max(since, known.since if known else -np.inf))
    latest = walks[-_MOVED_AFTER:]
    return known if known and (len(latest) < _MOVED_AFTER or _agreeing(known, steps)[latest].any()) else None


def _agreeing(floor: Floor, steps: Footsteps) -> np.ndarray:
    return steps.mean(_distances(steps, floor.there_and_back.transpose(1, 2, 0)[..., None]) < _NEAR) > 0.6


def _fitted(steps: Footsteps, walks: np.ndarray) -> Floor | None:
    # A long walk must not outvote the rest.
    feet = steps.thinned(walks, 16)
    height = float(np.median(steps.mean(steps.heights[1])[walks]))
    homography = cv2.findHomography(feet[0], feet[1], cv2.RANSAC, 0.75 * _NEAR * height, maxIters=300)[0]
    if homography is None or np.linalg.cond(homography) > 1e12:
        return None
    return Floor(np.array([homography, np.linalg.inv(homography)]))


class Agreements:
    """Gives `agreements` for pairs on their floors, and remembers them."""

    def __init__(self) -> None:
        self._known: dict[tuple[Pair, Floor], list[float]] = {}

    def __call__(self, questions: Sequence[tuple[Pair, Floor]]) -> list[list[float]]:
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        if new := [question for question in dict.fromkeys(questions) if question not in self._known]:
            self._known.update(zip(new, agreements(*zip(*new, strict=True)).tolist(), strict=True))
        return [self._known[question] for question in questions]
