"""Nearest vectors by inner product, through FAISS."""

import faiss
import numpy as np

# One query at a time gains nothing from threads, and the cores belong to the cameras.
faiss.omp_set_num_threads(1)

EXACT_UP_TO = 10_000
_CODE_BITS = 512
_SHORTLIST = 5


class VectorIndex:
    """Exact for a small gallery. A large one is searched by the signs of a random projection.

    That gives a shortlist for the caller to score exactly, needs no training, and lets vectors be removed.
    """

    def __init__(self, exact_up_to: int = EXACT_UP_TO) -> None:
        self._exact_up_to = exact_up_to
        self._vectors: dict[int, np.ndarray] = {}
        self._exact: faiss.Index | None = None
        self._coded: faiss.IndexBinary | None = None

    def put(self, label: int, vector: np.ndarray) -> None:
        self.remove([label])
        self._vectors[label] = vector
        if self._coded is not None:
            self._coded.add_with_ids(self._codes(vector[None]), np.array([label]))
        elif len(self._vectors) > self._exact_up_to:
            self._switch_to_codes()
        else:
            self._exact = self._exact or faiss.IndexIDMap(faiss.IndexFlatIP(len(vector)))
            self._exact.add_with_ids(vector[None], np.array([label]))

    def remove(self, labels: list[int]) -> None:
        held = [label for label in labels if self._vectors.pop(label, None) is not None]
        if held and (index := self._coded or self._exact):
            index.remove_ids(np.array(held))

    def nearest(self, vector: np.ndarray, count: int) -> list[int]:
        """Labels, the nearest first."""
        if self._coded is None:
            found = self._exact.search(vector[None], count)[1][0].tolist() if self._exact else []
            return [label for label in found if label >= 0]
        found = self._coded.search(self._codes(vector[None]), _SHORTLIST * count)[1][0].tolist()
        labels = [label for label in found if label >= 0]
        scores = np.array([self._vectors[label] for label in labels]).reshape(-1, len(vector)) @ vector
        return [labels[place] for place in np.argsort(-scores, kind="stable")[:count]]

    def _switch_to_codes(self) -> None:
        vectors = np.array(list(self._vectors.values()))
        # What all of a site's vectors share would set the same bits in all of them.
        self._centre = vectors.mean(axis=0)
        self._planes = np.random.default_rng(0).standard_normal((vectors.shape[1], _CODE_BITS), np.float32)
        self._exact, self._coded = None, faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(_CODE_BITS))
        self._coded.add_with_ids(self._codes(vectors), np.array(list(self._vectors)))

    def _codes(self, vectors: np.ndarray) -> np.ndarray:
        return np.packbits((vectors - self._centre) @ self._planes > 0, axis=1)
