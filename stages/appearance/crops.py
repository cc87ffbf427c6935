"""Turning person crops into a network's input."""

import cv2
import numpy as np

from stages.boxes import window

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
# Height over width: of a whole person, and below which a box holds only the upper part of one.
WHOLE_SHAPE, _PART_SHAPE = 2.6, 1.45


def person_crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The pixels in a box. Where the legs are out of sight, grey takes their place.

    Stretched to a whole person's height, a shirt would be compared with trousers.
    """
    rows, columns = window(box, image.shape)
    pixels = image[rows, columns]
    height, width = pixels.shape[:2]
    cut_off = rows.stop >= len(image) - 2 and rows.start > 2
    if height >= width * (2 if cut_off else _PART_SHAPE):
        return pixels
    missing = min(round(WHOLE_SHAPE * width), 2 * height) - height
    return cv2.copyMakeBorder(pixels, 0, missing, 0, 0, cv2.BORDER_CONSTANT, value=IMAGENET_MEAN)


def resize_crop(crop: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinking = crop.shape[0] > height
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
