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


@dataclass(frozen=True)
class Footsteps:
    """Two tracks at the same N moments: 2 × N × 2 feet, 2 × N heights, and the seconds for each moment."""

    feet: np.ndarray
    heights: np.ndarray
    seconds: float
    start: float

    @classmethod
    def of(cls, first: Tracklet, second: Tracklet) -> "Footsteps | None":
        start, end = max(first.start, second.start), min(first.end, second.end)
        if end <= start or not (len(first.path) and len(second.path)):
            return None
        count = min(_MOST_STEPS, 1 + int((end - start) / _STEP_SECONDS))
        times = start + (np.arange(count) + 0.5) * ((end - start) / count)
        boxes = np.array(
            [[np.interp(times, e.path[:, 0], side) for side in e.path.T[1:]] for e in (first, second)]
        )
        # Feet below the picture's edge are not where the box ends.
        shown = (boxes[:, 3] < [[first.frame_size[1] - 3], [second.frame_size[1] - 3]]).all(axis=0)
        left, top, right, bottom = boxes[..., shown].swapaxes(0, 1)
        if not shown.any():
            return None
        return cls(np.stack([(left + right) / 2, bottom], axis=2), bottom - top, (end - start) / count, start)

    @property
    def walked(self) -> bool:
        extents = np.ptp(self.feet, axis=1).max(axis=1) / self.heights.mean(axis=1)
        return len(self.heights[0]) >= 4 and bool(extents.max() > _SHORTEST_WALK and extents.min() > _NEAR)


@dataclass(frozen=True)
class Floor:
    """The homography from one camera to another and back. It holds for footage from `since`."""

    there_and_back: np.ndarray
    since: float = -np.inf

    def distances(self, steps: Footsteps) -> np.ndarray:
        """Between the two tracks' feet at each moment, in body heights, as both pictures show it."""
        mapped = (
            steps.feet @ self.there_and_back[:, :, :2].swapaxes(1, 2) + self.there_and_back[:, None, :, 2]
        )
        with np.errstate(all="ignore"):
            errors = mapped[..., :2] / mapped[..., 2:] - steps.feet[::-1]
            return np.sqrt(np.sqrt(np.vecdot(errors, errors).prod(axis=0)) / steps.heights.prod(axis=0))

    def agreement(self, first: Tracklet, second: Tracklet) -> tuple[float, float]:
        """The seconds for which two tracks stood in one place, and those for which they stood apart."""
        steps = Footsteps.of(first, second)
        if steps is None or steps.start < self.since:
            return 0.0, 0.0
        distances = np.fmin(self.distances(steps), _FAR)
        near, far = np.exp(-((distances / _NEAR) ** 2)), ((distances - _NEAR) / (_FAR - _NEAR)).clip(0, 1)
        return steps.seconds * float(near.sum()), steps.seconds * float(far.sum())


def learn_floor(pairs: Sequence[tuple[Tracklet, Tracklet]], known: Floor | None) -> Floor | None:
    """Fits a floor to tracks of two cameras that look alike and were seen at once, the oldest first.

    Only looks may choose the pairs. If the floor chose them too, it would outlast a move of the camera.
    """
    found = ((Footsteps.of(*pair), pair[0].person) for pair in pairs[-2 * _LATEST_PAIRS[0] :])
    walks = [(steps, person) for steps, person in found if steps and steps.walked][-_LATEST_PAIRS[0] :]
    for count in _LATEST_PAIRS if len(walks) >= _LEAST_LEAD else ():
        if (floor := _fitted([steps for steps, _ in walks[-count:]])) is None:
            continue
        agree = _agreeing(floor, walks)
        leads = np.cumsum(np.where(agree, 1, -1)[::-1])[::-1]
        first = int(leads.argmax())
        people = {person for (_, person), fits in zip(walks[first:], agree[first:], strict=True) if fits}
        if leads[first] >= _LEAST_LEAD and len(people) >= _FEWEST_PEOPLE and agree[-_MOVED_AFTER:].any():
            since = walks[first][0].start if leads[0] <= leads[first] - _MOVED_AFTER else -np.inf
            return Floor(floor.there_and_back, max(since, known.since if known else -np.inf))
    latest = walks[-_MOVED_AFTER:]
    return known if known and (len(latest) < _MOVED_AFTER or _agreeing(known, latest).any()) else None


def _agreeing(floor: Floor, walks: Sequence[tuple[Footsteps, object]]) -> np.ndarray:
    return np.array([np.mean(floor.distances(steps) < _NEAR) > 0.6 for steps, _ in walks])


def _fitted(walks: Sequence[Footsteps]) -> Floor | None:
    # A long walk must not outvote the rest.
    feet = np.concatenate([steps.feet[:, :: 1 + steps.feet.shape[1] // 16] for steps in walks], axis=1)
    height = float(np.median([steps.heights[1].mean() for steps in walks]))
    homography = cv2.findHomography(feet[0], feet[1], cv2.RANSAC, 0.75 * _NEAR * height, maxIters=300)[0]
    if homography is None or np.linalg.cond(homography) > 1e12:
        return None
    return Floor(np.array([homography, np.linalg.inv(homography)]))
