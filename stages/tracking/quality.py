"""How fit each detection is to be enrolled."""

import cv2
import numpy as np

from stages.boxes import covered, insets, sizes

SMALLEST_HEIGHT = 32
CLEAN = 0.7


def hidden_shares(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How much of each box shows someone else. `others` are further people, expected but not detected."""
    everyone = np.concatenate([boxes, others])
    shares = covered(boxes, everyone)
    np.fill_diagonal(shares, 0)
    # Feet lower in the picture are nearer the camera. Someone behind hides nothing, but is in the crop.
    behind = everyone[:, 3] < (boxes[:, 3] - 0.08 * sizes(boxes)[:, 1])[:, None]
    return np.minimum(1, (shares * np.where(behind, 0.5, 1)).sum(axis=1))


def sharpness(crop: np.ndarray) -> float:
    """The strength of fine detail against the crop's contrast, at a size that any usable crop reaches."""
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (16, 40), interpolation=cv2.INTER_AREA)
    return float(cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 4))


def at_edges(boxes: np.ndarray, shape: tuple[int, ...], margin: np.ndarray | float = 2) -> np.ndarray:
    """N × 4: whether the picture cuts each box's left, top, right and bottom."""
    return insets(boxes, np.array([0, 0, shape[1], shape[0]], np.float32)) < margin


def crop_qualities(
    boxes: np.ndarray, sure: np.ndarray, hidden: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """From 0 (useless) through CLEAN to 1 (whole, alone, upright and large enough)."""
    width, height = sizes(boxes).T
    at_edge = at_edges(boxes, shape)
    # A leg or an arm may be outside although the box is not.
    near_side = at_edges(boxes, shape, 0.1 * height[:, None])[:, ::2].any(axis=1)
    return (
        np.interp(hidden, (0.05, 0.5), (1, 0))
        * np.interp(height / width, (1.0, 1.6, 4.2, 6.0), (0.2, 1, 1, 0.2))
        * np.where(at_edge[:, ::2].any(axis=1), 0.35, np.where(near_side, 0.88, 1))
        * np.where(at_edge[:, 1::2].any(axis=1), 0.6, 1)
        * np.where(sure, 1, 0.4)
        * (height >= SMALLEST_HEIGHT)
    )
