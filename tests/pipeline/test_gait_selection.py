from pathlib import Path

import numpy as np
import pytest

from pipeline.datasets.gait_layouts import WalkFiles
from pipeline.evaluation.gait_selection import CANDIDATES, cross_validate, person_folds, unseen_half
from pipeline.evaluation.gait_trials import DescribedWalk, GaitTrial
from pipeline.evaluation.report import Split
from stages.errors import InputError
from stages.gait import Gait

PEOPLE = list("abcdef")
KNOWS_FIRST_FOUR, KNOWS_LAST_TWO = CANDIDATES[:2]


def entry(person, is_probe):
    """Each method tells its own people apart, and takes any other probe for the next person."""
    gaits = {}
    for method, known in ((KNOWS_FIRST_FOUR, "abcd"), (KNOWS_LAST_TWO, "ef")):
        index = PEOPLE.index(person) + (is_probe and person not in known)
        gaits[method] = Gait(np.eye(6)[index % 6], np.zeros((64, 44)), 0, 1, 1)
    return DescribedWalk(WalkFiles(person, "1", "00", Path(), 25), gaits)


CONDITIONS = {"made up": [GaitTrial([entry(p, True) for p in PEOPLE], [entry(p, False) for p in PEOPLE])]}


def test_the_tested_people_never_sway_the_choice_and_meet_the_whole_gallery():
    folds = [Split(list("abcd"), list("ef")), Split(list("ef"), list("abcd"))]
    (row,) = cross_validate(CONDITIONS, [KNOWS_FIRST_FOUR, KNOWS_LAST_TWO], folds)
    assert row.details["chosen"] == [KNOWS_FIRST_FOUR.name, KNOWS_LAST_TWO.name]
    assert row.rank(1) == 0
    assert [(trial.queries, len(trial.cmc)) for trial in row.trials] == [(2, 6), (4, 6)]


def test_the_unseen_half_is_every_second_person():
    (row,) = unseen_half(CONDITIONS, KNOWS_LAST_TWO, PEOPLE)
    assert row.rank(1) == pytest.approx(100 / 3)


def test_folds_test_everyone_once():
    folds = person_folds(PEOPLE, seed=3)
    assert sorted(person for fold in folds for person in fold.test_people) == PEOPLE
    assert all(sorted([*fold.train_people, *fold.test_people]) == PEOPLE for fold in folds)
    with pytest.raises(InputError, match="at least 5 people"):
        person_folds(PEOPLE[:4], seed=3)
