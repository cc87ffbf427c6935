"""The odds that a detection continues a track. `python -m benchmarks.fit_tracker` fits the weights."""

import numpy as np

from stages.boxes import iou, sizes

# Each term's weight in the log odds: before the detection's appearance is known, and after.
WEIGHTS = {
    "sideways": (-0.59, -0.46),
    "nearer_end": (-0.86, -0.43),
    "further_end": (-1.05, -1.07),
    "vagueness": (-0.17, -0.31),
    "height_change": (-3.39, -2.04),
    "width_change": (-1.12, -1.59),
    "overlap": (5.18, 3.47),
    "score": (0.95, -1.03),
    "young": (0.31, 0.34),
    "missed": (0.63, 1.14),
    "constant": (-0.32, 0.86),
    "likeness": (0.0, 3.65),
}


def motion_terms(
    expected: np.ndarray, states: np.ndarray, boxes: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Tracks × detections × WEIGHTS, with `likeness` left at 0.

    A row of `states` is the deviation of a track's place in body heights, and whether it is young and
    whether it was missed. Someone half hidden keeps one end of their box, so the two ends count apart.
    """
    extents, deviation = sizes(expected)[:, None], states[:, :1]
    offsets = (boxes - expected[:, None]) / extents[..., 1:]
    top, bottom = np.abs(offsets[..., 1]), np.abs(offsets[..., 3])
    terms = np.zeros((len(expected), len(boxes), len(WEIGHTS)), np.float32)
    terms[..., 0] = np.abs(offsets[..., 0] + offsets[..., 2]) / (2 * deviation)
    terms[..., 1] = np.minimum(top, bottom) / deviation
    terms[..., 2] = np.maximum(top, bottom)
    terms[..., 3] = 2 * np.log(deviation / 0.045)
    terms[..., 5:3:-1] = np.abs(np.log(sizes(boxes) / extents))
    terms[..., 6] = iou(expected, boxes)
    terms[..., 7] = scores
    terms[..., 8:10] = states[:, None, 1:]
    terms[..., 10] = 1
    return terms
