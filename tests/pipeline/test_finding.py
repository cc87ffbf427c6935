"""Filters, journeys, the watchlist and the run's status, without a browser."""

import json
import random
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from pipeline.gallery import codec, tables, vectors
from pipeline.gallery.decisions import Conflict
from pipeline.service import journeys, searching, views
from pipeline.service.event_views import events_page
from pipeline.service.gallery_service import GalleryService
from pipeline.service.searching import Query, run_search, whole_search
from pipeline.service.sighting_filters import Filters
from pipeline.service.status import site_status
from stages.errors import InputError
from stages.files import encode_jpeg
from tests.support.receivers import cross
from tests.support.runs import ROOT, command, edit, opened, pass_time, people, shown_events, stored
from tests.support.sightings import sighting, straight_path


def test_paging_by_filters_lists_what_a_plain_scan_would(gallery_address, painted_clothes, monkeypatch):
    monkeypatch.setattr(searching, "_MOST_LISTED", 7)
    rng, normal = random.Random(0), np.random.default_rng(0)
    colourful = encode_jpeg(np.full((40, 16, 3), (200, 30, 30), np.uint8))
    with (
        opened(gallery_address, model="paint") as gallery,
        closing(GalleryService(gallery_address)) as service,
    ):
        for number in range(60):
            track = sighting(f"s{number}", number, rng.choice(["west", "east"]), 60 * rng.randrange(20), 90)
            gallery.add(
                replace(
                    track, vectors=normal.standard_normal((5, 128), np.float32), pictures=(colourful,) * 5
                )
            )
        for _ in range(20):
            camera, upper, minute = (
                rng.choice([None, "west"]),
                rng.choice([None, "red", "blue"]),
                rng.randrange(20),
            )
            filters = Filters([camera] if camera else (), since=f"1970-01-01T00:{minute:02d}Z", upper=upper)
            results = whole_search(service, "test", Query(filters=filters, limit=100))["results"]
            assert {each["sighting"] for found in results for each in found["sightings"]} == {
                key
                for key, row in stored(gallery).items()
                if camera in (None, row["camera"])
                and upper in (None, row["clothes"][0])
                and row["end"] >= 60 * minute
            }
        assert len({row["clothes"][0] for row in stored(gallery).values()}) > 3


@pytest.mark.parametrize(
    ("filters", "reason"),
    [
        (Filters(zones=["west/x"]), "no zone"),
        (Filters(upper="teal"), "black, white"),
        (Filters(bag=False), "default"),
    ],
)
def test_a_filter_that_cannot_work_says_why(service, filters, reason):
    with pytest.raises(InputError, match=reason):
        run_search(service, "test", Query(filters=filters))


def test_a_filter_changes_no_probability(tmp_path):
    with opened(tmp_path / "g") as gallery, closing(GalleryService(tmp_path / "g")) as service:
        for number in range(130):
            gallery.add(sighting(f"s{number}", number, "west" if number % 4 else "east", 100 * number))
        gallery.add(sighting("again", 1, "east", 20_000))

        def chances(**filters):
            answer = run_search(
                service, "test", Query(sighting="again", filters=Filters(**filters), limit=100)
            )
            found = answer["results"] + answer["outside_filters"]
            return {each["identity"]: (each["probability"], each["confident"]) for each in found}

        everyone = chances()
        for narrow in (chances(cameras=["east"]), chances(cameras=["west"], until="1970-01-01T00:30Z")):
            assert narrow[2] == everyone[2] and narrow[2][1]
            assert all(everyone.get(identity, own) == own for identity, own in narrow.items())


def test_a_later_search_finds_what_has_been_stored_or_has_ended_since(gallery_address, monkeypatch):
    monkeypatch.setitem(vectors.EXACT_UP_TO, "sightings", 10)
    with opened(gallery_address) as gallery, closing(GalleryService(gallery_address)) as service:
        for first in (0, 70, 140):
            for number in range(first, first + 70):
                gallery.add(sighting(f"s{number}", number, "west", 100 * number))
            if first < 140:
                gallery.add(sighting("slow", 1000, "east", 7000, revision=first + 1, final=first > 0))
            kept, fresh = service.codes.latest(service.store), vectors.load_codes(service.store, "sightings")
            assert all(map(np.array_equal, kept, fresh)) and (70 in kept[0]) == (first > 0)


def test_events_page_back_in_time_past_an_erased_cursor(gallery_address):
    with opened(gallery_address) as gallery:
        for person, start in enumerate((500, 100, 200, 300, 400)):
            cross(gallery, person, start)
        first = events_page(gallery.store, 3, until=1000)
        edit(gallery, "erase", identity=4, sightings=())
        rest = events_page(gallery.store, 3, first["next"], until=1000)
    assert [event["identity"] for event in first["events"] + rest["events"]] == [1, 5, 4, 3, 2]


def test_companions_are_those_who_were_near_and_a_route_has_its_stops(tmp_path):
    def walk(key, person, camera, start, seconds, y=150, **facts):
        path = straight_path(start, seconds, (20, y), (20 + 10 * seconds, y))
        return sighting(key, person, camera, start, seconds, path=path, **facts)

    with opened(tmp_path / "g") as gallery:
        for track in (
            walk("a", 1, "west", 0, 20),
            walk("friend", 2, "west", 0, 20, y=160, alongside=["a"]),
            walk("passer", 3, "west", 0, 4, y=140, alongside=["a", "friend"]),
            walk("far-off", 4, "west", 0, 20, y=70, alongside=["a", "friend", "passer"]),
            walk("a2", 1, "east", 30, 5),
            walk("a3", 1, "east", 40, 5),
        ):
            gallery.add(track)
        journey = journeys.journey(gallery.store, 1)
    assert [(each["identity"], each["seconds_together"]) for each in journey["companions"]] == [
        (2, 20.5),
        (3, 4.5),
    ]
    assert [(each["camera"], each["travel_seconds"], each["end"][17:19]) for each in journey["route"]] == [
        ("west", None, "20"),
        ("east", 10, "45"),
    ]


def test_one_merge_takes_several_and_one_undo_parts_them(gallery_address):
    with opened(gallery_address) as gallery:
        for person in range(3):
            gallery.add(sighting(f"s{person}", person, "west", 100 * person))
        gallery.add(sighting("glimpse", 7, "east", 400, 0.1, shots=1, final=False))
        before = people(gallery)
        assert before[None] == ["glimpse"]
        edit(gallery, "merge", identity=2, absorbed=3)
        done = edit(gallery, "merge", identity=1, absorbed=[2], tracks=["glimpse"])
        assert (done["moved"], len(people(gallery))) == (3, 1)
        assert views.person_page(gallery.store, 3, 0, 9)["identity"] == 1
        for decision in (2, 1):
            edit(gallery, "undo", decision=decision)
        assert people(gallery) == before and views.person_page(gallery.store, 3, 0, 9)["identity"] == 3


def test_a_hand_off_is_restored_however_its_two_are_joined_again(service):
    (alert,) = shown_events(service)
    service.edit("ada", "judge", event=alert["id"], same=False)
    with pytest.raises(Conflict, match="by ada"):
        service.edit("ben", "judge", event=alert["id"], same=True)
    service.undo("ada", service.edit("ada", "judge", event=alert["id"], same=True)["decision"])
    told = shown_events(service, types=["correction", "restored"])
    assert [each["type"] for each in told] == ["correction", "restored", "correction"]


def test_someone_watched_from_their_page_raises_alerts_until_they_are_taken_off(tmp_path):
    with opened(tmp_path / "g") as gallery:

        def visit(start):
            return [
                each
                for each in gallery.add(sighting(f"s{start}", 1, "west", start))
                if each["type"] == "watchlist"
            ]

        visit(0)
        edit(gallery, "name", identity=1, name="Red", reason="a test", seconds=None, watched=True)
        (alert,) = visit(1000)
        assert views.watchlist_page(gallery.store, 0, 9)["identities"][0]["last_alert"] == alert["to"]
        edit(gallery, "undo", decision=edit(gallery, "judge", event=alert["id"], same=False)["decision"])
        told = shown_events(gallery, types=["correction", "restored"])
        assert [each.get("corrects") or each["type"] for each in told] == [alert["id"], "restored"]
        edit(gallery, "unwatch", identity=1)
        assert visit(2000) == []


def test_a_run_that_was_killed_does_not_stay_green(tmp_path, monkeypatch):
    with opened(tmp_path / "g") as gallery:
        assert site_status(gallery.store, {})["run"] is None
        alive = {tables.RUN: "running", (tables.STATUS, "west"): "online"}
        gallery.store.post(
            {key: codec.as_json({"at": time.time(), "state": own}) for key, own in alive.items()}
        )
        for expected in (["running", "online", "stopped"], ["stopped"] * 3):
            status = site_status(gallery.store, {})
            assert [status["run"], *(each["state"] for each in status["cameras"].values())] == expected
            pass_time(monkeypatch, 15)


@pytest.mark.parametrize("gallery_address", ["embedded"], indirect=True)
def test_the_commands_find_follow_and_watch_in_the_sites_zone(site, gallery_address, tmp_path):
    def reid(*words):
        done = subprocess.run(
            command("reid", *words, "--gallery", gallery_address), cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr + done.stdout

    red = shown_events(site, types=["handoff"])[0]["identity"]
    listed = reid("search", "--zone", "west/far-end", "--until", "2026-03-01T08:00:04")
    assert listed.startswith(f"Times are in the zone Asia/Tokyo.\nperson {red}\n  2026-03-01 08:00:00.0 to")
    assert listed.count("person") == 1 and "Route: west -> east" in reid("identities", "show", red)
    assert (
        json.loads(reid("identities", "events", "--verdict", "unjudged", "--since", "2026-03-01T08:00"))[
            "identity"
        ]
        == red
    )
    reid("identities", "watch", red, "--name", "Red", "--reason", "a test")
    assert "(Red): a test; until" in reid("identities", "watchlist")
    assert "off the watchlist. This is decision 2." in reid("identities", "unwatch", red)
    reid("identities", "film", red, "--out", tmp_path / "film.mp4")
    assert (tmp_path / "film.mp4").read_bytes()[4:8] == b"ftyp"
