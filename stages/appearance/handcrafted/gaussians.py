"""GOG's map from a Gaussian to a vector.

A Gaussian becomes the matrix B = [[Σ + μμᵀ, μ], [μᵀ, 1]], scaled to determinant 1. Its vector is the upper
triangle of log B, row by row, with the entries off the diagonal times √2.
"""

import numpy as np
from numba import njit

_LANES = 96
_MOST_SWEEPS = 12
# Jacobi converges quadratically: a sweep that meets no larger cosine leaves only rounding error.
_LAST_SWEEP_COSINE = 3e-3
_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def flatten_gaussians(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Maps Gaussians to vectors.

    For a few large Gaussians: count × n means and count × n × n covariances give count × length.
    """
    extended = np.pad(means, ((0, 0), (0, 1)), constant_values=1)
    matrices = extended[:, :, None] * extended[:, None, :]
    matrices[:, :-1, :-1] += covariances
    values, vectors = np.linalg.eigh(matrices)
    logs = np.log(values)
    logs -= logs.mean(axis=1, keepdims=True)
    logarithms = (vectors * logs[:, None, :]) @ vectors.mT
    rows, columns = np.triu_indices(extended.shape[1])
    return logarithms[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


@_compiled
def flatten_small_gaussians(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Maps Gaussians to vectors.

    For thousands of small ones, with the count last: n × count and n × n × count give length × count.

    LAPACK takes one matrix at a time. Here each SIMD lane holds a matrix. One-sided Jacobi rotations make
    the columns of a factor of B orthogonal, which leaves its eigenvectors times the roots of their
    eigenvalues. Working on the factor keeps the small eigenvalues accurate in single precision.
    """
    size, count = len(means) + 1, means.shape[1]
    flat = np.empty((size * (size + 1) // 2, count), np.float32)
    for start in range(0, count, _LANES):
        stop = min(start + _LANES, count)
        columns = _factor(means, covariances, start, stop)
        for _ in range(_MOST_SWEEPS):
            if not _sweep(columns):
                break
        flat[:, start:stop] = _flat_logarithm(columns)
    return flat


@_compiled
def _factor(means: np.ndarray, covariances: np.ndarray, start: int, stop: int) -> np.ndarray:
    """F = [[chol Σ, μ], [0, 1]], for which F Fᵀ = B, as column × row × lane."""
    n, lanes = len(means), stop - start
    columns = np.zeros((n + 1, n + 1, lanes), np.float32)
    columns[n, n] = 1
    scale = np.empty(lanes, np.float32)
    for column in range(n):
        columns[n, column] = means[column, start:stop]
        for row in range(column, n):
            entry, covariance = columns[column, row], covariances[column, row, start:stop]
            for lane in range(lanes):
                entry[lane] = covariance[lane]
            for earlier in range(column):
                for lane in range(lanes):
                    entry[lane] -= columns[earlier, row, lane] * columns[earlier, column, lane]
            if row == column:
                for lane in range(lanes):
                    scale[lane] = np.float32(1) / np.sqrt(entry[lane])
            for lane in range(lanes):
                entry[lane] *= scale[lane]
    return columns


@_compiled
def _squared_lengths(columns: np.ndarray) -> np.ndarray:
    size, _, lanes = columns.shape
    lengths = np.zeros((size, lanes), np.float32)
    for column in range(size):
        for row in range(size):
            for lane in range(lanes):
                lengths[column, lane] += columns[column, row, lane] * columns[column, row, lane]
    return lengths


@_compiled
def _sweep(columns: np.ndarray) -> bool:
    """Rotates each pair of columns to a right angle. Says whether another sweep is needed."""
    size, _, lanes = columns.shape
    lengths = _squared_lengths(columns)
    dots, cosines, sines = (
        np.empty(lanes, np.float32),
        np.empty(lanes, np.float32),
        np.empty(lanes, np.float32),
    )
    one, half, tiny = np.float32(1), np.float32(0.5), np.float32(1e-18)
    unfinished = False
    for first in range(size - 1):
        for second in range(size - 1, first, -1):
            dots[:] = 0
            for row in range(size):
                for lane in range(lanes):
                    dots[lane] += columns[first, row, lane] * columns[second, row, lane]
            first_lengths, second_lengths = lengths[first], lengths[second]
            oblique = False
            for lane in range(lanes):
                bound = np.float32(_LAST_SWEEP_COSINE**2) * first_lengths[lane] * second_lengths[lane]
                oblique |= dots[lane] * dots[lane] > bound
            unfinished |= oblique
            for lane in range(lanes):
                dot, gap = dots[lane], half * (second_lengths[lane] - first_lengths[lane])
                tangent = dot / np.copysign(abs(gap) + np.sqrt(gap * gap + dot * dot) + tiny, gap)
                cosines[lane] = one / np.sqrt(one + tangent * tangent)
                sines[lane] = tangent * cosines[lane]
                dots[lane] = tangent * dot
            for lane in range(lanes):
                first_lengths[lane] -= dots[lane]
                second_lengths[lane] += dots[lane]
            for row in range(size):
                left, right = columns[first, row], columns[second, row]
                for lane in range(lanes):
                    a, b = left[lane], right[lane]
                    left[lane] = cosines[lane] * a - sines[lane] * b
                    right[lane] = sines[lane] * a + cosines[lane] * b
    return unfinished


@_compiled
def _flat_logarithm(columns: np.ndarray) -> np.ndarray:
    size, _, lanes = columns.shape
    values = _squared_lengths(columns)
    logs = np.log(values)
    weights = (logs - logs.sum(axis=0) / np.float32(size)) / values
    flat = np.zeros((size * (size + 1) // 2, lanes), np.float32)
    entry = 0
    for i in range(size):
        for j in range(i, size):
            scale = np.float32(1 if i == j else np.sqrt(2))
            for k in range(size):
                for lane in range(lanes):
                    flat[entry, lane] += scale * weights[k, lane] * columns[k, i, lane] * columns[k, j, lane]
            entry += 1
    return flat
