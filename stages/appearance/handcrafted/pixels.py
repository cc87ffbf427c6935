"""What GOG knows of each pixel: its height, its gradient, and its colour in four spaces."""

import cv2
import numpy as np

_LEVELS = np.arange(256) / 255
_LINEAR_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_XYZ_OF_WHITE = _XYZ / _XYZ.sum(axis=1, keepdims=True)


def pixel_features(image: np.ndarray) -> list[np.ndarray]:
    """Describes each pixel.

    For RGB, Lab, HSV and nRnG, the features of an RGB uint8 image as 8 (or 7) × height × width.
    """
    height, width, _ = image.shape
    planes = np.ascontiguousarray(image.transpose(2, 0, 1))
    rgb = planes / 255
    hsv = cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2HSV).transpose(2, 0, 1) / [
        [[360]],
        [[1]],
        [[1]],
    ]
    chromaticity = rgb[:2] / np.maximum(rgb.sum(axis=0), 1 / 255)
    heights = np.broadcast_to(np.arange(1, height + 1)[:, None] / height, (1, height, width))
    shared = np.concatenate([heights, _gradient_votes(planes)])
    return [np.concatenate([shared, colour]) for colour in (rgb, _lab(planes), hsv, chromaticity)]


def _gradient_votes(planes: np.ndarray) -> np.ndarray:
    """The gradient's magnitude, shared between the two nearest of four directions."""
    red, green, blue = planes
    luma = np.pad(np.rint((65.481 * red + 128.553 * green + 24.966 * blue) / 255) / 235, 1).astype(np.float32)
    across, upward = luma[1:-1, 2:] - luma[1:-1, :-2], luma[:-2, 1:-1] - luma[2:, 1:-1]
    quarter_turns = np.arctan2(across, upward) / (np.pi / 2) + 2
    apart = np.abs(quarter_turns - np.arange(4, dtype=np.float32)[:, None, None])
    return np.sqrt(across**2 + upward**2) * np.maximum(1 - np.minimum(apart, 4 - apart), 0)


def _lab(planes: np.ndarray) -> np.ndarray:
    # OpenCV's conversion interpolates in a coarse table, which shows in the covariance of a smooth patch.
    xyz = np.tensordot(_XYZ_OF_WHITE, _LINEAR_LIGHT[planes], axes=1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29)
    return np.stack([1.16 * y - 0.16, 5 * (x - y) + 0.5, 2 * (y - z) + 0.5])
