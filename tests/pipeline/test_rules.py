"""What each kind of rule makes of generated tracks."""

import cv2
import numpy as np
import pytest

from pipeline.messages import Message
from stages.errors import InputError
from stages.rules.places import depths
from tests.support.ruled import NOON, alerts_of, profile_with, ruled, told, track, watch
from tests.support.runs import edit, identity_of, shown_events

GATE = {"gate": {"enters": "dock/gate"}}
ROUTE = {"way": {"route": ["dock", "office/door"], "within": "1m"}}
THROUGH = 100, 300


@pytest.fixture
def file(tmp_path):
    return tmp_path / "gallery"


def test_depths_equal_opencvs():
    rng = np.random.default_rng(0)
    for corners in rng.uniform(0, 100, (30, 6, 2)).astype(np.float32):
        points = rng.uniform(-20, 120, (50, 2))
        plain = [cv2.pointPolygonTest(corners, point, True) for point in points.tolist()]
        assert depths(points, corners.astype(float)) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize(
    ("xs", "entries"),
    [
        (THROUGH, [0.7]),
        ((100, 150, 100), []),
        ((120, 163, 155, 163, 150, 165, 156, 200), [1.9]),
        ((200, 100, 100, 200), [0, 5.2]),
    ],
    ids=["through", "near", "on the edge", "twice"],
)
def test_a_zone_is_entered_by_the_feet_anywhere_along_the_path(file, xs, entries):
    with ruled(file, GATE) as gallery:
        assert alerts_of(gallery, track("a", 1, "dock", 0, xs)) == [("gate", each) for each in entries]


def test_a_visit_raises_one_alert_over_revisions_fragments_and_a_restart(gallery_address):
    with ruled(gallery_address, GATE) as gallery:
        assert len(alerts_of(gallery, track("a", 1, "dock", 0, (100, 200), final=False))) == 1
    with ruled(gallery_address, GATE) as gallery:
        longer, fragment = (
            track("a", 1, "dock", 0, (100, 200, 210), revision=2),
            track("b", 1, "dock", 6, (210, 220)),
        )
        assert alerts_of(gallery, longer, fragment, track("c", 1, "dock", 60, THROUGH)) == [("gate", 60.7)]


def test_dwell_goes_on_across_cameras_gaps_and_a_restart_but_not_an_absence(gallery_address):
    rules = {"long": {"dwells": "site", "for": "1m"}}
    with ruled(gallery_address, rules) as gallery:
        assert not alerts_of(gallery, track("a", 1, "dock", 0, step=25), track("x", 2, "dock", 30, step=25))
    with ruled(gallery_address, rules) as gallery:
        assert alerts_of(gallery, track("b", 1, "hall", 35, step=40)) == [("long", 60)]
        (alert,) = shown_events(gallery, rule="long")
        assert (alert["seconds"], alert["from"]["camera"], alert["to"]["camera"]) == (60, "dock", "hall")
        staying = [track(f"c{n}", 1, "office", 80 + 30 * n, step=25) for n in range(20)]
        assert not alerts_of(gallery, *staying, track("y", 2, "dock", 700, step=50))


def test_someone_who_stands_still_is_reported_on_time_without_a_revision(file):
    with ruled(file, {"long": {"dwells": "dock/gate", "for": "30s"}}) as gallery:
        gallery.add(track("a", 1, "dock", 0, (170, 200), final=False))
        assert not told(watch(gallery, "dock", 2, 29.5, "a"))
        # As a matcher does that takes over.
        gallery.settle()
        assert told(watch(gallery, "dock", 30, 30.5, "a")) == [("long", 30)]
        assert not told(watch(gallery, "dock", 31, 90, "a"))


def test_what_never_moves_raises_nothing(file):
    with ruled(
        file, GATE | {"long": {"dwells": "dock", "for": "5s"}, "any": {"occupancy": "dock", "above": 0}}
    ) as gallery:
        gallery.add(track("dummy", 1, "dock", 0, (200, 200), still=True, final=False))
        assert not told(watch(gallery, "dock", 2, 20, "dummy")) and not shown_events(gallery)


@pytest.mark.parametrize(
    ("steps", "arrivals"),
    [
        ([("dock", 0), ("hall", 10), ("office", 20)], [20.7]),
        ([("office", 0), ("dock", 10)], []),
        ([("dock", 0), ("office", 70)], []),
        ([("dock", 0), ("office", 10), ("office", 30), ("dock", 40), ("office", 50)], [10.7, 50.7]),
    ],
    ids=["by the hall", "the other way", "too slow", "once for each journey"],
)
def test_a_route_is_its_places_in_order_and_in_time(file, steps, arrivals):
    with ruled(file, ROUTE) as gallery:
        tracks = [track(f"{camera}{start}", 1, camera, start, THROUGH) for camera, start in steps]
        assert alerts_of(gallery, *tracks, track("other", 2, "office", 75, THROUGH)) == [
            ("way", each) for each in arrivals
        ]


def test_an_alert_is_corrected_with_its_identity_and_again_by_an_undo(gallery_address):
    with ruled(gallery_address, ROUTE | {"door": {"enters": "office/door"}}) as gallery:
        alerts_of(gallery, track("a", 1, "dock", 0), track("b", 1, "office", 10, THROUGH))
        route, door = shown_events(gallery, types=["rule"])
        answer = edit(gallery, "judge", event=route["id"], same=False)
        fixes = {
            each["corrects"]: each for each in shown_events(gallery, types=["correction"]) if "rule" in each
        }
        assert (fixes[route["id"]]["stands"], fixes[door["id"]]["stands"]) == (False, True)
        assert fixes[door["id"]]["identity"] == identity_of(gallery, "b") != door["identity"]
        assert [each["withdrawn"] for each in shown_events(gallery, types=["rule"])] == [True, False]
        edit(gallery, "undo", decision=answer["decision"])
        assert [each["withdrawn"] for each in shown_events(gallery, types=["rule"])] == [False, False]
        assert len({each["id"] for each in shown_events(gallery)}) == len(shown_events(gallery))
        edit(gallery, "erase", identity=identity_of(gallery, "a"), sightings=[])
        assert not shown_events(gallery)


def test_an_entry_is_withdrawn_if_its_person_was_there_already(file):
    with ruled(file, GATE) as gallery:
        assert (
            len(
                alerts_of(
                    gallery, track("a", 1, "dock", 0, (100, 200, 200)), track("b", 2, "dock", 6, (200, 210))
                )
            )
            == 2
        )
        edit(gallery, "merge", identity=1, absorbed=2)
        assert [each["withdrawn"] for each in shown_events(gallery, types=["rule"])] == [False, True]


def test_hours_names_and_cooldown(file):
    rules = {
        "night": {"enters": "dock/gate", "hours": "22:00-06:00"},
        "day": {"enters": "dock/gate", "hours": "13:00-14:00", "cooldown": "5m"},
        "named": {"enters": "dock/gate", "names": "ÉMILE"},
        "late": {"dwells": "hall", "for": "1m", "hours": "13:30-15:00"},
    }
    with ruled(file, rules, timezone="Europe/Berlin") as gallery:
        assert alerts_of(gallery, track("a", 1, "dock", 0, THROUGH)) == [("day", 0.7)]
        edit(gallery, "name", identity=1, name="Émile", reason="", seconds=None)
        assert alerts_of(gallery, track("b", 1, "dock", 100, THROUGH)) == [("named", 100.7)]
        assert alerts_of(gallery, track("c", 2, "dock", 200, THROUGH)) == [("day", 200.7)]
        assert len(alerts_of(gallery, track("d", 1, "dock", 400, THROUGH))) == 2
        assert alerts_of(gallery, track("e", 2, "hall", 1600, step=300)) == [("late", 1860)]


def test_occupancy_counts_someone_on_two_cameras_once_and_alerts_once_for_a_crowd(gallery_address):
    rules, links = (
        {"crowd": {"occupancy": "site", "above": 2}},
        [{"between": ["dock", "hall"], "overlap": True}],
    )

    def enter(gallery, camera, start, *people):
        keys = [f"{camera}{person}" for person in people]
        for key, person in zip(keys, people, strict=True):
            gallery.add(track(key, person, camera, start, final=False, alongside=set(keys) - {key}))

    def both(gallery, first, last, dock, hall):
        views = (("dock", dock), ("hall", hall))
        beats = [
            Message(name, NOON + each / 2, in_view=keys)
            for each in range(2 * first, 2 * last)
            for name, keys in views
        ]
        return [event for each in beats for event in gallery.take(each) if event["type"] == "rule"]

    three = ["dock1", "dock2"], ["hall2", "hall3"]
    with ruled(gallery_address, rules, links=links) as gallery:
        enter(gallery, "dock", 0, 1, 2)
        enter(gallery, "hall", 0, 1, 2)
        assert not both(gallery, 2, 6, ["dock1", "dock2"], ["hall1", "hall2"])
        gallery.add(track("hall3", 3, "hall", 4, final=False, alongside=["hall1", "hall2"]))
        assert [(each["count"], each["identity"]) for each in both(gallery, 6, 9, *three)] == [(3, 3)]
    with ruled(gallery_address, rules, links=links) as gallery:
        gallery.settle()
        assert (
            not both(gallery, 9, 12, *three)
            + both(gallery, 12, 16, [], ["hall2"])
            + both(gallery, 16, 20, *three)
        )
        assert not both(gallery, 20, 40, [], ["hall2"]) and len(both(gallery, 40, 43, *three)) == 1


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({"enters": "dock/gat"}, "Did you mean 'dock/gate'"),
        ({"enters": "gate"}, "Did you mean 'dock/gate'"),
        ({"route": ["dock", "hall/door"]}, "zones of the camera hall"),
        ({"dwell": "site", "for": "1m"}, "Did you mean 'dwells'"),
        ({"dwells": "site"}, "for: 10m"),
        ({"dwells": "site", "for": 10}, "with its unit"),
        ({"occupancy": "hall"}, "above: 12"),
        ({"enters": "hall", "within": "1m"}, "within does not go with enters"),
        ({"enters": "hall", "dwells": "hall"}, "exactly one"),
        ({"route": ["dock"]}, "2 to 16 places"),
    ],
)
def test_a_wrong_rule_is_explained(rule, advice):
    with pytest.raises(InputError, match=rf"rules\.mine.*{advice}"):
        profile_with({"mine": rule})


def test_a_receiver_must_name_a_rule_that_exists():
    with pytest.raises(InputError, match="Did you mean 'gate'"):
        profile_with(GATE, alerts=[{"url": "mqtt://broker", "rules": "gates"}])
