"""Turning person crops into a network's input."""

from collections.abc import Sequence

import cv2
import numpy as np

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


def resize_crop(crop: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinking = crop.shape[0] > height
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def network_input(crops: Sequence[np.ndarray], height: int, width: int) -> np.ndarray:
    """RGB uint8 crops of any size as N × 3 × height × width float32, standardised as for ImageNet."""
    pixels = np.stack([resize_crop(crop, height, width) for crop in crops]).transpose(0, 3, 1, 2)
    mean, deviation = (np.array(v, np.float32)[:, None, None] for v in (IMAGENET_MEAN, IMAGENET_DEVIATION))
    return (np.ascontiguousarray(pixels) - mean) / deviation
