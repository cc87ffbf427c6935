"""Products of large feature matrices in double precision, a slice at a time so as not to copy them whole."""

from collections.abc import Iterator

import numpy as np

_VALUES_AT_ONCE = 1 << 22


def slices(length: int, breadth: int) -> Iterator[slice]:
    """Cuts an axis of `length` entries, each of `breadth` values, into pieces of about 32 MB."""
    step = max(1, _VALUES_AT_ONCE // max(breadth, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def centred_slices(features: np.ndarray, mean: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of the columns of `features - mean`."""
    for columns in slices(features.shape[1], len(features)):
        yield np.subtract(features[:, columns], mean[columns], dtype=np.float64)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of `first` and each row of `second`."""
    distances = np.zeros((len(first), len(second)))
    first_lengths, second_lengths = np.zeros(len(first)), np.zeros(len(second))
    for columns in slices(first.shape[1], max(len(first), len(second))):
        right = second[:, columns].astype(np.float64)
        # BLAS halves the work when both sides are one array.
        left = right if first is second else first[:, columns].astype(np.float64)
        distances += left @ right.T
        first_lengths += np.vecdot(left, left)
        second_lengths += np.vecdot(right, right)
    distances *= -2
    distances += first_lengths[:, None]
    distances += second_lengths
    return np.maximum(distances, 0, out=distances)
