"""A walk as it was filmed, before its masks are normalised."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from stages.gait.descriptor import Gait, describe_gait
from stages.gait.method import DEFAULT_METHOD, GaitMethod
from stages.gait.silhouettes import HEIGHT, WIDTH, normalise_silhouette

_LARGEST_SPECK = 0.02  # of the foreground; a head that has come apart from its body is larger


@dataclass(frozen=True)
class Walk:
    """Masks cut to their boxes (left, top, right, bottom in the frame), with their times in seconds."""

    masks: Sequence[np.ndarray]
    times: np.ndarray
    boxes: np.ndarray

    @classmethod
    def from_frames(cls, frames: Iterable[np.ndarray], times: Iterable[float]) -> "Walk":
        """Makes a walk of one person's whole-frame masks. Empty frames and stray specks are dropped."""
        masks, kept_times, boxes = [], [], []
        for frame, time in zip(frames, times, strict=True):
            mask, (left, top) = _cut((frame > 0).view(np.uint8))
            if mask.size:
                mask, (right_by, down_by) = _cut(_without_specks(mask))
                left, top = left + right_by, top + down_by
                masks.append(mask)
                kept_times.append(time)
                boxes.append((left, top, left + mask.shape[1], top + mask.shape[0]))
        return cls(masks, np.array(kept_times, float), np.array(boxes, float).reshape(-1, 4))

    def normalised(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The silhouettes, times and boxes that `describe_gait` takes."""
        silhouettes = [normalise_silhouette(mask) for mask in self.masks]
        usable = np.array([silhouette is not None for silhouette in silhouettes], bool)
        stack = np.array([silhouette for silhouette in silhouettes if silhouette is not None], np.float32)
        return stack.reshape(-1, HEIGHT, WIDTH), self.times[usable], self.boxes[usable]

    def describe(self, method: GaitMethod = DEFAULT_METHOD) -> Gait | None:
        return describe_gait(*self.normalised(), method)


def _cut(mask: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    left, top, width, height = cv2.boundingRect(mask)
    return mask[top : top + height, left : left + width].copy(), (left, top)


def _without_specks(mask: np.ndarray) -> np.ndarray:
    """One speck of background noise above the head would shrink the whole silhouette."""
    _, parts = cv2.connectedComponents(mask)
    areas = np.bincount(parts[mask > 0])
    return (areas >= min(areas.max(), _LARGEST_SPECK * areas.sum())).view(np.uint8)[parts]
