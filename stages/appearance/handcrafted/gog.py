"""GOG, the Gaussian of Gaussians (Matsukawa, Okabe, Suzuki and Sato, CVPR 2016)."""

import numpy as np
from numba import njit

from stages.appearance.handcrafted.gaussians import flatten_gaussians, flatten_small_gaussians
from stages.appearance.handcrafted.pixels import pixel_features

STRIPS = 7
_PATCH_RADIUS = 2
_PATCH_STEP = 2
_REGULARISATION = 0.001
_LEAST_PATCH_TRACE = 0.01


def gog(image: np.ndarray) -> np.ndarray:
    """Describes a 128 × 48 RGB uint8 image by 27,622 float32 values, strip by strip in RGB, Lab, HSV, nRnG.

    The values are raw: a `JointSpace` removes the training mean and scales each colour space.
    """
    rows = len(image) // _PATCH_STEP
    descriptors = []
    for features in pixel_features(image):
        patches = flatten_small_gaussians(*_patch_gaussians(features))
        descriptors.append(flatten_gaussians(*_strip_gaussians(patches.reshape(len(patches), rows, -1))))
    return np.concatenate(descriptors, axis=None, dtype=np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _patch_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum of first × second over each patch. Patches on the border are cropped."""
    height, width = first.shape
    sums = np.empty((height // _PATCH_STEP, width // _PATCH_STEP))
    padded = np.zeros(width + 2 * _PATCH_RADIUS)
    column_sums = padded[_PATCH_RADIUS:]
    for row in range(len(sums)):
        padded[:] = 0
        centre = row * _PATCH_STEP
        for y in range(max(centre - _PATCH_RADIUS, 0), min(centre + _PATCH_RADIUS + 1, height)):
            for x in range(width):
                column_sums[x] += first[y, x] * second[y, x]
        for column in range(sums.shape[1]):
            total = 0.0
            for offset in range(2 * _PATCH_RADIUS + 1):
                total += padded[column * _PATCH_STEP + offset]
            sums[row, column] = total
    return sums.ravel()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _patch_gaussians(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means (n × patches) and the upper triangles of the regularised covariances (n × n × patches)."""
    n, ones = len(features), np.ones(features.shape[1:])
    pixels = _patch_sums(ones, ones)
    count, unbiased = len(pixels), 1 / (pixels - 1)
    means, covariances = np.empty((n, count)), np.empty((n, n, count), np.float32)
    for i in range(n):
        means[i] = _patch_sums(features[i], ones) / pixels
    trace = np.zeros(count, np.float32)
    for i in range(n):
        for j in range(i, n):
            sums = _patch_sums(features[i], features[j])
            for patch in range(count):
                scatter = sums[patch] - pixels[patch] * means[i, patch] * means[j, patch]
                covariances[i, j, patch] = scatter * unbiased[patch]
        trace += covariances[i, i]
    for i in range(n):
        for patch in range(count):
            covariances[i, i, patch] += _REGULARISATION * max(trace[patch], _LEAST_PATCH_TRACE)
    return means, covariances


def _strip_gaussians(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each strip's Gaussian of n × rows × columns patch vectors, weighted towards the middle column."""
    n, _, columns = patches.shape
    # Strips overlap by half, so each is two neighbouring bands.
    bands = patches.reshape(n, STRIPS + 1, -1).transpose(1, 0, 2)
    weights = np.exp(-((np.arange(1, columns + 1) - columns / 2) ** 2) / (2 * (columns / 4) ** 2))
    weights = np.tile(weights, bands.shape[2] // columns).astype(np.float32)
    weights /= weights.sum()
    band_means = bands @ weights
    spread = (bands - band_means[:, :, None]) * np.sqrt(weights)
    band_covariances = (spread @ spread.mT).astype(np.float64)

    half_gap = np.diff(band_means.astype(np.float64), axis=0) / 2
    covariances = (band_covariances[:-1] + band_covariances[1:]) / 2 + half_gap[:, :, None] * half_gap[
        :, None
    ]
    covariances += _REGULARISATION * np.trace(covariances, axis1=1, axis2=2)[:, None, None] * np.eye(n)
    return band_means[:-1] + half_gap, covariances
