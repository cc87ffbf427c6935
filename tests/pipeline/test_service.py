import csv
import io
import json
import subprocess
import threading
import time
import zipfile
from contextlib import closing

import av
import numpy as np
import pytest

from pipeline.gallery.audit import read_audit
from pipeline.gallery.reading import logged_events
from pipeline.gallery.removal import expire
from pipeline.service.enrolling import enrol
from pipeline.service.event_views import events_page
from pipeline.service.export import export_case
from pipeline.service.gallery_service import GalleryService
from pipeline.service.searching import Query, run_search
from pipeline.service.sighting_filters import Filters
from pipeline.service.upkeep import Upkeep
from stages.errors import InputError
from stages.files import encode_jpeg
from stages.gait import Gait
from stages.probes import SeveralPeople
from tests.support.painted import BLUE, RED, Walker, film, photo
from tests.support.runs import (
    ROOT,
    command,
    edit,
    events,
    name_of,
    opened,
    people,
    replay,
    shown_events,
    stored,
)
from tests.support.sightings import person_vector, sighting

RED_WALKER = Walker(RED, BLUE, x=100)


def red_identity(service):
    return next(logged_events(service.store)).event["identity"]


def found(service, *files, sighting=None, picks=(), **filters):
    query = Query([("file", content) for content in files], sighting, Filters(**filters), picks=picks)
    answer = run_search(service, "test", query)
    return {
        each["identity"]: {s["camera"] for s in each["sightings"]}
        for each in answer["results"]
        if each["confident"]
    }


def test_search_by_photo_clip_and_sighting_with_filters(service, tmp_path):
    red, clip = red_identity(service), film(tmp_path / "clip.mp4", [RED_WALKER], 2).read_bytes()
    for content in (photo(RED_WALKER), photo(RED_WALKER, turned=True), clip):
        assert found(service, content) == {red: {"west", "east"}}
    assert found(service, photo(RED_WALKER), cameras=["east"]) == {red: {"east"}}
    assert found(service, photo(RED_WALKER), until="1970-01-01T00:00:03Z") == {red: {"west"}}
    assert found(service, sighting=next(logged_events(service.store)).event["to"]["sighting"]) == {
        red: {"west"}
    }
    assert found(service, photo(Walker(BLUE, RED, x=100))) == {}
    assert [entry["action"] for entry in read_audit(service.store, "", 99)] == ["search"] * 7


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (photo(), "Nobody was found"),
        (encode_jpeg(np.full((128, 64, 3), 90, np.uint8)), "blank"),
        (b"words" * 99, "neither a photo nor a clip"),
        (b"", "neither a photo nor a clip"),
        (b"ffconcat version 1.0\nfile clip.mp4\n", "neither a photo nor a clip"),
        (photo(RED_WALKER)[:900], "Cannot read the image"),
    ],
    ids=["empty", "blank", "text", "nothing", "playlist", "cut off"],
)
def test_an_unusable_probe_says_why(service, tmp_path, monkeypatch, content, reason):
    film(tmp_path / "clip.mp4", [RED_WALKER], 2)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=reason):
        found(service, content)


def test_the_user_picks_among_several_people_however_large_one_is(service, tmp_path):
    walkers = Walker(BLUE, RED, height=140, speed=10, x=30), RED_WALKER
    seen = {red_identity(service): {"west", "east"}}
    for content in (photo(*walkers), film(tmp_path / "two.mp4", walkers, 2).read_bytes()):
        with pytest.raises(SeveralPeople) as refusal:
            found(service, content)
        assert [choice.box[0] < 50 for choice in refusal.value.choices] == [True, False]
        assert found(service, content, picks=[1]) == {}
        assert found(service, photo(RED_WALKER), content, picks=[2]) == seen
        for picks in ([0], [3], [2, 2]):
            with pytest.raises(InputError, match=r"no number|only for each"):
                found(service, content, picks=picks)


def test_search_covers_undecided_tracks(tmp_path):
    with opened(tmp_path / "g") as gallery, closing(GalleryService(tmp_path / "g")) as service:
        gallery.add(sighting("known", 1, "west", 0))
        gallery.add(sighting("glimpse", 2, "east", 10, shots=1, final=False, noise=0.2))
        results = run_search(service, "test", Query(sighting="known"))["results"]
        assert [(each["identity"], each["confident"]) for each in results] == [(None, False)]


def test_a_rejection_splits_for_good_and_takes_later_sightings_along(gallery_address):
    twin = person_vector(1) + 0.5 * person_vector(2)
    with opened(gallery_address) as gallery:
        gallery.add(sighting("a", 1, "west", 0, noise=0.2))
        (alert,) = gallery.add(sighting("b", twin, "east", 10, noise=0.2, final=False))
        gallery.add(sighting("c", twin, "north", 20, noise=0.2))
        assert people(gallery) == {1: ["a", "b", "c"]}
        assert edit(gallery, "judge", event=alert["id"], same=False) == {
            "identity": 2,
            "to": 2,
            "decision": 1,
            "moved": 2,
            "words": "Rejected an alert, which moved 2 sightings to person 2.",
        }
    with opened(gallery_address) as gallery:
        assert gallery.add(sighting("b", 1, "east", 10, revision=2)) == []
        assert people(gallery) == {1: ["a"], 2: ["b", "c"]}
        judged, _, correction, *_ = shown_events(gallery)
        assert (correction["corrects"], judged["verdict"], judged["person"]) == (alert["id"], "rejected", 2)
        edit(gallery, "judge", event=alert["id"], same=True)
        assert people(gallery) == {1: ["a", "b", "c"]}


def test_merging_splitting_and_naming_lose_nothing(tmp_path):
    with opened(tmp_path / "g") as gallery:
        for number, key in enumerate("abc"):
            gallery.add(sighting(key, number, "west", 10 * number))
        edit(gallery, "name", identity=2, name="B", reason="", seconds=99)
        edit(gallery, "name", identity=3, name="C", reason="", seconds=99)
        edit(gallery, "merge", identity=1, absorbed=2)
        for action, arguments in (
            ("merge", {"identity": 1, "absorbed": 3}),
            ("merge", {"identity": 1, "absorbed": 1}),
            ("merge", {"identity": 1, "absorbed": 7}),
            ("split", {"identity": 1, "sightings": ["a", "b"]}),
            ("split", {"identity": 1, "sightings": ["c"]}),
        ):
            with pytest.raises(InputError):
                edit(gallery, action, **arguments)
        edit(gallery, "split", identity=1, sightings=["a"])
    with opened(tmp_path / "g") as gallery:
        assert people(gallery) == {1: ["b"], 3: ["c"], 4: ["a"]}
        assert gallery.add(sighting("d", 1, "east", 99))[0]["name"] == "B"


def test_an_edit_goes_through_the_running_writer(gallery_address):
    with opened(gallery_address) as gallery, closing(GalleryService(gallery_address)) as service:
        gallery.add(sighting("a", 1, "west", 0))
        asking = threading.Thread(target=service.name, args=("someone", 1, " A  B ", "", "1h"))
        asking.start()
        while asking.is_alive():
            Upkeep(gallery).serve_requests()
        assert name_of(gallery, 1) == "A B"
        (entry,) = read_audit(service.store, "", 9)
    assert (entry["who"], entry["action"], entry["details"]) == (
        "someone",
        "name",
        {"identity": 1, "to": 1, "decision": 1, "moved": 0},
    )


def test_an_enrolled_person_raises_watchlist_events_until_they_expire(
    service, tmp_path, cameras, monkeypatch
):
    answer = enrol(service, "test", Query([("a.jpg", photo(RED_WALKER))]), "Red", "a test", "2h")
    identity = answer["identity"]
    assert answer["resembles"] == red_identity(service)
    replay(tmp_path, {"door": cameras["west"]}, "later", tmp_path / "out")
    (event,) = events(tmp_path / "later", "watchlist")
    assert (event["identity"], event["name"], event["to"]["camera"]) == (identity, "Red", "door")
    assert all(each["from"]["camera"] for each in events(tmp_path / "later", "handoff"))

    now = time.time()
    with opened(tmp_path / "out", "paint", retention=3600) as gallery:
        for hours, left in ((1.5, [event["from"]["sighting"]]), (2.5, [])):
            monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
            expire(gallery)
            assert (list(stored(gallery)), name_of(gallery, identity)) == (left, "Red" if left else None)


def test_erasure_leaves_no_bytes_in_either_stores_files(gallery_address, tmp_path):
    def revisions(key, person, camera, start):
        walk = Gait(person_vector(person + 50), np.zeros((64, 44), np.uint8), 0, 1, 2)
        return [sighting(key, person, camera, start, revision=n, final=n == 3, gait=walk) for n in (1, 2, 3)]

    def on_disk(sightings):
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        parts = [
            p
            for s in sightings
            for p in (*(v.tobytes() for v in (*s.vectors, s.gait.vector)), s.pictures[0][-300:])
        ]
        return sum(
            part[start : start + 24] in stored for part in parts for start in range(0, len(part) - 24, 96)
        )

    gone, kept = revisions("a", 1, "west", 0) + revisions("b", 1, "east", 10), revisions("c", 2, "east", 20)
    with opened(gallery_address) as gallery, closing(GalleryService(gallery_address)) as service:
        for each in gone + kept:
            gallery.add(each)
        gallery.store.release_lease()
        service.name("test", 1, "Findable Name", "", "1d")
        if isinstance(gallery_address, str):
            with service.store.client() as redis:
                redis.save()
        assert on_disk(gone)
        answer = service.erase("test", 1)
        assert on_disk(gone) == 0 and on_disk(kept[-1:])
        assert not any(b"Findable" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        assert (answer["sightings"], answer["events"]) == (2, 1) and "case exports" in answer["not_reached"]
        assert found(service, sighting="c") == {} and not list(logged_events(service.store))


def test_erasure_reaches_the_output_folder_and_the_replay_is_not_silently_redone(service, tmp_path, cameras):
    service.erase("test", red_identity(service))
    assert events(tmp_path / "out") == [] and not list(tmp_path.glob("out/alerts/*"))
    assert replay(tmp_path, cameras) and events(tmp_path / "out") == [] and len(people(service)) == 2


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=1+1"])
def test_an_export_has_clips_and_keeps_names_as_text(service, name):
    red, file = red_identity(service), io.BytesIO()
    service.name("test", red, name, name, "1d")
    export_case(service, "<b>", [red], file, notes=name)
    archive = zipfile.ZipFile(file)
    rows = list(csv.DictReader(io.StringIO(archive.read("sightings.csv").decode("utf-8-sig"))))
    assert [(row["camera"], row["name"]) for row in rows] == [
        (c, name.replace("=", "'=")) for c in ("west", "east")
    ]
    report = archive.read("report.html").decode()
    assert "<script" not in report and "<b>" not in report and report.count("data:image/jpeg") == 2
    with av.open(io.BytesIO(archive.read(rows[1]["clip"]))) as clip:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in clip.decode(video=0)]
    shows_red = [(abs(frame[30:] - RED).max(axis=2) < 30).sum() > 300 for frame in frames]
    assert all(shows_red[2:]) and len(frames) == pytest.approx(40, abs=2)


def test_events_are_paged_and_filtered(tmp_path):
    with opened(tmp_path / "g") as gallery:
        for number in range(7):
            gallery.add(sighting(f"a{number}", number, "west", 20 * number))
            gallery.add(sighting(f"b{number}", number, "east" if number % 2 else "north", 20 * number + 10))

        def numbers(**options):
            page = events_page(gallery.store, 3, **options)
            return [event["number"] for event in page["events"]], page["next"]

        assert [numbers(), numbers(before=5), numbers(before=2)] == [
            ([7, 6, 5], 5),
            ([4, 3, 2], 2),
            ([1], None),
        ]
        assert [numbers(after=0), numbers(after=6), numbers(after=7)] == [([1, 2, 3], 3), ([7], 7), ([], 7)]
        assert [numbers(camera="east")[0], numbers(identity=3)[0], numbers(types=["merge"])[0]] == [
            [6, 4, 2],
            [3],
            [],
        ]
        assert [numbers(since=50, until=100, before=5), numbers(since=50, camera="east", after=0)] == [
            ([4, 3], None),
            ([4, 6], 7),
        ]


def test_the_command_line_has_the_same_powers(service, tmp_path):
    def reid(*words, gallery=tmp_path / "out", status=0):
        done = subprocess.run(
            command("reid", *words, "--gallery", gallery), cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    red, stranger = red_identity(service), tmp_path / "stranger.jpg"
    stranger.write_bytes(photo(Walker(BLUE, RED, x=100)))
    assert reid("search", stranger).startswith("No confident match")
    assert "person 4" in reid("enroll", stranger, "--name", "[b]Blue", "--reason", "a test")
    assert reid("search", stranger).startswith("person 4 ([b]Blue)")
    stranger.write_bytes(photo(RED_WALKER, Walker(BLUE, RED, x=200)))
    assert "--pick 2: the box [" in reid("search", stranger, status=2)
    assert reid("search", stranger, "--pick", 1).startswith(f"person {red}:")
    alert = events(tmp_path / "out")[0]["id"]
    assert "decision 2" in reid("identities", "reject", alert)
    assert "add --overrule" in reid("identities", "merge", red, 5, status=2)
    assert "Undid decision 2, which moved 1 sighting back." in reid("identities", "undo", 2)
    assert [json.loads(line)["state"] for line in reid("identities", "decisions").splitlines()] == [
        "standing",
        "undone",
    ]
    reid("identities", "export", red, "--out", tmp_path / "case.zip")
    reid("identities", "backup", tmp_path / "backup")
    assert "Erased 2 sightings" in reid("erase", red)
    reid("identities", "restore", tmp_path / "backup", gallery=tmp_path / "restored")
    assert json.loads(reid("identities", "--json", gallery=tmp_path / "restored"))["total"] == 4
    actions = [entry["action"] for entry in read_audit(service.store, "", 9)]
    assert actions == ["erase", "backup", "export", "undo", "judge", "search", "search", "enroll", "search"]


def test_a_search_lists_both_of_two_who_look_the_same(tmp_path):
    with opened(tmp_path / "g") as gallery, closing(GalleryService(tmp_path / "g")) as service:
        for key, start, alongside in (("a", 0, []), ("b", 0, ["a"]), ("c", 900, [])):
            gallery.add(sighting(key, 1, "west", start, noise=0.05, alongside=alongside))
        assert found(service, sighting="c") == {1: {"west"}, 2: {"west"}}
