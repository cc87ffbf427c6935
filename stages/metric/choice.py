"""Choosing between XQDA and k-XQDA."""

import numpy as np
from numpy.typing import ArrayLike

from stages.errors import InputError
from stages.metric.embedding import Metric
from stages.metric.pairs import training_pairs
from stages.metric.products import squared_distances
from stages.metric.xqda import fit_kxqda, fit_xqda
from stages.ranking import rank_gallery

KERNEL_FROM_PEOPLE = 486
_FITTERS = {"xqda": fit_xqda, "kxqda": fit_kxqda}
_FOLDS = 3


def fit_metric(
    features: np.ndarray,
    people: ArrayLike,
    cameras: ArrayLike,
    kind: str = "auto",
    kernel_from: int = KERNEL_FROM_PEOPLE,
) -> Metric:
    """Learns a metric from labelled vectors.

    `kind` is xqda, kxqda, auto (see `choose_by_size`) or held-out (see `choose_on_held_out`).
    """
    if kind == "auto":
        kind = choose_by_size(people, kernel_from)
    elif kind == "held-out":
        kind = choose_on_held_out(features, people, cameras)
    if kind not in _FITTERS:
        raise InputError(f"There is no metric '{kind}'. Use xqda, kxqda, auto or held-out.")
    return _FITTERS[kind](features, people, cameras)


def choose_by_size(people: ArrayLike, kernel_from: int = KERNEL_FROM_PEOPLE) -> str:
    """The rule of Hou, Hu, Liu and Shi: k-XQDA from a number of training identities, XQDA below it."""
    return "kxqda" if len(np.unique(people)) >= kernel_from else "xqda"


def choose_on_held_out(features: np.ndarray, people: ArrayLike, cameras: ArrayLike, seed: int = 0) -> str:
    """The metric with the higher mAP when each third of the identities is held out in turn."""
    pairs = training_pairs(features, people, cameras)
    person_of_visit = pairs.people[np.unique(pairs.visits, return_index=True)[1]]
    travellers = np.flatnonzero(np.bincount(person_of_visit) > 1)
    if len(travellers) < 2 * _FOLDS:
        raise InputError(
            f"Choosing on held-out identities needs {2 * _FOLDS} that are seen by two cameras, "
            f"but the data has {len(travellers)}."
        )
    scores = dict.fromkeys(_FITTERS, 0.0)
    for fold in np.array_split(np.random.default_rng(seed).permutation(travellers), _FOLDS):
        held = np.isin(pairs.people, fold)
        who, where = pairs.people[held], pairs.cameras[held]
        for kind, fit in _FITTERS.items():
            vectors = fit(features[~held], pairs.people[~held], pairs.cameras[~held])(features[held])
            scores[kind] += rank_gallery(squared_distances(vectors, vectors), who, who, where, where).mean_ap
    return max(scores, key=scores.__getitem__)
