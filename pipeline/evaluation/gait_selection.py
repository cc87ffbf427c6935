"""Chooses a gait descriptor's settings on some people and scores the choice on the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from pipeline.evaluation.gait_trials import GaitTrial, gait_feature, score
from pipeline.evaluation.report import Row, Split
from stages.errors import InputError
from stages.gait import DEFAULT_METHOD, GaitMethod
from stages.gait.method import Cells
from stages.ranking import Ranking

FOLDS = 5
CANDIDATES = [
    *(
        replace(
            DEFAULT_METHOD, name=f"{'×'.join(map(str, cells))}, {weight}", cells=cells, mid_body_weight=weight
        )
        for cells, weight in product(
            (Cells(16, 5, 9), Cells(16, 7, 6), Cells(11, 11, 6)), (0.4, 0.6, 0.8, 1.0)
        )
    ),
    replace(DEFAULT_METHOD, name="AEI only", images=("aei",)),
]

TrialsByCondition = Mapping[str, Sequence[GaitTrial]]


def person_folds(people: Collection[str], seed: int) -> list[Split]:
    if len(people) < FOLDS:
        raise InputError(f"Cross-validation needs at least {FOLDS} people, but there are {len(people)}.")
    folds = np.array_split(np.random.default_rng(seed).permutation(sorted(people)), FOLDS)
    return [Split(sorted(set(people) - set(fold)), sorted(fold.tolist()), seed) for fold in folds]


def choose(
    conditions: TrialsByCondition, candidates: Sequence[GaitMethod], people: Collection[str]
) -> GaitMethod:
    """The best mean rank-1 over the conditions, then mAP, with nobody else as a probe or in the gallery."""

    def merit(method: GaitMethod) -> tuple[float, float]:
        feature = gait_feature(method)
        rows = [score("", _among(trials, people, people), feature) for trials in conditions.values()]
        return round(sum(row.rank(1) for row in rows), 6), sum(row.mean_ap for row in rows)

    return max(candidates, key=merit)


def cross_validate(
    conditions: TrialsByCondition, candidates: Sequence[GaitMethod], folds: Sequence[Split]
) -> list[Row]:
    """Each fold's probes meet the whole gallery, under the method chosen without them."""
    chosen = [choose(conditions, candidates, fold.train_people) for fold in folds]
    rankings: dict[str, list[Ranking]] = {name: [] for name in conditions}
    for (fold, method), (name, trials) in product(zip(folds, chosen, strict=True), conditions.items()):
        rankings[name] += [trial.rank(gait_feature(method)) for trial in _among(trials, fold.test_people)]
    details = {"chosen": [method.name for method in chosen]}
    return [Row(name, rankings[name], "Settings chosen on other people", details) for name in conditions]


def unseen_half(conditions: TrialsByCondition, method: GaitMethod, people: Collection[str]) -> list[Row]:
    """The default's form was designed on the 1st, 3rd, 5th … person by name. This scores the rest."""
    unseen, group = sorted(people)[1::2], f"{method.name}, people not used in its design"
    return [
        score(name, _among(trials, unseen), gait_feature(method), group)
        for name, trials in conditions.items()
    ]


def _among(
    trials: Sequence[GaitTrial], probes: Collection[str], gallery: Collection[str] = ()
) -> list[GaitTrial]:
    """The trials with only these people's probes. The gallery stays whole unless its people are given."""
    narrowed = (
        GaitTrial(
            [entry for entry in trial.probes if entry.person in probes],
            [entry for entry in trial.gallery if not gallery or entry.person in gallery],
        )
        for trial in trials
    )
    return [trial for trial in narrowed if trial.answerable]
