"""A small picture of a camera's scene with nobody in it, on which a path can be drawn."""

from itertools import chain, cycle

import cv2
import numpy as np

from stages.files import encode_jpeg
from stages.reading.frame import Frame
from stages.silhouettes import Background

_LONG_SIDE, _LONGEST_WHOLE_SIDE = 640, 1920
# Seconds before each sample: a quick first picture, then a better one, and that again each hour.
_FIRST_PAUSES, _LATER_PAUSES = (2.5, 2.5, 2.5, 15, 15, 15), (3600, 15, 15)
_CHANGED_LEVELS = 24


class Backdrop:
    """Samples a background, which leaves out the people who were detected, and whatever moved."""

    def __init__(self, time: float) -> None:
        self._samples: list[np.ndarray] = []
        self._pauses = chain(_FIRST_PAUSES, cycle(_LATER_PAUSES))
        self._due = time + next(self._pauses)

    def is_near(self, time: float) -> bool:
        """Whether a sample is about to be taken, so that the background has to be kept up."""
        return time >= self._due - _FIRST_PAUSES[0]

    def take(self, frame: Frame, background: Background) -> bytes | None:
        """At every third sample, gives a JPEG of the whole frame that is black outside the camera's crop."""
        if frame.time < self._due:
            return None
        self._due = frame.time + next(self._pauses)
        scale = min(1.0, min(_LONG_SIDE, _LONGEST_WHOLE_SIDE / frame.magnification) / max(frame.shape))
        whole = np.zeros((*(max(2, round(scale * side)) for side in frame.whole_shape), 3), np.uint8)
        shown = whole[frame.view.window(whole.shape)]
        self._samples.append(background.picture((shown.shape[1], shown.shape[0])))
        if len(self._samples) < 3:
            return None
        shown[:], self._samples = _lasting(*self._samples), []
        return encode_jpeg(whole, 80)


def _lasting(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """The median, blurred wherever they differ: someone slow and far off may not have been detected."""
    lower, higher = np.minimum(first, second), np.maximum(first, second)
    median = np.maximum(lower, np.minimum(higher, third))
    change = cv2.cvtColor(np.maximum(higher, third) - np.minimum(lower, third), cv2.COLOR_RGB2GRAY)
    changed = cv2.dilate(cv2.medianBlur((change > _CHANGED_LEVELS).view(np.uint8), 3), None, iterations=4)
    return np.asarray(cv2.copyTo(cv2.blur(median, (25, 25)), changed, median))
