"""Cheap motion, from the difference between grey thumbnails."""

import cv2
import numpy as np

from stages.boxes import NO_BOXES, window

_GREY_LEVELS = 10
_FEWEST_PIXELS = 4
# Past this share of the picture it is the light or the camera that changed.
_UPHEAVAL = 0.6
# Motion that fails this many looks, such as leaves or tape, is passed over until the count fades.
_FRUITLESS_LOOKS = 2.5
_FADE_SECONDS = 8.0
_JOIN = np.ones((5, 3), np.uint8)


class Motion:
    """All boxes are in the frame's pixels."""

    def __init__(self, thumbnail: np.ndarray, shape: tuple[int, int], time: float) -> None:
        self._before, self._time = thumbnail, time
        self._scale = np.array([thumbnail.shape[1] / shape[1], thumbnail.shape[0] / shape[0]] * 2, np.float32)
        self._fruitless = np.zeros(thumbnail.shape, np.float32)
        self.moving = np.zeros(thumbnail.shape, np.uint8)
        self.any = self.upheaval = False

    def update(self, thumbnail: np.ndarray, time: float) -> None:
        self.moving = cv2.threshold(cv2.absdiff(thumbnail, self._before), _GREY_LEVELS, 1, cv2.THRESH_BINARY)[
            1
        ]
        count = cv2.countNonZero(self.moving)
        self.any, self.upheaval = count >= _FEWEST_PIXELS, count > _UPHEAVAL * thumbnail.size
        self._fruitless *= np.float32(np.exp((self._time - time) / _FADE_SECONDS))
        self._before, self._time = thumbnail, time

    @property
    def promising(self) -> bool:
        """Whether anything moves where looks have not been in vain."""
        return self.any and int(self.moving[self._fruitless < _FRUITLESS_LOOKS].sum()) >= _FEWEST_PIXELS

    def within(self, box: np.ndarray) -> bool:
        return cv2.countNonZero(self.moving[self._window(box)]) >= _FEWEST_PIXELS

    def blobs(self, explained: np.ndarray) -> np.ndarray:
        """Boxes around the motion outside the `explained` boxes."""
        if not self.any:
            return NO_BOXES
        moving = self._outside(explained) & (self._fruitless < _FRUITLESS_LOOKS)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(moving, _JOIN))
        pixels = np.bincount(labels[moving.view(bool)], minlength=len(stats))
        stats = stats[pixels >= _FEWEST_PIXELS].astype(np.float32)
        return np.column_stack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) / self._scale

    def looked_in_vain(self, people: np.ndarray) -> None:
        """Notes that the present motion outside these boxes was no person."""
        self._fruitless += cv2.dilate(self._outside(people), None)

    def _outside(self, boxes: np.ndarray) -> np.ndarray:
        moving = self.moving.copy()
        for box in boxes:
            moving[self._window(box)] = 0
        return moving

    def _window(self, box: np.ndarray) -> tuple[slice, slice]:
        return window(box * self._scale, self.moving.shape)
