from dataclasses import replace

import numpy as np
import pytest

from stages.gait import Gait
from stages.matching.index import CodedVectors, VectorIndex, binary_codes
from stages.matching.model import CONFIDENT
from stages.vectors import unit
from tests.support.sightings import link, person_vector, play, sighting, straight_path


def test_an_arrival_is_announced_once_and_while_still_in_view():
    revisions = [sighting("b", 1, "east", 10, n / 2, shots=n, revision=n, final=False) for n in range(1, 6)]
    matcher, handoffs = play(sighting("a", 1, "west", 0), *revisions)
    assert handoffs == [("a", "b")]
    assert matcher.observe(revisions[2]) is None


def test_a_return_to_the_same_camera_keeps_the_identity_without_an_alert():
    matcher, handoffs = play(sighting("a", 1, "west", 0), sighting("b", 1, "west", 60))
    assert matcher.pool.people == 1 and not handoffs


def test_overlapping_views_give_one_alert_though_a_track_breaks():
    _, handoffs = play(
        sighting("a", 1, "west", 0, 20), sighting("b", 1, "east", 3), sighting("c", 1, "east", 8)
    )
    assert handoffs == [("a", "b")]


def test_twins_seen_together_are_two_people_and_a_third_sighting_raises_no_alert():
    twins = sighting("a", 1, "west", 0, noise=0.1), sighting("b", 1, "west", 0, noise=0.1, alongside=["a"])
    matcher, handoffs = play(*twins, sighting("c", 1, "east", 10))
    assert matcher.pool.identity_of("a") != matcher.pool.identity_of("b") and not handoffs


def test_of_two_who_arrive_together_the_better_match_wins():
    alike = unit(person_vector(0) + 0.7 * person_vector(20))
    matcher, _ = play(*crowd(), sighting("alike", alike, "east", 100, final=False))
    assert matcher.pool.identity_of("alike") == 1
    outcome = matcher.observe(sighting("true", 0, "east", 100, final=False, alongside=["alike"]))
    assert (matcher.pool.identity_of("true"), matcher.pool.identity_of("alike")) == (1, 9)
    assert [tracklet.id for tracklet in outcome.withdrawn] == ["alike"]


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


def compare(matcher, first, second):
    return matcher.announcer.compare(matcher.pool.get(first), [matcher.pool.get(second)])[0]


def test_gait_adds_evidence_either_way():
    def evidence(gait):
        matcher, _ = play(*crowd(), sighting("b", 1, "east", 99, gait=gait, noise=2))
        return compare(matcher, "b", "p1")

    same, other, unseen = evidence(walk(1)), evidence(walk(9)), evidence(None)
    assert same.score > unseen.score > other.score
    assert unseen.gait is None and unseen.score == unseen.appearance
    assert 2 - 2 * same.score == pytest.approx((2 - 2 * same.appearance + 0.25 * (2 - 2 * same.gait)) / 1.25)


@pytest.mark.parametrize(("walker", "start", "led"), [(1, 86400, True), (1, 600, False), (9, 86400, False)])
def test_the_same_walk_in_other_clothes_is_a_lead_on_another_day(walker, start, led):
    matcher, _ = play(*crowd())
    outcome = matcher.observe(sighting("b", 77, "east", start, gait=walk(walker)))
    assert (outcome.lead and outcome.lead.source.id) == ("p1" if led else None)
    assert not outcome.handoffs and matcher.pool.people == 9


def test_a_stranger_in_someones_identity_is_not_shown_as_where_they_came_from():
    matcher, _ = play(*crowd(), sighting("own", 7, "east", 80), sighting("stray", 30, "north", 90))
    matcher.pool.assign(matcher.pool.get("stray"), matcher.pool.identity_of("own"))
    (handoff,) = matcher.observe(sighting("new", 7, "south", 100)).handoffs
    assert handoff.source.id == "own"


@pytest.mark.parametrize(("camera", "shown"), [("west", "p7"), ("east", "glimpse")])
def test_a_glimpse_is_shown_only_if_its_camera_has_nothing_better(camera, shown):
    glimpse = sighting("glimpse", 7, camera, 80, shots=1, noise=0.1)
    glimpse = replace(glimpse, shots=(replace(glimpse.shots[0], quality=0.4),))
    assert play(*crowd(), glimpse, sighting("new", 7, "south", 100))[1][-1] == (shown, "new")


@pytest.mark.parametrize("uniform", [0.0, 1.5])
def test_a_stream_of_people_is_matched_well_even_in_uniforms(uniform):
    """People come in threes. With a uniform, strangers look far more alike than the model's threshold."""
    rng, matcher = np.random.default_rng(0), play()[0]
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
    assert matcher.site.appearance.impostors_look_alike == bool(uniform)
    assert right / (right + wrong) >= 0.95 and right / arrivals >= 0.85


@pytest.mark.parametrize("coded", [0, 1500])
def test_the_index_agrees_with_plain_search_and_forgets(coded):
    rng = np.random.default_rng(0)
    vectors = unit(rng.standard_normal((2000, 128)) + 1).astype(np.float32)
    centre, fetch = vectors.mean(axis=0), lambda labels: {label: vectors[label] for label in labels}
    index = VectorIndex(CodedVectors(np.arange(coded), binary_codes(vectors[:coded], centre), centre, fetch))
    index.update(dict(enumerate(vectors[coded:], coded)))
    queries = unit(vectors[::20] + 0.06 * rng.standard_normal((100, 128))).astype(np.float32)
    assert [index.nearest(query, 3)[0] for query in queries] == (queries @ vectors.T).argmax(axis=1).tolist()
    assert index.nearest(vectors[7], 2, among={3, 7, 1900})[0] == 7 and index.nearest(
        vectors[7], 2, [1900]
    ) == [1900]
    index.update({0: None, 5000: None})
    assert 0 not in index.nearest(vectors[0], 5)


def test_a_look_alike_leaves_an_identity_once_their_own_is_known():
    alike = unit(person_vector(7) + 0.75 * person_vector(30))
    matcher, handoffs = play(*crowd(), sighting("first", alike, "east", 90, noise=0.1))
    assert handoffs == [("p7", "first")]
    matcher.observe(sighting("own", 7, "east", 100, noise=0.1))
    outcome = matcher.observe(sighting("second", alike, "east", 100, noise=0.1, alongside=["own"]))
    assert (
        matcher.pool.identity_of("first")
        == matcher.pool.identity_of("second")
        != matcher.pool.identity_of("p7")
    )
    assert [tracklet.id for tracklet in outcome.withdrawn] == ["first"]


def test_a_poor_likeness_counts_more_against_a_match_the_more_crops_show_it():
    vector = unit(0.1 * person_vector(7) + person_vector(30))
    odds = [
        sum(
            compare(
                play(*crowd(), sighting("b", vector, "east", 90, shots=n))[0], "b", "p7"
            ).log_odds.values()
        )
        for n in (1, 6)
    ]
    assert odds[1] < odds[0] < 0


def test_the_parts_of_the_evidence_add_up_to_the_probability_that_raised_the_alert():
    matcher, _ = play(*crowd())
    arrival = sighting("b", unit(person_vector(7) + 0.8 * person_vector(30)), "east", 80, gait=walk(7))
    (handoff,) = matcher.observe(arrival).handoffs
    probability, parts = handoff.evidence.probability, handoff.evidence.log_odds
    assert CONFIDENT <= probability == pytest.approx(1 / (1 + np.exp(-sum(parts.values()))))
    assert parts["gait"] > 0 and parts["appearance"] > 0


def test_two_numbers_are_merged_by_a_sighting_that_is_like_both():
    front, back = (unit(person_vector(20) + 1.6 * person_vector(side)) for side in (21, 22))
    matcher, _ = play(*crowd(), sighting("front", front, "west", 100), sighting("back", back, "west", 110))
    assert matcher.pool.people == 10
    outcome = matcher.observe(sighting("turning", unit(front + back), "west", 120))
    assert [merge[:2] for merge in outcome.merged] == [(9, 10)] and matcher.pool.identity_of("back") == 9


def test_a_track_that_takes_up_anothers_course_is_likelier_to_be_that_person():
    def continuity(left, start):
        before = sighting("a", 7, "west", 80, path=straight_path(80, 3, (20, 150), (80, 150)))
        after = sighting("b", 7, "west", start, path=straight_path(start, 3, (left, 150), (left + 60, 150)))
        return compare(play(before, after)[0], "b", "a").log_odds["continuity"]

    assert continuity(100, 84) > 1 and continuity(250, 84) < 0.01 and continuity(100, 99) == 0


def test_the_time_that_a_journey_takes_is_learned():
    def prior(usual, taken):
        journeys = [
            sighting(f"{camera}{n}", n, camera, 7 * n + delay)
            for n in range(40)
            for camera, delay in (("west", 0), ("east", 3 + usual))
        ]
        last = sighting("a", 50, "west", 400), sighting("b", 50, "east", 403 + taken)
        matcher, _ = play(*sorted(journeys, key=lambda each: each.start), *last)
        return compare(matcher, "b", "a").log_odds["prior"]

    assert prior(usual=40, taken=40) > prior(usual=3, taken=40) + 0.5
    assert prior(usual=3, taken=3) > prior(usual=40, taken=3) + 0.5


def test_a_journey_beyond_a_links_longest_is_less_likely():
    def prior(*links):
        return compare(play(*crowd(), sighting("b", 7, "east", 90), links=links)[0], "b", "p7").log_odds[
            "prior"
        ]

    assert prior(link("west", "east", 0, 9)) + 1 < prior(link("west", "east", 0, 99))


def test_someone_who_stays_in_two_views_is_announced_once_however_the_tracks_break():
    pieces = [sighting(f"{n}", 1, ("west", "east")[n % 2], 4 * n, seconds=6) for n in range(10)]
    assert play(*pieces)[1] == [("0", "1")]


def test_a_figure_that_never_moves_has_an_identity_but_raises_no_alert():
    figures = (sighting(camera, 1, camera, 10 * n, still=True) for n, camera in enumerate(("west", "east")))
    matcher, handoffs = play(*figures, sighting("shopper", 1, "door", 20))
    assert matcher.pool.identity_of("west") and not handoffs


def test_people_once_seen_together_stay_apart_however_long_ago():
    twins = person_vector(1), unit(person_vector(1) + 0.4 * person_vector(2))
    together = sighting("a", twins[0], "west", 100), sighting("b", twins[1], "west", 100, alongside=["a"])
    later = (sighting(f"s{n}", twins[n % 2], "west", 110 + 10 * n) for n in range(120))
    matcher, _ = play(*crowd()[3:], *together, *later)
    assert matcher.pool.identity_of("a") != matcher.pool.identity_of("b")
    list(matcher.review())
    assert matcher.pool.identity_of("a") != matcher.pool.identity_of("b")


def test_the_last_pass_corrects_an_old_mistake_and_says_what_moved():
    visits = [sighting(f"s{n}", n % 8, "west", 100 + 10 * n) for n in range(200)]
    matcher, _ = play(*crowd(), *visits)
    matcher.pool.assign(matcher.pool.get("s0"), 2)
    moved = [
        (tracklet.id, left, tracklet.identity)
        for outcome in matcher.review()
        for tracklet, left in outcome.moved
    ]
    assert moved == [("s0", 2, 1)] and matcher.pool.people == 8


def test_a_huge_gallery_makes_old_matches_harder_but_not_fresh_ones():
    def prior(people, seconds_later):
        passing = sighting("passing", 2, "north", seconds_later - 4)
        matcher, _ = play(sighting("a", 1, "west", 0), passing, sighting("b", 1, "east", seconds_later))
        matcher.pool.people = people
        return matcher.announcer.compare(matcher.pool.get("b"), [matcher.pool.get("a")])[0].log_odds["prior"]

    assert prior(1_000_000, 10) == pytest.approx(prior(2000, 10), abs=0.01)
    assert prior(1_000_000, 5 * 86400) < prior(2000, 5 * 86400) - 5
