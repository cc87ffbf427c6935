"""Multiscale Retinex, which evens out lighting before LOMO counts colours.

LOMO's authors released this step only as a binary, so this recipe approximates it.
"""

from functools import cache

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d

SURROUND_SIGMAS = (5, 20)
_DEVIATIONS_KEPT = 1.5
_COLOUR_GAIN = 6


def retinex(image: np.ndarray) -> np.ndarray:
    """A height × width × 3 uint8 image with its shadows lifted. No channel of any pixel gets darker."""
    light = image.transpose(2, 0, 1).astype(np.float32, order="C") + 1
    _, height, width = light.shape
    near, far = (_blur(height, sigma) @ light @ _blur(width, sigma).T for sigma in SURROUND_SIGMAS)
    # Twice the mean of ln(light / surround), in one logarithm. The stretch removes the factor.
    reflectance = np.log(light * light / (near * far))
    deviation = reflectance.std()
    if deviation < 2e-6:
        return image
    stretched = (reflectance - reflectance.mean()) * (127.5 / (_DEVIATIONS_KEPT * deviation)) + 127.5
    colour = np.log(1 + light * (_COLOUR_GAIN / light.sum(axis=0)))
    return _restore_colour(light, stretched, colour).transpose(1, 2, 0)


@cache
def _blur(length: int, sigma: float) -> np.ndarray:
    """The Gaussian filter as a matrix. It is wider than a crop, so a product beats a convolution."""
    return gaussian_filter1d(np.eye(length), sigma, axis=0, mode="reflect").astype(np.float32, order="F")


@njit(cache=True, nogil=True, fastmath=True)
def _restore_colour(light: np.ndarray, stretched: np.ndarray, colour: np.ndarray) -> np.ndarray:
    restored = np.empty(light.shape, np.uint8)
    for channel in range(3):
        for y in range(light.shape[1]):
            for x in range(light.shape[2]):
                value = min(max(stretched[channel, y, x], 0), 255) * colour[channel, y, x] / np.log(3.0)
                restored[channel, y, x] = int(max(light[channel, y, x] - 1, min(value, 255)) + 0.5)
    return restored
