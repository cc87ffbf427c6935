"""Whether a track takes up where another of the same camera broke off."""

import math

import numpy as np

from stages.matching.tracklet import Tracklet

LONGEST_GAP_SECONDS = 6.0
# In body heights: the error of a box, what each second out of sight adds to it, and a running pace.
_ERROR, _DRIFT, _RUNNING = 0.15, 0.25, 1.5
_HEIGHT_ERROR = 0.2
# In body heights a second: the usual change of velocity.
_TURN = 0.5


def continuity(first: Tracklet, second: Tracklet) -> tuple[float, float]:
    """How well the later one fits the earlier one's course, from 0 to 1, and 1 if nobody is so quick."""
    if not (len(first.path) and len(second.path)):
        return 0.0, 0.0
    first, second = (first, second) if first.start <= second.start else (second, first)
    # What has never moved stays where it is, however long it was hidden.
    gap = 0.0 if first.still and second.still else second.start - first.end
    (left, velocity, height), (came, onward, new_height) = _end(first.path[::-1]), _end(second.path)
    tall = max(height, new_height)
    miss = abs(came - left - gap * (velocity + onward) / 2) / tall
    deviation = _ERROR + _DRIFT * abs(gap)
    surprise = (miss / deviation) ** 2 + min(6, (math.log(new_height / height) / _HEIGHT_ERROR) ** 2)
    # Where one person leaves, another often comes in.
    surprise += (abs(onward - velocity) / tall / _TURN) ** 2
    too_far = abs(came - left) / tall > 1 + _RUNNING * abs(second.start - first.end)
    return math.exp(-surprise / 2) * (_ERROR / deviation) ** 2, float(too_far)


def _end(path: np.ndarray) -> tuple[complex, complex, float]:
    """The place of the head, its velocity and the body's height, at the start of a path."""
    rows = path[0].tolist(), path[min(3, len(path) - 1)].tolist()
    here, further = (complex((left + right) / 2, top) for _, left, top, right, _ in rows)
    seconds = rows[1][0] - rows[0][0]
    return here, (further - here) / seconds if seconds else 0j, max(1.0, *(row[4] - row[2] for row in rows))
