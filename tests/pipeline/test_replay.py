from contextlib import closing
from datetime import datetime

import av
import numpy as np
import pytest

from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import read_head
from pipeline.service.mosaic import identity_colour
from stages.errors import InputError
from tests.support.painted import BLUE, RED, Walker, film
from tests.support.runs import events, replay, summary


def test_a_person_who_changes_camera_raises_one_alert(tmp_path, cameras, capsys):
    assert replay(tmp_path, cameras)
    out = tmp_path / "out"
    (event,) = events(out)
    assert (event["type"], event["from"]["camera"], event["to"]["camera"]) == ("handoff", "west", "east")
    assert 5 < datetime.fromisoformat(event["time"]).timestamp() < 7
    assert (out / event["picture"]).is_file()
    assert "west -> east" in capsys.readouterr().out
    for side in (event["from"], event["to"]):
        rows = np.loadtxt(out / "mot" / f"{side['camera']}.txt", delimiter=",")
        own = rows[rows[:, 1] == event["identity"]]
        assert len(own) > 35 and (np.diff(own[:, 0]) == 1).all()
        assert own[own[:, 0] == side["frame"]][0, 2:4] - 1 == pytest.approx(side["box"][:2], abs=0.1)
    facts = summary(out)
    assert (facts["identities"], facts["cameras"]["west"]["frames"]) == (3, 90)
    assert facts["cameras"]["west"]["tracks_with_gait"] == 2


def test_two_runs_and_both_stores_give_the_same_events(tmp_path, cameras, redis_server):
    replay(tmp_path, cameras, "first")
    replay(tmp_path, cameras, "second")
    replay(tmp_path, cameras, "in-redis", redis_server.url)
    assert events(tmp_path / "first") == events(tmp_path / "second") == events(tmp_path / "in-redis") != []
    assert (
        len({(tmp_path / out / "mot/east.txt").read_text() for out in ("first", "second", "in-redis")}) == 1
    )


def test_a_named_gallery_takes_the_same_footage_once(tmp_path, cameras):
    for out in ("first", "second"):
        replay(tmp_path, cameras, out, tmp_path / "case.gallery")
    assert (events(tmp_path / "second"), summary(tmp_path / "second")["identities"]) == ([], 3)
    assert (
        replay(tmp_path, cameras, "first", tmp_path / "case.gallery") and len(events(tmp_path / "first")) == 1
    )
    assert (
        (tmp_path / "second/mot/east.txt").read_text() == (tmp_path / "first/mot/east.txt").read_text() != ""
    )
    with pytest.raises(InputError, match="another gallery"):
        replay(tmp_path, cameras, "first", tmp_path / "other.gallery")


def test_a_replay_leaves_the_live_gallery_alone(tmp_path, cameras):
    assert replay(tmp_path, cameras, settings={"gallery": {"url": "live.gallery"}})
    assert not (tmp_path / "live.gallery").exists()


@pytest.mark.parametrize(
    ("gallery", "seconds"),
    [({}, None), ({"retention": "1h"}, 3600), ({"retention": "1h", "url": "live"}, None)],
)
def test_a_replays_own_gallery_expires_only_on_request(tmp_path, cameras, gallery, seconds):
    replay(tmp_path, {"west": cameras["west"]}, settings={"gallery": gallery})
    with closing(open_store(tmp_path / "out")) as store:
        assert read_head(store).retention == seconds


def test_different_results_are_replaced_only_on_request(tmp_path, cameras):
    replay(tmp_path, cameras)
    replay(tmp_path, cameras)
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        replay(tmp_path, {"west": cameras["west"]})
    assert len(events(tmp_path / "out")) == 1
    replay(tmp_path, {"west": cameras["west"]}, overwrite=True)
    assert events(tmp_path / "out") == [] and not (tmp_path / "out/mot/east.txt").exists()
    assert (tmp_path / "out/notes.txt").exists()


@pytest.mark.parametrize(("start", "alerts"), [("2026-03-01T08:00:00Z", 0), (None, 1)])
def test_travel_times_apply_only_where_starts_are_known(tmp_path, cameras, start, alerts):
    timed = {name: camera | {"start_time": start} for name, camera in cameras.items()}
    replay(tmp_path, timed, settings={"links": [{"between": ["west", "east"], "min_seconds": 30}]})
    assert len(events(tmp_path / "out")) == alerts


def test_unreadable_recordings_are_named_and_the_others_finish(tmp_path, cameras, capsys):
    (tmp_path / "broken.mp4").write_bytes(b"not video" * 99)
    assert not replay(tmp_path, cameras | {"gone": "gone.mp4", "broken": "broken.mp4"})
    printed = capsys.readouterr().out
    assert "gone.mp4 does not exist" in printed and "cannot read" in printed and "broken.mp4" in printed
    assert len(events(tmp_path / "out")) == 1


def test_boxes_are_in_the_uncropped_frame(tmp_path, cameras):
    replay(tmp_path, {"right": cameras["west"] | {"crop": [0.5, 0.1, 1, 1]}})
    rows = np.loadtxt(tmp_path / "out/mot/right.txt", delimiter=",")
    assert rows[:, 2].min() >= 160
    assert np.median(rows[:, 3] + rows[:, 5]) == pytest.approx(151, abs=3)


def test_a_camera_name_cannot_leave_the_folder(tmp_path, cameras):
    replay(tmp_path, {"../[red]door": cameras["west"]})
    assert [file.name for file in (tmp_path / "out/mot").iterdir()] == ["%2E.%2F[red]door.txt"]


@pytest.mark.parametrize(
    ("walkers", "reason"),
    [
        ([], "No people were found"),
        ([Walker(RED, BLUE, height=22, speed=20)], "too small"),
        ([Walker(RED, BLUE, x=100, enters=1, leaves=1.3)], "too brief"),
    ],
)
def test_a_run_that_finds_nothing_says_why(tmp_path, capsys, walkers, reason):
    assert replay(tmp_path, {"a": str(film(tmp_path / "a.mp4", walkers, 4))})
    assert reason in capsys.readouterr().out
    assert (tmp_path / "out/mot/a.txt").read_text() == ""


def test_someone_who_never_moves_is_in_the_tracks_but_in_no_alert(tmp_path):
    source = str(film(tmp_path / "a.mp4", [Walker(RED, BLUE, x=100, speed=0)], 4))
    assert replay(tmp_path, {"a": source, "b": source})
    assert np.loadtxt(tmp_path / "out/mot/a.txt", delimiter=",")[:, 0].tolist() == list(range(1, 41))
    assert events(tmp_path / "out", "handoff") == []


def test_the_mosaic_gives_a_person_one_colour_on_both_cameras(tmp_path, cameras):
    replay(tmp_path, cameras, video=True)
    colour = identity_colour(events(tmp_path / "out")[0]["identity"])
    with av.open(tmp_path / "out/mosaic.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    assert len(frames) == 90

    def marked(frame):
        tiles = np.split(frame, 2, axis=0 if frame.shape[0] == 400 else 1)
        return [bool((np.abs(tile - colour).max(axis=2) < 25).sum() > 80) for tile in tiles]

    assert (marked(frames[20]), marked(frames[70])) == ([True, False], [False, True])
