"""Guesses which tracks show one person, from their vectors alone and what is certain of them."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from scipy.stats import median_abs_deviation

from stages.vectors import unit

# Tracks are compared by how many of their nearest neighbours they share, which needs no scale of cosines.
NEIGHBOURS, _SHARED = 12, 0.25
# A neighbour stands out from the usual cosine by so many deviations. Some people have few tracks.
_STANDING_OUT = 3.0
# One known pair of strangers keeps even large clusters apart.
_NEVER = 1e4


def without_cameras(vectors: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """Unit vectors, less the look that each camera gives everyone."""
    centred = vectors - vectors.mean(axis=0)
    for camera in np.unique(cameras):
        own = cameras == camera
        centred[own] -= centred[own].sum(axis=0) / (own.sum() + NEIGHBOURS)
    return unit(centred)


def cluster(vectors: np.ndarray, cameras: np.ndarray, same: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """A number for each track. `same` and `apart` are rows of two indices."""
    count, placed = len(vectors), without_cameras(vectors, cameras)
    cosines = placed @ placed.T
    usual = cosines[:: -(-count // 200)]
    least = min(np.median(usual) + _STANDING_OUT * median_abs_deviation(usual, None, scale="normal"), 0.9)
    cosines[apart[:, 0], apart[:, 1]] = cosines[apart[:, 1], apart[:, 0]] = -1
    nearest = np.argpartition(-cosines, min(NEIGHBOURS, count - 1), axis=1)[:, :NEIGHBOURS]
    rows = np.repeat(np.arange(count), nearest.shape[1])
    near = csr_array(
        ((cosines[rows, nearest.ravel()] > least).astype(np.float32), (rows, nearest.ravel())), (count, count)
    )
    mutual = near * near.T
    shared, sizes = (mutual @ mutual.T).toarray(), mutual.sum(axis=1)
    distances = 1 - shared / np.maximum(sizes[:, None] + sizes - shared, 1)
    distances[apart[:, 0], apart[:, 1]] = distances[apart[:, 1], apart[:, 0]] = _NEVER
    labels = fcluster(linkage(squareform(distances, checks=False), "average"), 1 - _SHARED, "distance") - 1
    joined = coo_array((np.ones(len(same)), labels[same].T), (labels.max() + 1,) * 2)
    return np.asarray(connected_components(joined, directed=False)[1][labels])
