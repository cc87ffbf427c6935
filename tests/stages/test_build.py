"""Stature, walks across views, and people who come back in other clothes."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.gallery import codec
from stages.gait import Gait
from stages.matching.search import search
from stages.matching.stature import Statures, stature_odds
from stages.matching.tracklet import GaitFeature, Tracklet
from stages.matching.walks import UsualWalk
from stages.vectors import unit
from tests.support.sightings import person_vector, play, sighting

DAY = 86400


def path(start, stature, seed, lean=0.0):
    """A walk to or from a raised camera, whose horizon is at row -40."""
    rng, times = np.random.default_rng(seed), np.linspace(start, start + 6, 20)
    x, y = np.linspace(
        *rng.permutation(np.c_[rng.uniform(40, 280, 2), rng.uniform((90, 160), (120, 190))]), 20
    ).T
    height = stature * 0.4 * (y + 40 + lean * x) * rng.normal(1, 0.01, 20)
    return np.column_stack([times, x - height / 6, y - height, x + height / 6, y])


def walker(key, person, camera, start, look=None, view=0, stature=None):
    gait = Gait(
        person_vector(500 + person), np.zeros((64, 44), np.uint8), view, 1.0, 2, person_vector(700 + person)
    )
    own = path(start, stature or 0.9 + 0.025 * person, [*key.encode()])
    return sighting(key, person if look is None else look, camera, start, 6, gait=gait, path=own)


def crowd():
    return [walker(f"p{person}", person, "west", 10 * person) for person in range(8)]


def evidence(last, earlier="p1"):
    matcher, _ = play(*crowd(), last)
    return matcher.announcer.compare(matcher.pool.get(last.id), [matcher.pool.get(earlier)])[0]


@pytest.mark.parametrize("lean", [0.0, 0.1])
def test_statures_are_found_wherever_people_walk_even_beside_a_stray_track(lean):
    heights = np.random.default_rng(0).uniform(0.88, 1.12, 12)
    paths = [path(0, height, seed, lean) for seed, height in enumerate(heights)]
    hidden_feet = paths[0] - np.outer(np.arange(20) % 2, [0, 0, 0, 0, 12])
    tracklets = [Tracklet.of(sighting("a", 0, "west", 0, path=each), 0) for each in (*paths, hidden_feet)]
    found = np.array([Statures(tracklets).measure(each)[0] for each in tracklets[:-1]])
    assert np.std(found - np.log(heights)) < 0.012


def test_a_new_camera_and_a_track_without_feet_give_no_stature():
    tracklets = [Tracklet.of(each, 0) for each in crowd()]
    cut_off = replace(tracklets[0], path=np.c_[tracklets[0].path[:, :4], np.full(20, 200)])
    assert Statures(tracklets).measure(tracklets[0])[1] > 0
    assert Statures(tracklets[:4]).measure(tracklets[0]) == Statures(tracklets).measure(cut_off) == (0, 0)


def test_the_odds_of_statures_average_to_one_among_strangers():
    differences = np.random.default_rng(0).normal(0, np.sqrt(2 * 0.045**2 + 0.02**2), 200_000)
    assert np.exp(stature_odds(differences, np.array(0.02**2))).mean() == pytest.approx(1, abs=0.01)


def test_another_stature_speaks_against_a_match_but_never_rules_it_out():
    same, taller = (evidence(walker("b", 1, "west", 99, stature=each)) for each in (None, 1.2))
    assert same.log_odds["stature"] > 0.3 and -2 < taller.log_odds["stature"] < -1


def test_signatures_are_compared_between_any_views():
    same, other = (evidence(walker("b", person, "east", 99, look=1, view=90)) for person in (1, 9))
    assert same.gait > 0.9 and abs(other.gait) < 0.4


@pytest.mark.parametrize(("start", "first"), [(DAY, "p3"), (600, "p5")])
def test_gait_overrules_clothes_in_a_search_only_on_another_day(start, first):
    """The walk and the stature are one person's, and the clothes a little like another's."""
    matcher, _ = play(*crowd())
    look = 0.55 * person_vector(5) + person_vector(77)
    probe = matcher.hold(walker("b", 3, "west", start, look=look / np.linalg.norm(look)))
    assert search(matcher, probe)[0].sightings[0].id == first


def test_on_another_day_the_same_clothes_still_match_and_a_stranger_stays_apart():
    matcher, _ = play(
        *crowd(), walker("back", 3, "west", DAY), walker("new", 11, "west", DAY + 50, stature=0.95)
    )
    assert matcher.pool.identity_of("back") == matcher.pool.identity_of("p3") and matcher.pool.people == 9


def test_what_a_view_gives_every_walk_is_removed():
    def seen(person, view):
        return GaitFeature(unit(person_vector(person) + 2 * person_vector(900 + view)), view, 1.0)

    usual = UsualWalk([seen(person, view) for person in range(20) for view in (0, 70)])
    assert seen(1, 0).vector @ seen(1, 70).vector < seen(1, 0).vector @ seen(2, 0).vector
    assert usual.cosine(seen(1, 0), seen(1, 70)) > 0.7 and abs(usual.cosine(seen(1, 0), seen(2, 0))) < 0.35


def test_a_signature_is_stored():
    own = walker("a", 1, "west", 0)
    tracklet = Tracklet.of(own, 0)
    read = codec.read_tracklet(codec.tracklet_facts(tracklet), *codec.tracklet_arrays(tracklet).values())
    for gait in (read.walk, codec.with_crops(read, codec.pack_crops(own)).gait):
        assert (gait.signature == own.gait.signature).all()
