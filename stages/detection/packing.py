"""Running a detector on parts of a frame, packed side by side into one small input."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from stages.boxes import areas, centres, clipped, insets, sizes
from stages.detection.detections import Detections, Detector, DetectorProfile, nms
from stages.inference.network import LEAST_SIDE

_GREY = 114
_GAP = 4
# Heights and widths. There are few, because the back end has to prepare for each.
CANVASES = (128, 160), (128, 288), (224, 224), (224, 320), (288, 352), (352, 448)
_SHRINKS = 1.0, 0.9, 0.82
_CUT_PIXELS = 2
_MOST_PACKED = 40
# In the canvas's pixels: more than the height of anyone who is too small for a look at the whole frame.
_TILE_OVERLAP = 96
_SAME_PERSON_IOU = 0.55


@dataclass(frozen=True)
class Layout:
    """N `regions` of a frame and the `places` they take on a canvas, as integer boxes."""

    regions: np.ndarray
    places: np.ndarray
    height: int
    width: int

    @property
    def pixels(self) -> int:
        return self.height * self.width


def whole_frame(shape: tuple[int, ...], scale: float, profile: DetectorProfile) -> Layout:
    if profile.canvas:
        scale = min(profile.canvas[0] / shape[0], profile.canvas[1] / shape[1])
    height, width = (max(1, round(side * scale)) for side in shape[:2])
    # DETR places boxes badly in a very narrow picture.
    least_width = 2 * height // 3 if profile.stretch else 0
    canvas = profile.canvas or (_canvas_side(height), _canvas_side(max(width, least_width)))
    if profile.stretch:
        height, width = canvas
    return Layout(np.array([[0, 0, shape[1], shape[0]]]), np.array([[0, 0, width, height]]), *canvas)


def tiles(shape: tuple[int, ...], scale: float, side: int) -> list[Layout]:
    """Overlapping parts that cover a frame at this scale, on canvases whose long side is at most `side`."""
    extents = np.array(shape[1::-1])
    size = np.minimum(extents, np.round(side * np.array([1, 0.75]) / scale)).astype(int)
    counts = 1 + np.ceil((extents - size) / (size - _TILE_OVERLAP / scale)).astype(int)
    starts = (
        np.linspace(0, room, count).astype(int) for room, count in zip(extents - size, counts, strict=True)
    )
    return [one_region(np.r_[corner, corner + size], scale) for corner in product(*starts)]


def one_region(region: np.ndarray, scale: float) -> Layout:
    width, height = np.maximum(1, (sizes(region) * scale).round().astype(int)).tolist()
    return Layout(region[None], np.array([[0, 0, width, height]]), _canvas_side(height), _canvas_side(width))


def cover(regions: np.ndarray, scales: np.ndarray, shape: tuple[int, ...]) -> list[Layout]:
    """Canvases that hold all the regions at about their own scales, in few pixels."""
    regions = clipped(regions, shape).round().astype(int)
    # After a gap between frames, someone may be expected wholly outside the picture.
    inside = (sizes(regions) > 0).all(axis=1)
    regions, scales = regions[inside], scales[inside]
    if not len(regions):
        return []
    if len(regions) <= _MOST_PACKED and (packed := pack(regions, scales)):
        return [packed]
    bounds = np.r_[regions[:, :2].min(axis=0), regions[:, 2:].max(axis=0)]
    together = [one_region(bounds, _SHRINKS[-1] * float(np.quantile(scales, 0.75)))]
    if len(regions) == 1 or (areas(regions) * scales**2).sum() > together[0].pixels:
        return together
    halves = np.array_split(np.argsort(centres(regions)[:, sizes(bounds).argmax()], kind="stable"), 2)
    apart = [layout for half in halves for layout in cover(regions[half], scales[half], shape)]
    return min(together, apart, key=total_pixels)


def total_pixels(layouts: Sequence[Layout]) -> int:
    return sum(layout.pixels for layout in layouts)


def pack(regions: np.ndarray, scales: np.ndarray) -> Layout | None:
    """Lays regions out, each at about its own scale, on the smallest canvas that holds them, if any does."""
    regions, scales = _merged(regions.copy(), scales.copy())
    wanted = sizes(regions) * scales[:, None]
    choices = [np.maximum(1, (wanted * shrink).round().astype(int)) for shrink in _SHRINKS]
    for height, width in CANVASES:
        for extents in choices:
            if (corners := _arrange(extents.tolist(), height, width)) is not None:
                return Layout(regions, np.column_stack([corners, corners + extents]), height, width)
    return None


def _canvas_side(pixels: int) -> int:
    return max(LEAST_SIDE, int(-(-pixels // 32) * 32))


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


def _arrange(extents: list[list[int]], height: int, width: int) -> np.ndarray | None:
    """Each tile's corner. Tallest first, each goes as high as it can, against the left or another tile."""
    if sum(across * down for across, down in extents) > height * width:
        return None
    placed: dict[int, tuple[int, int, int, int]] = {}
    for index in sorted(range(len(extents)), key=lambda index: -extents[index][1]):
        (across, down), taken = extents[index], placed.values()
        spots = [
            (
                max(
                    (end for left, _, right, end in taken if left < x + across + _GAP and x < right),
                    default=0,
                ),
                x,
            )
            for x in {0, *(right for _, _, right, _ in taken)}
            if x + across <= width
        ]
        y, x = min(spots, default=(height, 0))
        if y + down > height:
            return None
        placed[index] = x, y, x + across + _GAP, y + down + _GAP
    return np.array([placed[index][:2] for index in range(len(extents))])


def detect(
    detector: Detector, image: np.ndarray, layouts: Sequence[Layout], masks: bool
) -> tuple[Detections, Detections]:
    """The whole people in the layouts' regions, and those cut by a region's edge, in the frame's pixels."""
    found = zip(*(_detect_on_canvas(detector, image, layout, masks) for layout in layouts), strict=True)
    whole, cut = map(Detections.joined, found)
    # Regions may overlap, and then hold the same person twice.
    return whole.take(nms(whole.boxes, whole.scores, _SAME_PERSON_IOU)), cut


def _detect_on_canvas(
    detector: Detector, image: np.ndarray, layout: Layout, masks: bool
) -> tuple[Detections, Detections]:
    canvas = np.full((layout.height, layout.width, 3), _GREY, np.uint8)
    for (left, top, right, bottom), (x, y, x_end, y_end) in zip(layout.regions, layout.places, strict=True):
        canvas[y:y_end, x:x_end] = _resized(image[top:bottom, left:right], x_end - x, y_end - y)
    found = detector(canvas, masks)
    if not len(found):
        return found, found

    middle = centres(found.boxes)[:, None]
    inside = np.asarray(((middle >= layout.places[:, :2]) & (middle < layout.places[:, 2:])).all(axis=2))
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
    return found.take(np.flatnonzero(~cut & (sizes(boxes).min(axis=1) >= 2))), found.take(np.flatnonzero(cut))


def _resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    # Linear resizing skips pixels beyond a factor of two, and area resizing is slow at uneven factors.
    while pixels.shape[0] > 2.5 * height and pixels.shape[1] > 2:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, (width, height))
