"""How fit each detection is to be enrolled."""

import cv2
import numpy as np

from stages.boxes import covered, insets, iou, sizes

SMALLEST_HEIGHT = 32
CLEAN, USABLE = 0.7, 0.2
# A silhouette of which more than this share is hidden gives no gait.
CLEAR_OUTLINE = 0.185
# The picture cuts a box that is fewer pixels than this from its edge.
CUT_MARGIN = 2


def hidden_shares(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How much of each box shows someone else. `others` are further people, expected but not detected."""
    everyone = np.concatenate([boxes, others])
    shares = covered(boxes, everyone)
    np.fill_diagonal(shares, 0)
    # Feet lower in the picture are nearer the camera. Someone behind hides nothing, but is in the crop.
    behind = everyone[:, 3] < (boxes[:, 3] - 0.08 * sizes(boxes)[:, 1])[:, None]
    return np.minimum(1, (shares * np.where(behind, 0.5, 1)).sum(axis=1))


def holds_two(boxes: np.ndarray, everything: np.ndarray) -> np.ndarray:
    """Which boxes have two other detections side by side in them, each nearly as tall as the box."""
    inside = (covered(everything, boxes).T > 0.8) & (
        sizes(everything) > (0, 0.7) * sizes(boxes)[:, None]
    ).all(2)
    inside &= sizes(everything)[:, 0] < 0.75 * sizes(boxes)[:, :1]
    if inside.sum(axis=1).max(initial=0) < 2:
        return np.zeros(len(boxes), bool)
    return np.asarray(((inside @ (iou(everything, everything) < 0.25)) & inside).any(axis=1))


def sharpness(crop: np.ndarray) -> float:
    """The strength of fine detail against the crop's contrast, at a size that any usable crop reaches."""
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (16, 40), interpolation=cv2.INTER_AREA)
    return float(cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 4))


def margins(boxes: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """How far each box is from the picture's nearer side, and from its top or bottom."""
    room = insets(boxes, np.array([0, 0, shape[1], shape[0]], np.float32))
    return room[:, ::2].min(axis=1), room[:, 1::2].min(axis=1)


def crop_qualities(
    boxes: np.ndarray, confident: np.ndarray, hidden: np.ndarray, to_side: np.ndarray, to_end: np.ndarray
) -> np.ndarray:
    """Rates each box from 0 (useless) through CLEAN to 1 (whole, alone, upright and large enough)."""
    width, height = sizes(boxes).T
    # A leg or an arm may be outside although the box is not.
    near_side = to_side < 0.1 * height
    return (
        np.interp(hidden, (0.08, 0.65), (1, 0.1))
        * np.interp(height / width, (0.7, 1.6, 4.2, 6.0), (0.3, 1, 1, 0.2))
        * np.where(to_side < CUT_MARGIN, 0.35, np.where(near_side, 0.88, 1))
        * np.where(to_end < CUT_MARGIN, 0.6, 1)
        * np.where(confident, 1, 0.4)
        * (height >= SMALLEST_HEIGHT)
    )
