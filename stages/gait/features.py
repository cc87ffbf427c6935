"""From an energy image to a unit vector."""

from functools import cache

import cv2
import numpy as np

from stages.gait.method import Cells, GaitMethod
from stages.gait.silhouettes import HEIGHT, WIDTH
from stages.vectors import unit

MID_BODY = slice(HEIGHT // 8, 5 * HEIGHT // 8)


def image_feature(image: np.ndarray, method: GaitMethod) -> tuple[np.ndarray, np.ndarray]:
    """The vector of one energy image, and the masked picture that it was read from."""
    row_weights = np.ones((HEIGHT, 1), np.float32)
    row_weights[MID_BODY] = method.mid_body_weight
    if method.edges:
        across, down = (
            cv2.Sobel(image, cv2.CV_32F, *order, borderType=cv2.BORDER_REPLICATE)
            for order in ((1, 0), (0, 1))
        )
        image = np.hypot(across, down)
    picture = image * row_weights
    if method.cells:
        # The root keeps a coat's or a bag's one strong edge from outweighing the many faint ones.
        strengths = np.sqrt(direction_histograms(image, np.arctan2(down, across), method.cells))
        # What is left without each cell's mean is the direction of its edges, not their amount.
        values = (strengths - strengths.mean(axis=0)) * (_pooling(HEIGHT, method.cells.rows) @ row_weights)
    else:
        values = picture[row_weights[:, 0] > 0]
    return unit((values - values.mean()).ravel()), picture


def direction_histograms(magnitudes: np.ndarray, angles: np.ndarray, cells: Cells) -> np.ndarray:
    """Directions × rows × columns of mean magnitude.

    Opposite angles are one direction, and each pixel is shared between the two nearest directions.
    """
    count = cells.directions
    positions = np.where(angles < 0, angles + np.pi, angles) * (count / np.pi)
    distances = np.abs(positions - np.arange(count, dtype=np.float32)[:, None, None])
    shares = np.maximum(0, 1 - np.minimum(distances, count - distances))
    return _pooling(HEIGHT, cells.rows) @ (shares * magnitudes) @ _pooling(WIDTH, cells.columns).T


@cache
def _pooling(pixels: int, cells: int) -> np.ndarray:
    """The cells × pixels matrix that averages each cell."""
    return cv2.resize(np.eye(pixels, dtype=np.float32), (pixels, cells), interpolation=cv2.INTER_AREA)
