from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from stages.gait import Gait
from stages.matching.index import VectorIndex
from stages.matching.matcher import Matcher
from stages.matching.routes import Routes
from stages.matching.scoring import Scorer
from stages.vectors import unit
from tests.support.sightings import person_vector, sighting


def link(first, second, least=0, most=np.inf, overlap=False):
    return SimpleNamespace(between=(first, second), min_seconds=least, max_seconds=most, overlap=overlap)


def play(*sightings, links=()):
    """The matcher, and each hand-off as the ids of its two sightings."""
    matcher, handoffs = Matcher(Scorer(0.3, 0.5), Routes(links)), []
    for each in sightings:
        handoffs += [(handoff.source.id, handoff.arrival.id) for handoff in matcher.observe(each).handoffs]
    return matcher, handoffs


def test_an_arrival_is_announced_once_and_while_still_in_view():
    revisions = [sighting("b", 1, "east", 10, n / 2, shots=n, revision=n, final=False) for n in range(1, 6)]
    matcher, handoffs = play(sighting("a", 1, "west", 0), revisions[0])
    assert matcher.identity_of("b") is None and not handoffs
    assert sum(len(matcher.observe(revision).handoffs) for revision in revisions[1:]) == 1
    assert matcher.observe(revisions[2]) is None


def test_a_return_to_the_same_camera_keeps_the_identity_without_an_alert():
    matcher, handoffs = play(sighting("a", 1, "west", 0), sighting("b", 1, "west", 60))
    assert matcher.people == 1 and not handoffs


def test_overlapping_views_give_one_alert_though_a_track_breaks():
    _, handoffs = play(
        sighting("a", 1, "west", 0, 20), sighting("b", 1, "east", 3), sighting("c", 1, "east", 8)
    )
    assert handoffs == [("a", "b")]


def test_twins_seen_together_are_two_people_and_a_third_sighting_is_not_guessed():
    twins = sighting("a", 1, "west", 0, noise=0.1), sighting("b", 1, "west", 0, noise=0.1, alongside=["a"])
    matcher, handoffs = play(*twins, sighting("c", 1, "east", 10))
    assert matcher.people == 3 and not handoffs


def test_of_two_who_arrive_together_the_better_match_wins():
    alike = unit(person_vector(0) + 0.7 * person_vector(20))
    matcher, _ = play(*crowd(), sighting("alike", alike, "east", 100, final=False))
    assert matcher.identity_of("alike") == 1
    outcome = matcher.observe(sighting("true", 0, "east", 100, final=False, alongside=["alike"]))
    assert (matcher.identity_of("true"), matcher.identity_of("alike")) == (1, 9)
    assert [entry.id for entry in outcome.withdrawn] == ["alike"]


@pytest.mark.parametrize(
    ("camera", "start", "alerts"), [("b", 8, 0), ("b", 14, 1), ("c", 20, 0), ("c", 24, 1), ("d", 1, 1)]
)
def test_nobody_is_quicker_than_the_links_allow(camera, start, alerts):
    links = link("a", "b", 10), link("b", "c", 10)
    assert len(play(sighting("x", 1, "a", 0), sighting("y", 1, camera, start), links=links)[1]) == alerts


def walk(walker, view=0):
    return Gait(person_vector(500 + walker), np.zeros((64, 44), np.uint8), view, 1.0, 2)


def crowd():
    return [sighting(f"p{person}", person, "west", 10 * person, gait=walk(person)) for person in range(8)]


def test_gait_adds_evidence_only_in_a_comparable_view():
    def evidence(gait):
        matcher, _ = play(*crowd(), sighting("b", 1, "east", 99, gait=gait, noise=2))
        return matcher.scorer.compare(matcher.entries["b"], [matcher.entries["p1"]])

    same, other, frontal = evidence(walk(1)), evidence(walk(9)), evidence(walk(1, view=90))
    assert same.score > frontal.score > other.score
    assert frontal.gait is None and frontal.score == frontal.appearance
    assert 2 - 2 * same.score == pytest.approx((2 - 2 * same.appearance + 0.25 * (2 - 2 * same.gait)) / 1.25)


@pytest.mark.parametrize(("walker", "start", "led"), [(1, 86400, True), (1, 600, False), (9, 86400, False)])
def test_the_same_walk_in_other_clothes_is_a_lead_on_another_day(walker, start, led):
    matcher, _ = play(*crowd())
    outcome = matcher.observe(sighting("b", 77, "east", start, gait=walk(walker)))
    assert (outcome.lead and outcome.lead.source.id) == ("p1" if led else None)
    assert not outcome.handoffs and matcher.people == 9


@pytest.mark.parametrize(("lean", "merged"), [(0.6, (9, 10)), (1.0, None)])
def test_two_numbers_are_merged_by_a_sighting_that_is_clearly_one_and_like_the_other(lean, merged):
    front, back = (unit(person_vector(20) + 1.1 * person_vector(side)) for side in (21, 22))
    matcher, _ = play(*crowd(), sighting("front", front, "west", 100), sighting("back", back, "west", 110))
    assert matcher.people == 10
    outcome = matcher.observe(sighting("turning", unit(front + lean * back), "west", 120))
    assert outcome.merged == merged and (matcher.identity_of("back") == 9) == bool(merged)


def doubtful(key, camera, start):
    """A sighting that is only somewhat like person 7's."""
    return sighting(key, unit(0.8 * person_vector(7) + person_vector(30)), camera, start, noise=0.1)


@pytest.mark.parametrize(("left", "start", "joined"), [(60, 84, True), (290, 84, False), (60, 99, False)])
def test_a_doubtful_track_joins_one_that_broke_off_just_there(left, start, joined):
    before = replace(sighting("before", 7, "west", 80), ends=((0, 0, 30, 80), (40, 0, 70, 80)))
    after = replace(doubtful("after", "west", start), ends=((left, 0, left + 30, 80),) * 2)
    matcher, _ = play(*crowd(), before, after)
    assert (matcher.identity_of("after") == matcher.identity_of("before")) == joined


def test_a_stranger_in_someones_identity_is_not_shown_as_where_they_came_from():
    matcher, _ = play(*crowd(), sighting("own", 7, "east", 80), sighting("stray", 30, "north", 90))
    matcher.roster.assign(matcher.entries["stray"], matcher.identity_of("own"))
    (handoff,) = matcher.observe(sighting("new", 7, "south", 100)).handoffs
    assert handoff.source.id == "own"


@pytest.mark.parametrize(("camera", "shown"), [("west", "p7"), ("east", "glimpse")])
def test_a_glimpse_is_shown_only_if_its_camera_has_nothing_better(camera, shown):
    glimpse = sighting("glimpse", 7, camera, 80, shots=1, noise=0.1)
    glimpse = replace(glimpse, shots=(replace(glimpse.shots[0], quality=0.4),))
    assert play(*crowd(), glimpse, sighting("new", 7, "south", 100))[1][-1] == (shown, "new")


def test_time_and_place_move_the_score():
    def score(start, *links):
        matcher, _ = play(*crowd(), sighting("b", 7, "east", start), links=links)
        return matcher._candidates(matcher.entries["b"])[0].deviations

    assert (
        score(71, link("west", "east", overlap=True))
        > score(71)
        == score(99)
        > score(99, link("west", "east", 0, 9))
    )


@pytest.mark.parametrize("uniform", [0.0, 1.5])
def test_a_stream_of_people_is_matched_well_even_in_uniforms(uniform):
    """People come in threes. With a uniform, strangers look far more alike than the model's threshold."""
    rng, matcher = np.random.default_rng(0), Matcher(Scorer(0.3, 0.5))
    truth, last_camera, arrivals, right, wrong = {}, {}, 0, 0, 0
    for visit in range(120):
        camera, people = f"camera{rng.integers(4)}", rng.choice(150, 3, replace=False).tolist()
        for person in people:
            key, others = f"{visit}-{person}", [f"{visit}-{other}" for other in people if other != person]
            look = unit(
                person_vector(person) + uniform * person_vector(999) + 0.5 * person_vector(1000 + len(truth))
            )
            truth[key] = person
            arrivals += last_camera.get(person, camera) != camera
            last_camera[person] = camera
            for handoff in matcher.observe(
                sighting(key, look, camera, 10 * visit, alongside=others)
            ).handoffs:
                right += truth[handoff.source.id] == truth[handoff.arrival.id]
                wrong += truth[handoff.source.id] != truth[handoff.arrival.id]
    assert matcher.scorer.strangers_look_alike == bool(uniform)
    assert right / (right + wrong) >= 0.95 and right / arrivals >= 0.85


@pytest.mark.parametrize("exact_up_to", [5000, 500])
def test_the_index_agrees_with_plain_search_and_forgets(exact_up_to):
    rng, index = np.random.default_rng(0), VectorIndex(exact_up_to)
    vectors = unit(rng.standard_normal((2000, 128)) + 1).astype(np.float32)
    assert index.nearest(vectors[0], 3) == []
    for label, vector in enumerate(vectors):
        index.put(label, vector)
    index.put(0, vectors[0])
    queries = unit(vectors[:100] + 0.06 * rng.standard_normal((100, 128))).astype(np.float32)
    assert [index.nearest(query, 3)[0] for query in queries] == (queries @ vectors.T).argmax(axis=1).tolist()
    index.remove([0, 5000])
    assert 0 not in index.nearest(vectors[0], 5)


@pytest.mark.parametrize(("gap", "timed", "change"), [(-1, True, 1), (2, True, -1), (2, False, 0)])
def test_hand_offs_show_whether_someone_can_be_on_two_cameras_at_once(gap, timed, change):
    def bonus(start):
        journeys = [sighting(f"e{n}", n, "east", 10 * n + 3 + gap, timed=timed) for n in range(6)]
        matcher, _ = play(*crowd(), *journeys, sighting("b", 7, "east", start, timed=timed))
        candidate = matcher._candidates(matcher.entries["b"])[0]
        return round(candidate.deviations - candidate.evidence.deviations, 6)

    assert np.sign(bonus(71)) == change and bonus(99) == 0


def test_a_look_alike_leaves_an_identity_once_their_own_is_known():
    alike = unit(person_vector(7) + person_vector(30))
    matcher, handoffs = play(*crowd(), sighting("first", alike, "east", 90, noise=0.1))
    assert handoffs == [("p7", "first")]
    matcher.observe(sighting("own", 7, "east", 100, noise=0.1))
    outcome = matcher.observe(sighting("second", alike, "east", 100, noise=0.1, alongside=["own"]))
    assert matcher.identity_of("first") == matcher.identity_of("second") != matcher.identity_of("p7")
    assert [entry.id for entry in outcome.withdrawn] == ["first"]


@pytest.mark.parametrize(("look", "at_once"), [(0, True), (0.8, False)])
def test_a_doubtful_match_waits_for_more_crops(look, at_once):
    vector = unit(person_vector(7) + look * person_vector(30))
    early, later = (sighting("b", vector, "east", 90, shots=n, revision=n, final=False) for n in (2, 4))
    matcher, handoffs = play(*crowd(), early)
    assert bool(handoffs) == at_once != bool(matcher.observe(later).handoffs)
