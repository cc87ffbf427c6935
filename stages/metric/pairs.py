"""The cross-camera pairs of a training set, and the covariances of their differences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from stages.errors import InputError
from stages.metric.products import centred_slices, slices


@dataclass(frozen=True)
class Pairs:
    """Each sample's person, camera, and visit (that person in that camera), numbered from 0."""

    people: np.ndarray
    cameras: np.ndarray
    visits: np.ndarray

    @property
    def same_person(self) -> int:
        return _pairs_within(self.people) - _pairs_within(self.visits)

    @property
    def different_people(self) -> int:
        return _pairs_within(np.zeros_like(self.people)) - _pairs_within(self.cameras) - self.same_person

    def covariances(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of (x - z)(x - z)ᵀ over the pairs of one person, and over those of different people."""
        same = _scatter(samples, self.people, self.visits)
        everyone = _scatter(samples, np.zeros_like(self.people), self.cameras)
        everyone -= same
        return same / self.same_person, everyone / self.different_people


def training_pairs(features: np.ndarray, people: ArrayLike, cameras: ArrayLike) -> Pairs:
    """Refuses data from which no metric can be learned, naming the cause."""
    if features.ndim != 2 or not np.shape(people) == np.shape(cameras) == features.shape[:1]:
        raise InputError(
            f"Training needs one person and one camera for each row of features, but the shapes are "
            f"{np.shape(people)}, {np.shape(cameras)} and {features.shape}."
        )
    people, cameras = (np.unique(labels, return_inverse=True)[1] for labels in (people, cameras))
    if (count := len(np.unique(people))) < 2:
        raise InputError(f"Learning a metric needs at least two identities, but the data has {count}.")
    check_finite(features)
    if (features.min(axis=0) == features.max(axis=0)).all():
        raise InputError("Every training sample has the same features. Are the images constant?")
    pairs = Pairs(people, cameras, np.unique(people * len(cameras) + cameras, return_inverse=True)[1])
    if not pairs.same_person:
        raise InputError("There are no cross-camera pairs to learn from: nobody is seen by two cameras.")
    return pairs


def check_finite(features: np.ndarray) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(features.sum(axis=1, dtype=np.float64)))):
        raise InputError(
            f"The features of {len(bad)} samples hold NaN or infinity; the first is row {bad[0]}."
        )


def _pairs_within(groups: np.ndarray) -> int:
    sizes = np.bincount(groups)
    return int(sizes @ (sizes - 1)) // 2


def _scatter(samples: np.ndarray, groups: np.ndarray, subgroups: np.ndarray) -> np.ndarray:
    """The sum of (x - z)(x - z)ᵀ over the pairs that share a group but not a subgroup.

    All pairs of a set G sum to |G| Σ xxᵀ - (Σ x)(Σ x)ᵀ, so no pair is listed and no N × N matrix is made.
    """
    partners = np.bincount(groups)[groups] - np.bincount(subgroups)[subgroups]
    count, width = samples.shape
    mean = samples.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((width, width))
    for rows in slices(count, width):
        weighted = (samples[rows] - mean) * np.sqrt(partners[rows])[:, None]
        scatter += weighted.T @ weighted
    for labels, sign in ((groups, -1), (subgroups, 1)):
        members = csr_array((np.ones(count), (labels, np.arange(count))))
        sums = np.hstack([members @ piece for piece in centred_slices(samples, mean)])
        scatter += sign * (sums.T @ sums)
    return scatter
