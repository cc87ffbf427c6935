"""What passes between a camera's stages and its reader, so that an empty scene need not be decoded."""

import math

import cv2
import numpy as np

_CALM_SECONDS = _EARLY_SECONDS = 1.0
_RESTLESS_SECONDS, _MOST_RESTLESS = 600.0, 0.05
# In blocks. A clock's next digit lies beside the one that changed.
_AROUND = np.ones((5, 15), np.uint8)
_LONGEST_PAUSE = 32


class Vigil:
    """The stages say how long nothing has happened. The reader notes the signs that woke it for nothing.

    It holds all that outlasts one sleep, so a replay that starts its stages afresh skips the same frames
    as one that was resumed there. Frames from the time `wake_at` on are decoded.
    """

    def __init__(self) -> None:
        self._stirred_at = self._time = math.nan
        self.wake_at = math.inf
        self._restless_until: np.ndarray = np.zeros((0, 0))
        self._alarm: tuple[np.ndarray | None, float] | None = None
        self._pause = self._keys_to_wait = 0

    def note(self, time: float, stirring: bool) -> None:
        """For the stages to call with each frame."""
        if stirring or not self._time <= time:
            self._stirred_at = time
        self._time = time

    def rouse(self) -> None:
        """Has the reader decode again, for a moment."""
        self._stirred_at = self._time

    def may_skip(self, seconds: float) -> bool:
        """Whether the stages can do without so many seconds after their latest frame."""
        calm = self._time - self._stirred_at >= _CALM_SECONDS
        return calm and self._time + seconds < self.wake_at - _EARLY_SECONDS

    def may_sleep(self) -> bool:
        """For the reader to ask at each key frame while it is awake."""
        alarm, self._alarm = self._alarm, None
        if alarm and self._stirred_at != alarm[1]:
            self._pause = self._keys_to_wait = 0
        elif alarm and alarm[0] is not None:
            self._overlook(alarm[0])
        self._keys_to_wait -= 1
        return self.may_skip(0) and self._keys_to_wait < 0

    def news(self, changed: np.ndarray) -> np.ndarray | None:
        """Those of these blocks that are not known to be restless, if there are any."""
        if changed.shape != self._restless_until.shape:
            self._restless_until = np.full(changed.shape, -math.inf)
        return news if (news := changed & (self._restless_until < self._time)).any() else None

    def note_alarm(self, blocks: np.ndarray | None, at_once: bool) -> None:
        """The reader wakes, for these blocks or for doubt. `at_once`: it had skipped nothing yet."""
        self._alarm = blocks, self._stirred_at
        # Where something always moves, such as rain, skimming only adds to the cost.
        self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE) if at_once else 0
        self._keys_to_wait = self._pause // 4

    def _overlook(self, blocks: np.ndarray) -> None:
        """They have been decoded, and showed nobody: a clock, say, or a flag."""
        wider = cv2.dilate(blocks.view(np.uint8), _AROUND) > 0
        if (wider | (self._restless_until > self._time)).mean() <= _MOST_RESTLESS:
            self._restless_until[wider] = self._time + _RESTLESS_SECONDS
