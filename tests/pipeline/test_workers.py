import json
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import threading
from contextlib import ExitStack, closing
from unittest.mock import Mock

import cv2
import httpx
import numpy as np
import psutil
import pytest

from pipeline.gallery.codec import as_json, pack_sighting, pack_trail
from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import read_head
from pipeline.runtime import player, stretches, workers
from pipeline.runtime import replay as replaying
from pipeline.runtime.cues import cue_camera, finished_cues
from pipeline.runtime.plan import Plan
from pipeline.runtime.workers import Workers, process_count
from pipeline.service.footage import Footage
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from stages.files import decode_jpeg, encode_jpeg
from stages.inference import gpu_client
from stages.inference.examples import stock_photo
from stages.inference.network import cuda_problem
from stages.reading.frame import Frame, Preview, View
from tests.support.cameras import http_camera
from tests.support.noisy import ENCODINGS, noisy_film
from tests.support.painted import (
    BLUE,
    GREEN,
    RED,
    Walker,
    film,
    painted_site,
    scene,
    write_settings,
    write_video,
)
from tests.support.runs import ROOT, command, events, replay, started, stored, summary
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, free_port, wait_until
from tests.support.web import served

WALKERS = [Walker(RED, BLUE, 2), Walker(GREEN, GREEN, 8.5, x=300, speed=-70), Walker(RED, BLUE, 24, 28)]


@pytest.mark.parametrize(
    ("cores", "jobs", "repaid", "asked", "expected"),
    [
        (2, 2, 4, None, 2),
        (2, 2, 0, None, 1),
        (4, 5, 40, None, 4),
        (64, 5, 40, None, 5),
        (64, 32, 40, None, 8),
        (1, 2, 0, 3, 2),
        (8, 0, 0, None, 1),
    ],
)
def test_there_are_as_many_processes_as_pay(monkeypatch, cores, jobs, repaid, asked, expected):
    monkeypatch.setattr(workers, "usable_cores", lambda: cores)
    assert process_count(jobs, repaid, asked) == expected


def sides_of(run):
    return [each for each in psutil.Process(run.pid).children() if "spawn_main" in str(each.cmdline())]


def comparable(message):
    facts = [each and vars(each) for each in (message.batch, message.ending)]
    packed = *map(pack_sighting, message.sightings), *map(pack_trail, message.trails)
    return message.time, message.frames, message.in_view, message.backdrop, json.loads(as_json(facts)), packed


def footage_of(kind, folder):
    pictures = [scene(WALKERS, index / 10) for index in range(340)]
    if kind in ENCODINGS:
        return noisy_film(folder / kind, WALKERS, 34, ENCODINGS[kind])
    if "." in kind:
        return write_video(folder / kind, pictures)
    (folder := folder / kind).mkdir()
    if kind == "images":
        for index, picture in enumerate(pictures):
            (folder / f"{index:04d}.jpg").write_bytes(encode_jpeg(picture))
    clips = {"clips": [(0, 7), (7, 20), (24, 34)], "overlapping": [(0, 8), (5, 16), (13, 26), (23, 34)]}
    for start, end in clips.get(kind, ()):
        write_video(folder / f"20240101_1200{start:02d}.mp4", pictures[10 * start : 10 * end])
    return folder


@pytest.mark.parametrize(
    ("kind", "used", "wasted"),
    [
        *((kind, 4, False) for kind in ("plain.mp4", "constant.ts", "open-groups.mkv", "h265.mp4")),
        ("clips", 4, False),
        ("images", 4, False),
        ("no-stamps.h264", 1, False),
        ("overlapping", None, True),
    ],
)
def test_stretches_at_once_give_the_messages_of_playing_from_end_to_end(
    tmp_path, monkeypatch, kind, used, wasted
):
    site = painted_site(write_settings(tmp_path, {"yard": {"source": str(footage_of(kind, tmp_path))}}))
    (cue,) = finished_cues([cue_camera("yard", Footage.of(site.settings.cameras["yard"]), [], ())], site)
    monkeypatch.setattr(player, "REST_SECONDS", 10.0 if "." in kind and "h264" not in kind else 9.0)
    whole = list(player.play(site, cue, bool))
    begun, play = [], player.play_stretch
    monkeypatch.setattr(player, "play_stretch", lambda *a, **k: begun.append(a[1]) or play(*a, **k))
    with ExitStack() as stack:
        parts = [*filter(None, stretches.play_on(Workers(site, threading.Event(), 1, 3), cue, 3, stack))]
    for part, plain in zip(parts, whole, strict=True):
        assert comparable(part) == comparable(plain)
    assert whole[-1].batch.counts["tracks"] >= 3
    assert len(begun) > 4 if wasted else len(begun) == used


def test_one_recording_on_two_processes_gives_the_results_of_one(tmp_path, monkeypatch):
    cameras = {"yard": str(film(tmp_path / "a.mp4", WALKERS, 34))}
    monkeypatch.setattr(player, "REST_SECONDS", 10)
    replay(tmp_path, cameras, "alone")
    words = (
        "--cameras",
        write_settings(tmp_path, cameras, inference={"processes": 2}),
        "--out",
        tmp_path / "out",
    )
    with started(tmp_path / "log", "run-pipeline", *words, REST_SECONDS="10") as run:
        wait_until(lambda: sides_of(run))
        assert run.wait(60) == 0
    assert (tmp_path / "out/mot/yard.txt").read_text() == (tmp_path / "alone/mot/yard.txt").read_text()
    assert summary(tmp_path / "out")["cameras"] == summary(tmp_path / "alone")["cameras"]
    # Green is in view at the first rest.
    assert (
        summary(tmp_path / "out")["identities"]
        == 2
        < summary(tmp_path / "out")["cameras"]["yard"]["tracks"] - 1
    )


def test_committing_many_messages_at_once_changes_nothing(tmp_path, cameras, monkeypatch):
    rules = {"rules": {"comes": {"enters": "east"}, "crowd": {"occupancy": "site", "above": 1}}}
    results = []
    for seconds in (0, 1000):
        monkeypatch.setattr(replaying, "_COMMIT_SECONDS", seconds)
        replay(tmp_path, cameras, str(seconds), settings=rules)
        with closing(open_store(out := tmp_path / str(seconds))) as store:
            rows = {key: row | {"stored_at": 0} for key, row in stored(Mock(store=store)).items()}
            results.append((events(out), rows, read_head(store).version))
    (one_by_one, rows, commits), together = results
    assert together[:2] == (one_by_one, rows) and together[2] < commits / 3
    assert {"rule", "handoff"} <= {each["type"] for each in one_by_one}


@pytest.mark.parametrize("trouble", [None, "the side is killed"])
def test_live_cameras_in_two_processes_are_one_site(tmp_path, rtsp_server, trouble):
    rtsp_server.publish("a", film(tmp_path / "walk.mp4", [Walker(RED, BLUE, speed=60)], 5))
    tiny = [Walker(RED, BLUE, 0, 1.2, 20, 40, feet, 24) for feet in range(30, 200, 35)]
    rtsp_server.publish("far", film(tmp_path / "far.mp4", tiny, 4))
    login, port, out = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}, free_port(), tmp_path / "out"
    cameras = {
        name: {"source": rtsp_server.url(path), **login}
        for name, path in [("west", "a"), ("east", "a"), ("far", "far")]
    }
    others = {"inference": {"processes": 2}, "console": {"port": port}}
    file, log = write_settings(tmp_path, cameras, **others), tmp_path / "log"
    with started(log, "run-pipeline", "--cameras", file, "--out", out, "--gallery", tmp_path / "g") as run:
        wait_until(lambda: events(out, "handoff") and "far skips everyone" in log.read_text())
        (side,) = sides_of(run)
        assert [len(each.net_connections("tcp")) > 0 for each in (side, psutil.Process(run.pid))] == [
            True
        ] * 2
        with httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
            client.get(re.search(r"http\S+/signin\S+", log.read_text())[0])
            assert client.get("/healthz").json()["online"] == 3
            for name in cameras:
                picture = client.get("/api/cameras/picture", params={"name": name}).content
                assert decode_jpeg(picture).shape == (480, 768, 3)
            write_settings(tmp_path, {"new": cameras["west"], "east": cameras["east"]}, **others)
            run.send_signal(signal.SIGHUP)
            wait_until(lambda: events(out, "camera_online", camera="new"))
            wait_until(lambda: client.get("/healthz").json()["cameras"] == 2)
        side.kill() if trouble else run.terminate()
        assert run.wait(30) == bool(trouble) and not side.is_running()
    assert "Traceback" not in log.read_text() and ("was killed" in log.read_text()) == bool(trouble)
    if not trouble:
        assert [(name, own["connections"]) for name, own in summary(out)["cameras"].items()] == [
            ("new", 1),
            ("east", 1),
        ]


def test_processes_share_the_few_tries_that_a_recorders_account_allows(tmp_path):
    recorder, out = http_camera("right"), tmp_path / "out"
    with served(tmp_path, recorder) as url:
        cameras = {
            f"c{n}": {"source": f"{url}/video{n}", "username": "viewer", "password": "wrong"}
            for n in range(8)
        }
        file = write_settings(tmp_path, cameras, inference={"processes": 2}, console={"port": 0})
        with started(
            tmp_path / "log", "run-pipeline", "--cameras", file, "--out", out, "--gallery", tmp_path / "g"
        ):
            wait_until(lambda: len(events(out, "camera_offline")) == 8)
    assert len(recorder.logins) == 3


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_preview_shows_what_its_frame_does(rotate):
    view = View((0.25, 0, 1, 1), (((0.5, 0), (0.7, 0), (0.7, 0.3)),), rotate, 2.0)
    frame = Frame.from_array(1, 0, cv2.GaussianBlur(scene(WALKERS, 4), (0, 0), 3), view)
    box = np.array([100, 60, 140, 150], np.float32)
    preview = pickle.loads(pickle.dumps(Preview.of(frame, {"a": box}, max(frame.shape) // 2)))
    small = preview.frame
    assert np.abs(small.image - cv2.resize(frame.image, small.shape[::-1]).astype(int)).mean() < 2
    assert 2 * small.from_source(preview.boxes["a"]) == pytest.approx(frame.from_source(box), abs=2)


@pytest.mark.parametrize("trouble", [None, "Ctrl-C", "the side is killed", "the first is killed"])
def test_two_processes_end_together_and_give_the_results_of_one(tmp_path, cameras, trouble):
    replay(tmp_path, cameras, "alone")
    out, file = tmp_path / "out", write_settings(tmp_path, cameras, inference={"processes": 2})
    words = command("run-pipeline", "--cameras", file, "--out", out)
    slow = os.environ | {"DETECTOR_SECONDS": "0.05"}
    with subprocess.Popen(
        words, cwd=ROOT, env=slow, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        wait_until(lambda: (out / "events.jsonl").exists())
        (side,) = sides_of(run)
        with closing(open_store(out)) as store:
            wait_until(lambda: read_head(store).sightings > 1)
        if trouble == "Ctrl-C":
            os.killpg(run.pid, signal.SIGINT)
        elif trouble:
            (side if "side" in trouble else run).kill()
        # The side holds the same pipe, so this waits for both.
        said = run.communicate(timeout=30)[1]
    assert "Traceback" not in said and (run.returncode == 0) == (trouble is None)
    if trouble == "Ctrl-C":
        assert "Stopped early" in said and summary(out)["cameras"]["east"]["frames"] < 90
    if trouble == "the side is killed":
        assert "reads cameras was killed" in said and run.returncode == 1
    subprocess.run(words, cwd=ROOT, check=True, capture_output=True)
    assert events(out) == events(tmp_path / "alone") != []
    assert (out / "mot/east.txt").read_text() == (tmp_path / "alone/mot/east.txt").read_text()


def serve_what_there_is(door):
    from stages.inference.gpu_server import serve

    serve(door, "cpu" if cuda_problem() else "cuda")
    os._exit(0)


@pytest.mark.skipif(not gpu_client.AVAILABLE, reason="it needs Linux")
def test_side_processes_share_one_process_of_networks_which_ends_with_the_run(
    tmp_path, yolo_weights, monkeypatch
):
    monkeypatch.setattr(SiteModels, "can_serve_gpu", True)
    monkeypatch.setattr(workers, "_serve_gpu", serve_what_there_is)
    street = cv2.resize(stock_photo("bus.jpg"), (480, 640))
    video = write_video(tmp_path / "street.mp4", (street[:, 4 * n : 4 * n + 416] for n in range(8)), 5)
    inference = {"processes": 2, "precision": "f32"}
    file = write_settings(tmp_path, {"a": str(video), "b": str(video)}, inference=inference)
    assert replaying.run_replay(
        SiteModels(load_settings(file), yolo_weights.parent), Plan(file, tmp_path / "out")
    )
    first, second = (each["tracks"] for each in summary(tmp_path / "out")["cameras"].values())
    assert first == second >= 2
    wait_until(lambda: not multiprocessing.active_children())
