"""`from pipeline import Site`."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from pipeline import Site
from pipeline.gallery.store import StoreAway
from pipeline.runtime.demo import demo_footage
from pipeline.service import models as loading
from pipeline.service.gallery_service import GalleryService
from stages.reading.recording import Recording
from tests.support.painted import EAST, WEST, PaintDetector, PaintEmbedder, scene, write_video
from tests.support.runs import ROOT, events, people, replay, stored

START = 1_772_352_000
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


@pytest.fixture
def painted(monkeypatch):
    monkeypatch.setattr(loading, "load_detector", lambda *_: PaintDetector())
    monkeypatch.setattr(loading, "load_embedder", lambda *_, **__: PaintEmbedder())


def frames(cameras=(("west", WEST), ("east", EAST)), start=START):
    return ((name, scene(walkers, n / 10), start + n / 10) for n in range(90) for name, walkers in cameras)


def detections(cameras):
    for camera, rgb, time in frames(cameras):
        found = PaintDetector()(rgb, False)
        yield camera, rgb, time, found.boxes.tolist(), found.scores.tolist()


@pytest.mark.usefixtures("painted")
def test_frames_give_the_alert_of_a_replay_and_leave_no_file(tmp_path, cameras, monkeypatch):
    replay(tmp_path, cameras)
    (replayed,) = events(tmp_path / "out")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    with Site() as site:
        moments = [site.update(*each) for each in frames()]
        assert site.finish() == []
    (event,) = (event for now in moments for event in now.events)
    assert event.keys() == replayed.keys() - {"picture"}
    assert [event[side]["camera"] for side in ("from", "to")] == ["west", "east"]
    assert moments[0].identities.tolist() == [0] and moments[0].boxes.shape == (1, 4)
    assert moments[40].identities.tolist() == moments[141].identities.tolist() == [event["identity"]]
    assert moments[141].sightings == [event["to"]["sighting"]] and not list(tmp_path.glob("empty/*"))


@pytest.mark.usefixtures("painted")
def test_own_boxes_come_back_in_their_order_and_need_no_detector(monkeypatch):
    monkeypatch.delattr(loading, "load_detector")
    useless, seen = [[500, 500, 540, 600], [5, 5, 5, 5]], set()
    with Site({"cameras": {"west": {"crop": [0, 0.1, 1, 1]}}}) as site:
        for camera, rgb, time, boxes, _ in detections([("west", WEST), ("east", EAST)]):
            now = site.update(camera, rgb, time, boxes=[*useless, *boxes])
            assert now.boxes.tolist() == [*useless, *boxes] and now.identities[:2].tolist() == [0, 0]
            seen |= {(camera, each) for each in now.identities.tolist() if each}
        assert site.update("west", rgb, time + 0.1, boxes=[]).identities.shape == (0,)
    assert len(seen) == 4 and len({identity for _, identity in seen}) == 3


@pytest.mark.usefixtures("painted")
def test_a_stored_gallery_outlasts_the_program_and_takes_edits_between_frames(gallery_address):
    with Site(gallery=gallery_address) as site:
        for each in frames([("west", WEST)]):
            site.update(*each)
        with closing(GalleryService(gallery_address)) as service:
            service.name("test", 1, "Red")
    with Site(gallery=gallery_address) as site:
        (event,) = (event for each in frames([("east", EAST)]) for event in site.update(*each).events)
    assert (event["identity"], event["name"]) == (1, "Red")


@pytest.mark.usefixtures("painted")
def test_what_redis_could_not_take_is_stored_once_it_is_back(redis_server):
    with Site(gallery=redis_server.url) as site:
        for each in islice(frames([("west", WEST)]), 30):
            site.update(*each)
        redis_server.stop()
        with pytest.raises(StoreAway):
            site.finish()
        redis_server.start()
        site.update("east", scene([], 0), START + 9)
        with closing(GalleryService(redis_server.url)) as service:
            assert [row["final"] for row in stored(service).values()] == [True]


@pytest.mark.usefixtures("painted")
def test_cameras_may_have_threads_and_clocks_that_step_back(tmp_path):
    def watch(camera):
        for each in (*frames([camera], START + 1000), *frames([camera])):
            site.update(*each)

    with Site(gallery=tmp_path / "g") as site, ThreadPoolExecutor() as pool:
        list(pool.map(watch, [("west", WEST), ("east", EAST)]))
    with closing(GalleryService(tmp_path / "g")) as service:
        assert sorted(map(len, people(service).values())) == [2, 2, 4]


@pytest.mark.usefixtures("painted")
@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"rgb": np.zeros((90, 90), np.uint8)}, "height × width × 3"),
        ({"rgb": np.zeros((90, 90, 3))}, "not float64"),
        ({"rgb": None}, "not NoneType"),
        ({"time": 1000 * START}, "seconds since 1970"),
        ({"time": float("nan")}, "seconds since 1970"),
        ({"camera": ""}, "camera's name"),
        ({"boxes": [[1, 2, 3]]}, "N × 4"),
        ({"boxes": [[50, 50, 20, 40]]}, "left, top, right and bottom"),
        ({"boxes": [[0.1, 0.1, 0.3, 0.9]]}, "in pixels"),
        ({"boxes": [[0, 0, 9, 9]] * 1001}, "at most 1000"),
        ({"boxes": [[0, 0, 9, 9]], "scores": [80]}, "from 0 to 1"),
        ({"scores": [1]}, "need their boxes"),
    ],
)
def test_bad_input_says_why_and_the_site_goes_on(wrong, reason):
    right = {"camera": "west", "rgb": scene(WEST, 1), "time": START}
    with Site() as site:
        with pytest.raises(ValueError, match=reason):
            site.update(**right | wrong)
        assert len(site.update(**right).boxes) == 1


def test_a_misspelt_setting_is_named():
    with pytest.raises(ValueError, match=r"gallery\.retension: unknown key\. Did you mean 'retention'"):
        Site({"gallery": {"retension": "1h"}})


def test_importing_it_leaves_the_environment_alone():
    code = (
        "import os; before = dict(os.environ); from pipeline import Site; assert dict(os.environ) == before"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, env={"PATH": os.environ["PATH"]})


def test_the_first_example_runs_on_real_footage(tmp_path, monkeypatch, models):
    write_video(
        tmp_path / "lobby.mp4", (frame.image for frame in islice(Recording(demo_footage()).frames(), 14))
    )
    monkeypatch.setenv("REID_MODELS", str(models.resolve()) if models else "")
    monkeypatch.delenv("YOLO_OFFLINE")
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[0], names := {})
    assert np.count_nonzero(np.unique(names["now"].identities)) >= 3 and "YOLO_OFFLINE" not in os.environ


@pytest.mark.usefixtures("painted")
def test_the_second_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = EXAMPLES[1:]
    exec(example, {"my_detections": lambda: detections([("lobby", WEST), ("dock", EAST)])})
    assert capsys.readouterr().out == "handoff 1\n" and (tmp_path / "site.gallery").is_file()
