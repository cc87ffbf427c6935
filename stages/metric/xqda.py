"""XQDA (Liao, Hu, Zhu and Li, CVPR 2015) and k-XQDA (Ali and Chaudhuri, 2019), with one solver.

Both learn from pairs of samples in different cameras, of which there may be any number.
"""

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from stages.errors import InputError
from stages.metric.embedding import Metric
from stages.metric.pairs import training_pairs
from stages.metric.products import centred_slices, slices, squared_distances


def fit_xqda(
    features: np.ndarray,
    people: ArrayLike,
    cameras: ArrayLike,
    regularisation: float = 1e-3,
    dimensions: int | None = None,
) -> Metric:
    """Fits N × d features. No square matrix is larger than the smaller of N and d.

    Args:
        regularisation: added to the same-person covariance. The default presumes blocks of unit length.
        dimensions: the most to keep. By default, all in which different people differ more than one does.
    """
    pairs = training_pairs(features, people, cameras)
    mean = features.mean(axis=0, dtype=np.float64)
    if features.shape[1] <= len(features):
        projection = solve(*pairs.covariances(features), regularisation, dimensions)
    else:
        # The solution lies in the span of the samples, so solve in an orthonormal basis of that span.
        values, vectors = np.linalg.eigh(sum(piece @ piece.T for piece in centred_slices(features, mean)))
        kept = values > 1e-10 * values[-1]
        vectors, roots = vectors[:, kept], np.sqrt(values[kept])
        mixture = vectors / roots @ solve(*pairs.covariances(vectors * roots), regularisation, dimensions)
        projection = np.empty((len(mean), mixture.shape[1]), np.float32)
        for columns in slices(len(mean), len(features)):
            projection[columns] = (features[:, columns] - mean[columns]).T @ mixture
    return Metric(mean.astype(np.float32), projection.astype(np.float32, copy=False))


def fit_kxqda(
    features: np.ndarray,
    people: ArrayLike,
    cameras: ArrayLike,
    regularisation: float = 1e-7,
    dimensions: int | None = None,
) -> Metric:
    """XQDA on each sample's Gaussian kernel values against all training samples.

    It needs several N × N matrices, and the result keeps `features` without copying them. The default
    regularisation is the authors' and is very weak: raise it for noisy or short features.
    """
    pairs = training_pairs(features, people, cameras)
    kernel = squared_distances(features, features)
    width = float(kernel.mean())
    np.exp(kernel / -width, out=kernel)
    projection = solve(*pairs.covariances(kernel), regularisation, dimensions)
    return Metric(kernel.mean(axis=0), projection, features, width)


def solve(
    same: np.ndarray, different: np.ndarray, regularisation: float, dimensions: int | None = None
) -> np.ndarray:
    """The projection, given the covariances of same-person and of different-people differences.

    The generalised eigenvectors W whiten `same` and leave `different` with the variances γ. XQDA's kernel
    (Wᵀ same W)⁻¹ - (Wᵀ different W)⁻¹ is then diag(1 - 1/γ), whose root goes into the projection.
    """
    if not 0 < regularisation < np.inf:
        raise InputError(f"The regularisation must be above 0, not {regularisation}.")
    if dimensions is not None and dimensions < 1:
        raise InputError(f"A metric needs at least one dimension, not {dimensions}.")
    try:
        ratios, directions = scipy.linalg.eigh(different, same + regularisation * np.eye(len(same)))
    except np.linalg.LinAlgError as error:
        raise InputError(
            f"A regularisation of {regularisation} is too small for features of this size. "
            "Scale them to unit length, or raise it."
        ) from error
    kept = np.flatnonzero(ratios > 1)[::-1][:dimensions]
    if not len(kept):
        raise InputError(
            "Nothing was learned: in no direction do different people differ by more than one person's own "
            "samples and the regularisation. Check the labels, and that the features have unit length."
        )
    return directions[:, kept] * np.sqrt(1 - 1 / ratios[kept])
