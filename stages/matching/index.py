"""Finds the nearest vectors by inner product, through FAISS."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

CODE_BYTES = 64
_SHORTLIST = 5


@cache
def _faiss() -> Any:
    # Most commands search nothing, and start sooner without it.
    import faiss

    # One query at a time gains nothing from threads, and the cores belong to the cameras.
    faiss.omp_set_num_threads(1)
    return faiss


@cache
def _planes(length: int) -> np.ndarray:
    # Galleries keep codes, so these need the generator whose numbers NumPy never changes.
    return np.random.RandomState(0).standard_normal((length, 8 * CODE_BYTES)).astype(np.float32)


def binary_codes(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The signs of a random projection. Without `centre`, all of a site's vectors would share many bits."""
    return np.packbits((vectors - centre) @ _planes(len(centre)) > 0, axis=1)


@dataclass(frozen=True)
class CodedVectors:
    """Vectors of which only the binary codes are in memory. `fetch` gives whole ones by their labels."""

    labels: np.ndarray
    codes: np.ndarray
    centre: np.ndarray
    fetch: Callable[[Sequence[int]], Mapping[int, np.ndarray]]

    def shortlist(self, vector: np.ndarray, count: int, among: Collection[int] | None) -> list[int]:
        rows = slice(None) if among is None else np.isin(self.labels, np.fromiter(among, int))
        labels, query = self.labels[rows], binary_codes(vector[None], self.centre)
        if len(labels) > count:
            labels = labels[_faiss().knn_hamming(query, self.codes[rows], count)[1][0]]
        return list(labels.tolist())


class VectorIndex:
    """Searches the vectors that were put in it exactly, and any `stored` ones by way of a shortlist."""

    def __init__(self, stored: CodedVectors | None = None) -> None:
        self._stored = stored
        self._vectors: dict[int, np.ndarray] = {}
        self._exact: Any = None
        # The labels whose stored vectors no longer hold.
        self._outdated: set[int] = set()

    def update(self, vectors: Mapping[int, np.ndarray | None]) -> None:
        """Adds or replaces vectors. None removes one."""
        if held := [label for label in vectors if self._vectors.pop(label, None) is not None]:
            self._exact.remove_ids(np.array(held))
        if new := {label: vector for label, vector in vectors.items() if vector is not None}:
            rows = np.array(list(new.values()))
            self._exact = self._exact or _faiss().IndexIDMap(_faiss().IndexFlatIP(rows.shape[1]))
            self._exact.add_with_ids(rows, np.array(list(new)))
            self._vectors |= new
        self._outdated.update(vectors)

    def nearest(self, vector: np.ndarray, count: int, among: Collection[int] | None = None) -> list[int]:
        """Labels, the nearest first. `among` keeps to those labels."""
        if among is not None:
            found = [label for label in among if label in self._vectors]
        else:
            found = self._exact.search(vector[None], count)[1][0].tolist() if self._exact else []
            found = [label for label in found if label >= 0]
            if self._stored is None:
                return found
        candidates = {label: self._vectors[label] for label in found}
        if self._stored:
            listed = self._stored.shortlist(vector, _SHORTLIST * count, among)
            candidates |= self._stored.fetch([label for label in listed if label not in self._outdated])
        labels, scores = list(candidates), np.array([*candidates.values()]).reshape(-1, len(vector)) @ vector
        return [labels[place] for place in np.argsort(-scores, kind="stable")[:count]]
