"""What a detector is, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import cv2
import numpy as np

from stages.boxes import NO_BOXES, window


@dataclass(frozen=True, eq=False)
class Mask:
    """A person's mask as a recipe, which costs nothing until `over` is called.

    Its logits are `weights` (K) applied to `basis` (K × h × w), which is read only in windows.
    A picture's point p lies at p × scale + shift in the basis.
    """

    weights: np.ndarray
    basis: np.ndarray
    scale: np.ndarray
    shift: np.ndarray

    def over(self, rows: slice, columns: slice) -> np.ndarray:
        """The mask in a window of the picture, as uint8 0 or 1. Both slices may have one step."""
        size = tuple(len(range(*each.indices(each.stop))) for each in (columns, rows))
        corners = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) * self.scale + self.shift
        down, across = window(corners.ravel() + np.array([-1, -1, 1, 1]), self.basis.shape[1:])
        logits = np.tensordot(self.weights, self.basis[:, down, across], 1)
        origin = corners[0] + self.scale / 2 - 0.5 - (across.start, down.start)
        resized = cv2.warpAffine(
            logits,
            np.column_stack([np.diag(self.scale * (rows.step or 1)), origin]),
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return (resized > 0).view(np.uint8)

    def for_picture(self, scale: np.ndarray, shift: np.ndarray) -> "Mask":
        """The same mask for a picture whose point p lies at p × scale + shift in the present one."""
        return replace(self, scale=scale * self.scale, shift=shift * self.scale + self.shift)


@dataclass(frozen=True, eq=False)
class Detections:
    """N people: N × 4 boxes, N scores, and either N masks or none."""

    boxes: np.ndarray = field(default_factory=NO_BOXES.copy)
    scores: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    masks: tuple[Mask, ...] = ()

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        if len(parts) == 1:
            return parts[0]
        boxes, scores = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("boxes", "scores")
        )
        return cls(boxes, scores, tuple(mask for part in parts for mask in part.masks))

    def take(self, indices: np.ndarray) -> "Detections":
        masks = tuple(self.masks[index] for index in indices) if self.masks else ()
        return Detections(self.boxes[indices], self.scores[indices], masks)


def nms(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """Non-maximum suppression: the indices of the boxes that no better one overlaps by that IoU."""
    corner_and_size = np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return np.array(cv2.dnn.NMSBoxes(corner_and_size.tolist(), scores.tolist(), 0, overlap), int)


@dataclass(frozen=True)
class DetectorProfile:
    """How a detector is best used.

    Attributes:
        side: the long side, in pixels, at which it sees a whole frame.
        confident_score: the score from which a detection may start a track.
        person_height: the height that people are scaled to when only parts of a frame are looked at,
            or None if it is always given whole frames.
        canvas: the only height and width that it takes, if it has such a limit.
        interval: the least time between two looks at one camera, in seconds.
        stretch: a frame is stretched to fill the input, instead of being padded.
    """

    side: int
    confident_score: float
    person_height: int | None
    canvas: tuple[int, int] | None = None
    interval: float = 0.1
    stretch: bool = False


class Detector(Protocol):
    name: str
    profile: DetectorProfile

    def __call__(self, image: np.ndarray, masks: bool) -> Detections:
        """The people in an RGB image whose sides are multiples of 32, doubtful ones included."""
        ...
