"""Outlines of people, from the difference to the background and the detector's mask.

A detector's mask is a quarter of its input's resolution, at which a small person's legs fuse. The
difference is sharp, but takes in shadows and misses clothes of the ground's colour. Each mends the other.
"""

import cv2
import numpy as np

from stages.boxes import grown, window
from stages.detection.detections import Mask

_REFRESH_SECONDS = 0.6
_LEAST_DIFFERENCE = 16
_LEAST_KNOWN = 0.9
# An outline ends up 64 rows tall, so of someone near the camera only some pixels are read.
_ENOUGH_ROWS = 128
# The share of its box that a walking person fills.
_PLAUSIBLE_FILL = 0.18, 0.85
_SMALL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class Background:
    """Each pixel as it last was without a person or motion on it."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._pixels = np.zeros((*shape, 3), np.uint8)
        self._known = np.zeros(shape, np.uint8)
        self._time = -np.inf

    def refresh(self, image: np.ndarray, time: float, people: np.ndarray, moving: np.ndarray) -> None:
        """Takes in the pixels that show neither a person nor motion. `moving` is a 0/1 map at any size."""
        if time - self._time < _REFRESH_SECONDS:
            return
        self._time = time
        free = cv2.resize(1 - cv2.dilate(moving, _SMALL), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        for box in grown(people, 0.12, 0.08):
            free[window(box, image.shape)] = 0
        cv2.copyTo(image, free, self._pixels)
        self._known |= free

    def picture(self, size: tuple[int, int]) -> np.ndarray:
        """At a width and height. Where it has always been hidden, it has the mean colour of the rest."""
        pixels, known = (
            cv2.resize(each, size, interpolation=cv2.INTER_LINEAR) for each in (self._pixels, self._known)
        )
        pixels[cv2.erode(known, None) == 0] = cv2.mean(pixels, known)[:3]
        return np.asarray(pixels)

    def silhouette(self, image: np.ndarray, box: np.ndarray, mask: Mask | None) -> np.ndarray | None:
        """The person in the box as a bool array, or None if no believable outline can be had."""
        rows, columns = window(grown(box, 0.04, 0.02), image.shape)
        step = max(1, (rows.stop - rows.start) // _ENOUGH_ROWS)
        area = slice(rows.start, rows.stop, step), slice(columns.start, columns.stop, step)
        rough = mask.over(*area) if mask else None
        known = self._known[area]
        if rough is not None or known.mean() >= _LEAST_KNOWN:
            sharp = _difference(image[area], self._pixels[area], known)
            outline = _one_body(sharp if rough is None else _combined(sharp | (rough & (1 - known)), rough))
            if _PLAUSIBLE_FILL[0] < outline.mean() < _PLAUSIBLE_FILL[1] and outline.any(axis=1).mean() > 0.8:
                return outline
        return None if rough is None else rough.view(bool)


def _difference(pixels: np.ndarray, background: np.ndarray, known: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(pixels, background))
    difference = cv2.max(cv2.max(red, green), blue) * known
    # Otsu's level parts the person from their shadow; a little under it keeps paler clothes.
    level = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)[0]
    return cv2.threshold(difference, max(_LEAST_DIFFERENCE, 0.65 * level), 1, cv2.THRESH_BINARY)[1]


def _combined(sharp: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The mask bounds the outline and fills the trunk. The legs, where it is poor, are the difference's."""
    reach = max(1, round(len(rough) / 30))
    outline = sharp & cv2.dilate(rough, None, iterations=reach)
    hips = round(0.58 * len(rough))
    # Trousers of the ground's colour leave no difference to go by.
    legs_show = cv2.countNonZero(outline[hips:]) > 0.45 * cv2.countNonZero(rough[hips:])
    filled = slice(0, hips if legs_show else None)
    outline[filled] |= cv2.erode(rough, _SMALL, iterations=max(1, reach // 2))[filled]
    return outline


def _one_body(outline: np.ndarray) -> np.ndarray:
    """Closes small gaps and drops specks."""
    outline = cv2.morphologyEx(
        outline, cv2.MORPH_CLOSE, np.ones((max(3, len(outline) // 24) | 1, 1), np.uint8)
    )
    count, labels = cv2.connectedComponents(outline := cv2.medianBlur(outline, 3))
    if count <= 2:
        return outline > 0
    pixels = np.bincount(labels.ravel())
    pixels[0] = 0
    return (pixels > 0.06 * pixels.max())[labels]
