"""A fitted metric."""

from dataclasses import dataclass

import numpy as np

from stages.metric.joint_space import check_width
from stages.metric.pairs import check_finite
from stages.metric.products import slices, squared_distances


@dataclass(frozen=True)
class Metric:
    """An embedding in which squared Euclidean distance is the learned distance, so FAISS can search it.

    Attributes:
        mean: of the training features (XQDA) or kernel values (k-XQDA). Removing it changes no distance,
            and puts the origin among the people, as a cosine needs.
        projection: one column for each dimension, the most telling first.
        support: k-XQDA's training features; None for XQDA.
        width: of k-XQDA's Gaussian kernel, exp(-‖u - v‖² / width).
    """

    mean: np.ndarray
    projection: np.ndarray
    support: np.ndarray | None = None
    width: float = 0.0

    @property
    def kind(self) -> str:
        return "xqda" if self.support is None else "kxqda"

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Embeds rows of features as float32 rows."""
        check_width(features, len(self.mean) if self.support is None else self.support.shape[1])
        check_finite(features)
        embedded = np.empty((len(features), self.projection.shape[1]), np.float32)
        for rows in slices(len(features), len(self.mean)):
            values = features[rows]
            if self.support is not None:
                values = np.exp(squared_distances(values, self.support) / -self.width)
            embedded[rows] = (values - self.mean) @ self.projection
        return embedded
