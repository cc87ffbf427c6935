"""The side from which a walker is seen, estimated from the motion of their box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

VIEW_TOLERANCE = 25.0  # degrees
VIEWS = np.linspace(-90, 90, 7)
# Without a calibrated camera, motion in depth shows in two ways: a level camera sees the box grow, and
# a raised one sees it move down the frame. The gains suit cameras that look down by up to about 30°.
_GROWTH_GAIN, _DESCENT_GAIN = 3.0, 2.5
# Nearer to head-on than this, the sideways direction is mostly noise.
_STEEPEST_MIRRORED_VIEW = 70.0


@dataclass(frozen=True)
class Heading:
    """A walker's velocity in body heights a second."""

    rightwards: float
    towards_camera: float

    @property
    def view(self) -> float:
        """Degrees: 0 is side-on, 90 towards the camera and -90 away from it."""
        return float(np.degrees(np.arctan2(self.towards_camera, abs(self.rightwards))))

    @property
    def speed(self) -> float:
        return float(np.hypot(self.rightwards, self.towards_camera))

    @property
    def needs_mirroring(self) -> bool:
        """Every walk is described as if it went to the left."""
        return self.rightwards > 0 and abs(self.view) < _STEEPEST_MIRRORED_VIEW


def estimate_heading(times: np.ndarray, boxes: np.ndarray) -> Heading:
    """Estimates the direction of a walk from N × 4 boxes (left, top, right, bottom).

    Median slopes ignore the odd broken box.
    """
    left, top, right, bottom = boxes.T
    track = np.stack([(left + right) / 2, (top + bottom) / 2, bottom - top], axis=1)
    half = len(times) // 2
    slopes = (track[half:] - track[:-half]) / (times[half:] - times[:-half])[:, None]
    heights = (track[half:, 2:] + track[:-half, 2:]) / 2
    sideways, descent, growth = np.median(slopes / heights, axis=0)
    return Heading(float(sideways), float(_GROWTH_GAIN * growth + _DESCENT_GAIN * descent))


def comparable_views(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Whether gait seen from view `a` may be compared with gait from view `b`. Arrays broadcast."""
    return np.abs(np.subtract(a, b)) <= VIEW_TOLERANCE


def view_shares(view: float) -> np.ndarray:
    """Shares a view between the two nearest of `VIEWS`."""
    return np.maximum(0, 1 - np.abs(VIEWS - view) / (VIEWS[1] - VIEWS[0]))
