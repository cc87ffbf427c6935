"""The joint mapping space: several descriptors side by side, each block at a set length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.errors import InputError


@dataclass(frozen=True)
class Block:
    """One part of a descriptor.

    `size` consecutive values, scaled to `length`; if `centred`, after the training mean is removed.
    """

    size: int
    centred: bool = False
    length: float = 1.0


@dataclass(frozen=True)
class JointSpace:
    """Scales each block of joined descriptors. `mean` is zero over the blocks that are not centred."""

    mean: np.ndarray
    sizes: np.ndarray
    lengths: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, blocks: Sequence[Block]) -> "JointSpace":
        """Takes the means from these rows, which must hold no test image."""
        sizes = np.array([block.size for block in blocks])
        check_width(features, sizes.sum())
        mean = features.mean(axis=0, dtype=np.float64) * np.repeat([block.centred for block in blocks], sizes)
        return cls(mean.astype(np.float32), sizes, np.array([block.length for block in blocks]))

    def __call__(self, features: np.ndarray, in_place: bool = False) -> np.ndarray:
        """Maps rows to float32 rows. `in_place` overwrites them, to save a copy of a whole data set."""
        check_width(features, len(self.mean))
        mapped = np.subtract(features, self.mean, dtype=np.float32, out=features if in_place else None)
        for block, length in zip(
            np.split(mapped, np.cumsum(self.sizes)[:-1], axis=1), self.lengths, strict=True
        ):
            block *= float(length) / np.maximum(np.sqrt(np.vecdot(block, block)), 1e-12)[:, None]
        return mapped


def check_width(features: np.ndarray, width: int) -> None:
    if features.ndim != 2 or features.shape[1] != width:
        raise InputError(f"Expected rows of {width} values, but the features have shape {features.shape}.")
