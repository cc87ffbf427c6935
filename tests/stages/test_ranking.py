import numpy as np
import pytest

from stages.errors import InputError
from stages.ranking import rank_gallery


def plain_scores(distances, query_people, gallery_people, query_cameras, gallery_cameras):
    curves, average_precisions = [], []
    for row, person, camera in zip(distances, query_people, query_cameras, strict=True):
        order = sorted(range(len(row)), key=lambda entry: row[entry])
        kept = [
            entry for entry in order if (gallery_people[entry], gallery_cameras[entry]) != (person, camera)
        ]
        ranks = [rank for rank, entry in enumerate(kept, start=1) if gallery_people[entry] == person]
        if ranks:
            curves.append([ranks[0] <= k for k in range(1, len(row) + 1)])
            average_precisions.append(np.mean([found / rank for found, rank in enumerate(ranks, start=1)]))
    return np.mean(curves, axis=0), np.mean(average_precisions), len(curves)


@pytest.mark.parametrize("use_cameras", [True, False])
@pytest.mark.parametrize("distinct_distances", [4, 10**9])
def test_scores_equal_the_plain_definitions(use_cameras, distinct_distances):
    random = np.random.default_rng(0)
    distances = random.integers(distinct_distances, size=(400, 60)).astype(float)
    people = random.integers(22, size=400), random.integers(20, size=60)
    cameras = random.integers(3, size=400), random.integers(3, size=60)

    ranking = rank_gallery(distances, *people, *(cameras if use_cameras else ()))

    cmc, mean_ap, queries = plain_scores(
        distances, *people, *(cameras if use_cameras else ([0] * 400, [1] * 60))
    )
    np.testing.assert_allclose(ranking.cmc, cmc)
    assert ranking.mean_ap == pytest.approx(mean_ap)
    assert 256 < ranking.queries == queries < 400


def test_a_worked_example():
    ranking = rank_gallery(np.array([[0.0, 1, 2, 3, 4]]), ["a"], list("ababa"), [0], [0, 0, 1, 1, 1])
    assert (ranking.rank(1), ranking.rank(2), ranking.rank(99)) == (0, 1, 1)
    assert ranking.mean_ap == pytest.approx((1 / 2 + 2 / 4) / 2)


def test_a_gallery_without_right_answers_is_refused():
    with pytest.raises(InputError, match="No query has a right answer"):
        rank_gallery(np.zeros((1, 2)), ["a"], ["a", "b"], [0], [0, 1])
