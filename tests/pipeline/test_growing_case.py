"""An analyst adds tomorrow's exports, runs the same command, and moves the folder about."""

import io
import shutil
import zipfile
from contextlib import closing

import av
import numpy as np
import pytest

from pipeline.runtime import player
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay import run_replay
from pipeline.service.export import export_case
from pipeline.service.gallery_service import GalleryService
from stages.errors import InputError
from tests.support.painted import BLUE, GREEN, RED, YELLOW, Walker, film, painted_site, write_settings
from tests.support.runs import events, name_of, pass_time, people, replay, shown_events, summary

DATED = {
    name: {"source": name, "start_pattern": "%Y%m%d_%H%M%S", "timezone": "UTC"} for name in ("west", "east")
}
UNDATED = {name: name for name in DATED}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """On each day Red goes from west to east, and someone else is in east before that."""
    folder = tmp_path_factory.mktemp("days")
    for day, other in enumerate((GREEN, YELLOW), 1):
        film(folder / f"west{day}.mp4", [Walker(RED, BLUE, day / 2, 4)], 9)
        film(folder / f"east{day}.mp4", [Walker(other, other, 0, 3), Walker(RED, BLUE, 5, 8)], 9)
    return folder


def add_day(case, footage, day):
    for name in DATED:
        (case / name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(footage / f"{name}{day}.mp4", case / name / f"2026030{day}_080000.mp4")


def new_frames(out):
    return [camera["new_frames"] for camera in summary(out)["cameras"].values()]


def tracks(out):
    return np.loadtxt(out / "mot/east.txt", delimiter=",")


def clips_of(service, identity):
    export_case(service, "test", [identity], file := io.BytesIO())
    return sum(name.startswith("clips/") for name in zipfile.ZipFile(file).namelist())


@pytest.mark.parametrize("cameras", [DATED, UNDATED], ids=["dated", "undated"])
def test_the_same_command_plays_only_what_is_new_and_keeps_the_operators_work(tmp_path, footage, cameras):
    out = tmp_path / "out"
    add_day(tmp_path, footage, 1)
    replay(tmp_path, cameras)
    (alert,) = events(out)
    with closing(GalleryService(out)) as service:
        service.name("test", red := alert["identity"], "Red")
        service.edit("test", "judge", event=alert["id"], same=True)
        assert replay(tmp_path, cameras) and new_frames(out) == [0, 0] and events(out) == [alert]

        add_day(tmp_path, footage, 2)
        assert replay(tmp_path, cameras, video=True) and new_frames(out) == [90, 90]
        assert [(event["identity"], event.get("name")) for event in events(out)] == [
            (red, None),
            *[(red, "Red")] * 2,
        ]
        assert (len(people(service)), name_of(service, red), clips_of(service, red)) == (3, "Red", 4)
        assert shown_events(service)[0]["verdict"] == "confirmed"

    replay(tmp_path, cameras, "at-once")
    grown, at_once = ({(row[0], row[1]) for row in tracks(each)} for each in (out, tmp_path / "at-once"))
    assert len(grown ^ at_once) <= 2 < len(grown)
    assert [event["to"]["time"][:19] for event in events(out)] == [
        e["to"]["time"][:19] for e in events(tmp_path / "at-once")
    ]
    with av.open(out / "mosaic.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == pytest.approx(180, abs=2)


def test_a_new_folder_on_the_same_gallery_doubles_nothing(tmp_path, footage, gallery_address):
    add_day(tmp_path, footage, 1)
    replay(tmp_path, DATED, "first", gallery_address)
    add_day(tmp_path, footage, 2)
    (tmp_path / "east/20260301_080000.mp4").rename(tmp_path / "east/20260301_080000 checked.mp4")
    replay(tmp_path, DATED, "second", gallery_address)
    assert {event["time"][:10] for event in events(tmp_path / "second")} == {"2026-03-02"}
    with closing(GalleryService(gallery_address)) as service:
        assert sorted(map(len, people(service).values())) == [1, 1, 4]
        assert clips_of(service, events(tmp_path / "first")[0]["identity"]) == 4


def test_expired_footage_is_played_again_only_into_another_folder(tmp_path, footage, monkeypatch):
    add_day(tmp_path, footage, 1)
    options = {"gallery": tmp_path / "g", "settings": {"gallery": {"retention": "1h"}}}
    replay(tmp_path, DATED, **options)
    pass_time(monkeypatch, 3601)
    assert replay(tmp_path, DATED, **options) and new_frames(tmp_path / "out") == [0, 0]
    assert replay(tmp_path, DATED, "again", **options) and len(events(tmp_path / "again")) == 1


def test_earlier_exports_may_come_late_or_be_cleared_away(tmp_path, footage):
    add_day(tmp_path, footage, 2)
    replay(tmp_path, DATED)
    for file in tmp_path.glob("*st/*.mp4"):
        file.unlink()
    add_day(tmp_path, footage, 1)
    assert replay(tmp_path, DATED) and new_frames(tmp_path / "out") == [90, 90]
    assert {event["to"]["time"][:10] for event in events(tmp_path / "out", "handoff")} == {
        "2026-03-01",
        "2026-03-02",
    }
    assert len(set(tracks(tmp_path / "out")[:, 1])) == 3 and tracks(tmp_path / "out")[-1, 0] > 160


@pytest.mark.parametrize("change", ["replaced", "cropped", "elsewhere"])
def test_footage_that_is_not_the_folders_own_is_refused_with_the_reason(tmp_path, footage, change):
    add_day(tmp_path, footage, 1)
    replay(tmp_path, DATED)
    east, reason = {
        "replaced": ({}, "not the file that was played"),
        "cropped": ({"crop": [0, 0, 0.9, 1]}, "settings have changed"),
        "elsewhere": ({"source": "more/east"}, "earlier footage is not there"),
    }[change]
    add_day(tmp_path / "more", footage, 2)
    if change == "replaced":
        shutil.copyfile(footage / "east2.mp4", tmp_path / "east/20260301_080000.mp4")
    with pytest.raises(InputError, match=f"for east, .*{reason}"):
        replay(tmp_path, DATED | {"east": DATED["east"] | east})
    assert len(events(tmp_path / "out")) == 1


def test_a_stopped_run_is_finished_before_the_files_that_came_since(tmp_path, footage, monkeypatch):
    add_day(tmp_path, footage, 1)
    file, frames = write_settings(tmp_path, DATED), player.batch_frames
    plan = Plan(file, tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(
            player, "batch_frames", lambda *a: (f for f in frames(*a) if f.number < 30 or not plan.stop.set())
        )
        assert not run_replay(painted_site(file), plan)
    add_day(tmp_path, footage, 2)
    assert replay(tmp_path, DATED)
    with closing(GalleryService(tmp_path / "out")) as service:
        assert sorted(map(len, people(service).values())) == [1, 1, 4]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_case_is_self_contained_and_its_mot_files_follow_edits(tmp_path, footage, carry):
    first, second = tmp_path / "first", tmp_path / "second"
    add_day(first, footage, 1)
    replay(first, DATED)
    before, red = tracks(first / "out"), events(first / "out")[0]["identity"]
    carry(first, second)
    shutil.rmtree(first / "west", ignore_errors=True)
    (other,) = set(before[:, 1].astype(int).tolist()) - {red}
    with closing(GalleryService(second / "out")) as service:
        assert clips_of(service, red) == 2
        merge = service.edit("test", "merge", identity=red, absorbed=other)
        assert set(tracks(second / "out")[:, 1]) == {red}
        service.undo("test", merge["decision"])
        assert np.array_equal(tracks(second / "out"), before)
        service.erase("test", other)
        assert np.array_equal(tracks(second / "out"), before[before[:, 1] == red])
    add_day(second, footage, 2)
    assert replay(second, DATED) and new_frames(second / "out") == [90, 90]
    assert not first.exists() or np.array_equal(tracks(first / "out"), before)
