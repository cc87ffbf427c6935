"""Running a detector on parts of a frame, packed side by side into one small input."""

from dataclasses import dataclass

import cv2
import numpy as np

from stages.boxes import areas, centres, clipped, insets, sizes
from stages.detection.detections import Detections, Detector, Habits, distinct

_GREY = 114
_GAP = 4
# Few distinct input shapes keep the back end's kernels cached.
_STEP_ACROSS, _STEP_DOWN = 64, 32
_CUT_PIXELS = 2
_SAME_PERSON_IOU = 0.55


@dataclass(frozen=True)
class Layout:
    """N `regions` of a frame and the `places` they take on a canvas, as integer boxes."""

    regions: np.ndarray
    places: np.ndarray
    height: int
    width: int


def whole_frame(shape: tuple[int, ...], scale: float, habits: Habits) -> Layout:
    if habits.canvas:
        scale = min(habits.canvas[0] / shape[0], habits.canvas[1] / shape[1])
    height, width = (max(1, round(side * scale)) for side in shape[:2])
    canvas = habits.canvas or (_round_up(height, 32), _round_up(width, 32))
    return Layout(np.array([[0, 0, shape[1], shape[0]]]), np.array([[0, 0, width, height]]), *canvas)


def pack(regions: np.ndarray, scales: np.ndarray, shape: tuple[int, ...]) -> Layout:
    """Lays regions out, each at its own scale, on about the smallest canvas that holds them."""
    regions, scales = _merged(clipped(regions, shape).round().astype(int), scales.copy())
    extents = np.maximum(1, (sizes(regions) * scales[:, None]).round().astype(int))
    widest = _round_up(extents[:, 0].max(), _STEP_ACROSS)
    widths = range(widest, min(widest + 640, (extents[:, 0] + _GAP).sum()) + _STEP_ACROSS, _STEP_ACROSS)
    tiles = sorted(enumerate(extents.tolist()), key=lambda tile: -tile[1][1])
    width, height, corners = min(((w, *_shelves(tiles, w)) for w in widths), key=lambda way: way[0] * way[1])
    return Layout(regions, np.column_stack([corners, corners + extents]), height, width)


def _round_up(value: int, step: int) -> int:
    return int(-(-value // step) * step)


def _merged(regions: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Joins regions while their common bounding box costs no more than they do apart."""
    while len(regions) > 1:
        near = np.minimum(regions[:, None, :2], regions[:, :2])
        unions = np.concatenate([near, np.maximum(regions[:, None, 2:], regions[:, 2:])], axis=2)
        costs = areas(regions) * scales**2
        savings = 1.05 * (costs[:, None] + costs) - areas(unions) * np.maximum(scales[:, None], scales) ** 2
        np.fill_diagonal(savings, -1)
        first, second = np.unravel_index(savings.argmax(), savings.shape)
        if savings[first, second] < 0:
            break
        regions[first], scales[first] = unions[first, second], max(scales[first], scales[second])
        regions, scales = np.delete(regions, second, 0), np.delete(scales, second)
    return regions, scales


def _shelves(tiles: list[tuple[int, list[int]]], width: int) -> tuple[int, np.ndarray]:
    """Puts each tile, tallest first, on the first shelf with room. Gives the height used and the corners."""
    corners, shelves, bottom = [(0, 0)] * len(tiles), [], 0
    for index, (across, down) in tiles:
        shelf = next((shelf for shelf in shelves if shelf[0] + across <= width), None)
        if shelf is None:
            shelves.append(shelf := [0, bottom])
            bottom += down + _GAP
        corners[index] = (shelf[0], shelf[1])
        shelf[0] += across + _GAP
    return _round_up(bottom - _GAP, _STEP_DOWN), np.array(corners)


def detect(
    detector: Detector, image: np.ndarray, layout: Layout, masks: bool
) -> tuple[Detections, Detections]:
    """The whole people in the layout's regions, and those cut by a region's edge, in the frame's pixels."""
    canvas = np.full((layout.height, layout.width, 3), _GREY, np.uint8)
    for (left, top, right, bottom), (x, y, x_end, y_end) in zip(layout.regions, layout.places, strict=True):
        canvas[y:y_end, x:x_end] = _resized(image[top:bottom, left:right], x_end - x, y_end - y)
    found = detector(canvas, masks)
    if not len(found):
        return found, found

    middle = centres(found.boxes)[:, None]
    inside = ((middle >= layout.places[:, :2]) & (middle < layout.places[:, 2:])).all(axis=2)
    found = found.take(np.flatnonzero(inside.any(axis=1)))
    tile = inside[inside.any(axis=1)].argmax(axis=1)
    regions, places = layout.regions[tile], layout.places[tile]
    scales = sizes(places) / sizes(regions)
    shifts = places[:, :2] - regions[:, :2] * scales
    boxes = clipped(((found.boxes - np.tile(shifts, 2)) / np.tile(scales, 2)).astype(np.float32), image.shape)
    moved = tuple(mask.for_picture(scales[index], shifts[index]) for index, mask in enumerate(found.masks))
    found = Detections(boxes, found.scores, moved)

    at_tile_edge = (insets(found.boxes, regions) * np.tile(scales, 2)) < _CUT_PIXELS
    cut = (at_tile_edge & (regions != [0, 0, image.shape[1], image.shape[0]])).any(axis=1)
    whole = found.take(np.flatnonzero(~cut & (sizes(boxes).min(axis=1) >= 2)))
    # Regions may overlap, and then hold the same person twice.
    return whole.take(distinct(whole.boxes, whole.scores, _SAME_PERSON_IOU)), found.take(np.flatnonzero(cut))


def _resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    # Linear resizing skips pixels beyond a factor of two, and area resizing is slow at uneven factors.
    while pixels.shape[0] > 2.5 * height and pixels.shape[1] > 2:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, (width, height))
