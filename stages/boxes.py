"""Boxes as left, top, right, bottom along the last axis."""

import numpy as np

NO_BOXES = np.empty((0, 4), np.float32)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def from_centres(centre_and_size: np.ndarray) -> np.ndarray:
    centre, half = centre_and_size[..., :2], centre_and_size[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    extent = np.maximum(sizes(boxes), 0)
    return extent[..., 0] * extent[..., 1]


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The shared area of each pair, as len(first) × len(second)."""
    near = np.maximum(first[:, None, :2], second[:, :2])
    extent = np.maximum(np.minimum(first[:, None, 2:], second[:, 2:]) - near, 0)
    return extent[..., 0] * extent[..., 1]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def covered(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The share of each of `first` that lies inside each of `second`."""
    return intersections(first, second) / np.maximum(areas(first), 1e-9)[:, None]


def grown(boxes: np.ndarray, across: float, down: float) -> np.ndarray:
    """Adds margins that are shares of each box's height, since a person's width changes at every step."""
    return boxes + sizes(boxes)[..., 1:] * np.array([-across, -down, across, down], np.float32)


def clipped(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), np.array([shape[1], shape[0], shape[1], shape[0]], boxes.dtype))


def window(box: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a picture under one box: at least one pixel."""
    left, top, right, bottom = map(round, box.tolist())
    left, top = min(max(left, 0), shape[1] - 1), min(max(top, 0), shape[0] - 1)
    return slice(top, max(top + 1, min(bottom, shape[0]))), slice(left, max(left + 1, min(right, shape[1])))


def insets(boxes: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """How far each side of a box lies inside the same side of the outer one."""
    return (boxes - outer) * np.array([1, 1, -1, -1], np.float32)


def feet(boxes: np.ndarray, frame_size: tuple[int, int]) -> np.ndarray:
    """The middle of each box's lower edge, kept just inside the frame, where a zone may end."""
    points = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])
    return np.asarray(points.clip(0.5, np.array(frame_size) - 0.5))
