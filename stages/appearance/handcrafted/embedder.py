"""wLOMO + GOG for the live pipeline: a short vector for plain cosine, made without any training data."""

from collections.abc import Sequence

import numpy as np

from stages.appearance.handcrafted.descriptors import Descriptor
from stages.appearance.handcrafted.gog import STRIPS
from stages.vectors import unit

DIMENSIONS = 2048


class WlomoGogEmbedder:
    """An `Embedder`. `Descriptor` gives the papers' full features, which need a fitted mean and metric."""

    fingerprint = "wlomo-gog-1"
    precision = "f32"
    # From `python -m benchmarks.handcrafted threshold`.
    threshold = 0.64

    def __init__(self) -> None:
        self.trained_on: dict[str, list[str]] = {}
        self._descriptor = Descriptor()
        sizes = [block.size for block in self._descriptor.blocks]
        self._cuts = np.cumsum(sizes)[:-1]
        # Galleries outlive NumPy releases, and only the legacy generator's stream is frozen.
        random = np.random.RandomState(0)
        length = sizes[0] + sum(sizes[3:])
        self._slots, self._signs = random.permutation(length) % DIMENSIONS, random.choice([-1, 1], length)

    def __call__(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """RGB uint8 crops of any size to unit float32 rows."""
        rows = [self.condense(self._descriptor([crop])[0]) for crop in crops]
        return np.array(rows, np.float32).reshape(len(crops), DIMENSIONS)

    def condense(self, features: np.ndarray) -> np.ndarray:
        """One row of a `Descriptor` to its short unit vector."""
        # wLOMO's texture blocks help only under a learned metric.
        colour, _, _, *colour_spaces = np.split(features, self._cuts)
        long = np.concatenate([colour, *map(_strip_contrast, colour_spaces)])
        # A count sketch: each value is added to one slot with a random sign, which keeps cosines on average.
        return unit(np.bincount(self._slots, self._signs * long, DIMENSIONS))


def _strip_contrast(colour_space: np.ndarray) -> np.ndarray:
    """How each GOG strip differs from the crop's own mean strip, which stands in for a training mean."""
    strips = colour_space.reshape(STRIPS, -1)
    rows, columns = np.triu_indices(int(np.sqrt(2 * strips.shape[1])))
    # The few large values on the matrices' diagonals would outweigh all the others.
    return unit((strips - strips.mean(axis=0)) * (rows != columns)).ravel() / np.sqrt(STRIPS)
