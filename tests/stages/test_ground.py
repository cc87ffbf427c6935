"""Two cameras see people cross one floor, or two floors."""

import cv2
import numpy as np
import pytest

from stages.matching.ground import agreements
from stages.matching.tracklet import Tracklet
from stages.vectors import unit
from tests.support.sightings import person_vector, play, sighting, straight_path

OPPOSITE = np.array([[-0.9, 0.1, 300], [0.05, -0.7, 240], [0, 0.0004, 1]])
SIDEWAYS = np.array([[0.1, 1.6, -60], [0.35, 0, 75], [0, 0, 1]])


def crossing(person, start, view, look=None, same_floor=True):
    rng = np.random.default_rng([person, start])
    ends, elsewhere = (np.c_[rng.permutation([30, 290]), rng.uniform(70, 190, 2)] for _ in range(2))
    west = straight_path(start, 5, *ends)
    feet = np.linspace(*(ends if same_floor else elsewhere), len(west))
    x, y = cv2.perspectiveTransform(feet[None], view)[0].T + rng.normal(0, 1.5, feet.T.shape)
    east = np.column_stack([west[:, 0], x - 10, y - 60, x + 10, y])
    return (
        sighting(f"w{person}", person, "west", start, 5, path=west),
        sighting(f"e{person}", person if look is None else look, "east", start, 5, path=east),
    )


def walks(people, view, **options):
    return [each for person in people for each in crossing(person, 10 * person, view, **options)]


def ground(matcher, person):
    first, second = (matcher.pool.get(f"{camera}{person}") for camera in "we")
    return matcher.announcer.compare(first, [second])[0].log_odds["ground"]


def test_a_shared_floor_is_learned_and_links_someone_whose_looks_would_not():
    unlike = unit(0.05 * person_vector(20) + person_vector(21))
    for known, linked in ((range(2), False), (range(12), True)):
        matcher, _ = play(*walks(known, OPPOSITE), *crossing(20, 200, OPPOSITE, look=unlike))
        assert matcher.site.overlap("west", "east") == linked
        assert (matcher.pool.identity_of("w20") == matcher.pool.identity_of("e20")) == linked


def test_standing_in_different_places_speaks_against_a_match():
    matcher, _ = play(*walks(range(12), OPPOSITE), *walks([20], OPPOSITE, same_floor=False))
    assert ground(matcher, 20) < 0 < ground(matcher, 11)


def test_a_moved_camera_learns_again_and_keeps_its_earlier_matches():
    matcher, _ = play(*walks(range(12), OPPOSITE), *walks(range(12, 26), SIDEWAYS))
    list(matcher.review())
    assert ground(matcher, 25) > 3
    assert all(matcher.pool.identity_of(f"w{n}") == matcher.pool.identity_of(f"e{n}") for n in range(26))


@pytest.mark.parametrize("first", [0, 100, 200])
def test_look_alikes_who_walk_elsewhere_at_the_same_time_teach_no_floor(first):
    matcher, _ = play()
    for each in walks(range(first, first + 40), OPPOSITE, same_floor=False):
        matcher.observe(each)
        assert not matcher.site.floors


def test_agreements_in_one_batch_equal_the_plain_formula():
    matcher, _ = play(*walks(range(12), OPPOSITE))
    floor, rng = matcher.site.floors["west", "east"], np.random.default_rng(0)
    pairs, expected = [], []
    for person in range(20):
        west, _ = crossing(person, 100, OPPOSITE)
        _, east = crossing(
            person + int(rng.integers(2)), 100 + int(rng.integers(-1, 2) * rng.integers(7)), OPPOSITE
        )
        pairs.append((Tracklet.of(west, 0), Tracklet.of(east, 1)))
        start, span = max(west.start, east.start), min(west.end, east.end) - max(west.start, east.start)
        count, near = (1 + int(span / 0.25)) * (span > 0), 0.0
        for time in start + (np.arange(count) + 0.5) * span / max(count, 1):
            boxes = np.array(
                [[np.interp(time, own.path[:, 0], side) for side in own.path.T[1:]] for own in (west, east)]
            )
            feet = np.c_[boxes[:, ::2].mean(axis=1), boxes[:, 3]]
            errors = [
                np.linalg.norm(cv2.perspectiveTransform(feet[None], there)[0, side] - feet[1 - side])
                for side, there in enumerate(floor.there_and_back)
            ]
            distance = min(np.sqrt(np.prod(errors)) / 60, 0.5)
            near += (feet[:, 1].max() < 197) * np.exp(-((distance / 0.2) ** 2)) * span / count
        expected.append(near)
    assert max(expected) > 3 and agreements(pairs, [floor] * 20)[:, 0] == pytest.approx(expected, abs=1e-6)
