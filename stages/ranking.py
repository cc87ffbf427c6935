"""CMC and mAP from a distance matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stages.errors import InputError

_QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Ranking:
    """How well a gallery was ranked.

    `cmc[k - 1]` is the share of queries with a right answer in the first k. Shares run from 0 to 1.
    """

    cmc: np.ndarray
    mean_ap: float
    queries: int

    def rank(self, k: int) -> float:
        return float(self.cmc[min(k, len(self.cmc)) - 1])


def rank_gallery(
    distances: np.ndarray,
    query_people: ArrayLike,
    gallery_people: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
) -> Ranking:
    """Scores a queries × gallery matrix. Ties keep the gallery's order.

    With cameras, gallery entries of the query's own person in its own camera are left out. Queries
    without a right answer are skipped. AP is the mean of the precision at each right answer.
    """
    same_person = np.asarray(query_people)[:, None] == np.asarray(gallery_people)
    left_out = np.zeros_like(same_person)
    if query_cameras is not None:
        left_out = same_person & (np.asarray(query_cameras)[:, None] == np.asarray(gallery_cameras))
    right = same_person & ~left_out
    answerable = np.flatnonzero(right.any(axis=1))
    if not len(answerable):
        raise InputError("No query has a right answer in the gallery, so there is nothing to rank.")

    first_ranks, precisions = [], []
    for start in range(0, len(answerable), _QUERIES_AT_ONCE):
        rows = answerable[start : start + _QUERIES_AT_ONCE]
        order = np.argsort(distances[rows], axis=1, kind="stable")
        hits = np.take_along_axis(right[rows], order, axis=1)
        ranks = np.cumsum(~np.take_along_axis(left_out[rows], order, axis=1), axis=1)
        first_ranks.append(ranks[np.arange(len(rows)), hits.argmax(axis=1)])
        precision = np.divide(np.cumsum(hits, axis=1), ranks, out=np.zeros(hits.shape), where=hits)
        precisions.append(precision.sum(axis=1) / hits.sum(axis=1))
    counts = np.bincount(np.concatenate(first_ranks) - 1, minlength=distances.shape[1])
    mean_ap = float(np.concatenate(precisions).mean())
    return Ranking(np.cumsum(counts) / len(answerable), mean_ap, len(answerable))
