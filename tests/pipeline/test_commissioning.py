"""From addresses or a folder to a first alert, and a doctor that tells the truth."""

import subprocess
import sys
import tomllib
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import cv2
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.testing import CliRunner

from pipeline.cli import reid_app
from pipeline.commissioning.checks import run_checks
from pipeline.commissioning.grading import Grade
from pipeline.commissioning.watching import Watched
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay import run_replay
from pipeline.service.models import SiteModels, camera_address
from pipeline.settings import load_settings
from stages.errors import InputError
from stages.inference.examples import stock_people
from stages.reading.logins import with_login
from tests.support.cameras import http_camera
from tests.support.onvif import onvif_recorder
from tests.support.painted import (
    BLUE,
    EAST,
    RED,
    WEST,
    PaintDetector,
    Walker,
    film,
    painted_site,
    scene,
    write_settings,
    write_video,
)
from tests.support.runs import ROOT, events, replay, started, summary
from tests.support.servers import (
    CAMERA_PASSWORD,
    CAMERA_USER,
    MqttBroker,
    certificate,
    free_port,
    program,
    wait_until,
)
from tests.support.web import served


def init(file, *words, password=None):
    words = ["init", "--out", str(file), *map(str, words)]
    return CliRunner().invoke(reid_app, words, env={"REID_CAMERA_PASSWORD": password})


def doctor(folder, cameras, site=painted_site, seconds=1.5, **settings):
    file = write_settings(folder, cameras, **settings)
    return {
        check.subject: check for check in run_checks(site(file), file, None, seconds, folder / "pictures")
    }


def complaints(check):
    return {remark.aspect: remark.finding for remark in check.remarks if remark.grade > Grade.OK}


def test_two_rtsp_addresses_lead_to_an_alert_in_two_commands(tmp_path, rtsp_server):
    clip, file = film(tmp_path / "walk.mp4", [Walker(RED, BLUE, speed=60)], 5), tmp_path / "cams.yaml"
    addresses = [with_login(rtsp_server.url(name), CAMERA_USER, CAMERA_PASSWORD) for name in ("a", "b")]
    for name in ("a", "b"):
        rtsp_server.publish(name, clip)
    wait_until(lambda: init(file, "--overwrite", *addresses).exit_code == 0)
    assert file.stat().st_mode & 0o077 == 0
    with started(tmp_path / "log", "run-pipeline", "--cameras", file, "--out", tmp_path / "out"):
        handoff = wait_until(lambda: events(tmp_path / "out", "handoff"))[0]
    assert {handoff["from"]["camera"], handoff["to"]["camera"]} == {"camera1", "camera2"}


def test_init_asks_an_onvif_recorder_for_a_stream_of_each_channel(tmp_path, rtsp_server):
    clip, file = film(tmp_path / "a.mp4", [], 2), tmp_path / "cams.yaml"
    for token in ("sub1", "main2"):
        rtsp_server.publish(token, clip)
    with served(tmp_path, onvif_recorder(CAMERA_PASSWORD, rtsp_server.port)) as url:
        words = "--overwrite", "--username", CAMERA_USER, f"dock={url.removeprefix('http://')}"
        refused = init(file, *words, password="hunter2")
        assert "refused the username" in str(refused.exception) and not file.exists()
        result = wait_until(
            lambda: (each := init(file, *words, password=CAMERA_PASSWORD)).exit_code == 0 and each
        )
    sources = {name: camera.source for name, camera in load_settings(file).cameras.items()}
    assert sources == {"dock-1": rtsp_server.url("sub1"), "dock-2": rtsp_server.url("main2")}
    assert "320×200" in result.output and CAMERA_PASSWORD not in result.output


def test_init_trusts_a_certificate_only_if_told_and_keeps_any_password_whole(tmp_path):
    file, password = tmp_path / "cams.yaml", "${HOME}: 'a\" #b"
    with served(tmp_path, http_camera(password), certificate(tmp_path)) as url:
        words = "--username", "viewer", f"{url}/video?a=b"
        result = init(file, *words, password=password)
        assert result.exit_code == 1 and "fingerprint: sha256:" in result.output
        assert "exists" in str(init(file, *words, "--trust", password=password).exception)
        assert init(file, *words, "--trust", "--overwrite", password=password).exit_code == 0
    camera = load_settings(file).cameras["camera1"]
    assert camera.fingerprint and camera_address(camera) == with_login(f"{url}/video?a=b", "viewer", password)


def test_a_folder_serves_as_settings_or_is_written_down_as_them(tmp_path):
    exports = tmp_path / "exports [1]"
    for name, walkers in (("west", WEST), ("east", EAST)):
        (exports / f"2026-03-01/09/{name}").mkdir(parents=True)
        film(exports / f"2026-03-01/09/{name}/00.00.mp4", walkers, 9)
    assert init(tmp_path / "site/cams.yaml", exports).exit_code == 0
    for cameras, out in ((exports, exports / "out"), (tmp_path / "site/cams.yaml", tmp_path / "out")):
        assert run_replay(painted_site(cameras), Plan(cameras, out))
        assert [event["time"][:18] for event in events(out, "handoff")] == ["2026-03-01T09:00:0"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no video or images"):
        load_settings(tmp_path / "empty")


def test_a_clip_added_later_is_played_only_where_it_is_new(tmp_path):
    (tmp_path / "west").mkdir()
    for name, first, stop in (("090000", 0, 50), ("090003", 30, 90)):
        write_video(tmp_path / f"west/20260301_{name}.mp4", (scene(WEST, n / 10) for n in range(first, stop)))
        assert replay(tmp_path, {"west": {"source": "west", "timezone": "UTC"}})
    camera = summary(tmp_path / "out")["cameras"]["west"]
    assert (camera["frames"], camera["spans"][-1]["end"][11:21]) == (90, "09:00:08.9")


def test_detections_from_a_file_stand_in_for_the_detector(tmp_path, cameras):
    for name, walkers in (("west", WEST), ("east", EAST)):
        found = ((n, PaintDetector()(scene(walkers, n / 10), False).boxes) for n in range(90))
        rows = [
            [n + 1, -1, *box[:2] + 1, *box[2:] - box[:2], 87, -1, -1, -1]
            for n, boxes in found
            for box in boxes
        ]
        np.savetxt(tmp_path / f"{name}.txt", rows, delimiter=",")
    given = {name: camera | {"detections": f"{name}.txt"} for name, camera in cameras.items()}
    site = painted_site(file := write_settings(tmp_path, given))
    site.detector = None
    assert run_replay(site, Plan(file, tmp_path / "out")) and len(events(tmp_path / "out", "handoff")) == 1
    (tmp_path / "west.txt").write_text("1,-1,5,5,20,50,0.9\n2,-1,5,x,20,50,0.9\n")
    with pytest.raises(InputError, match="line 2: top"):
        replay(tmp_path, given, "other")


def test_the_doctor_fails_a_dark_small_slow_stream_and_passes_a_good_one(tmp_path, rtsp_server):
    dark = (cv2.resize(scene([], 0), (160, 120)) // 6 for _ in range(120))
    rtsp_server.publish("dark", write_video(tmp_path / "dark.mp4", [*dark], 2))
    rtsp_server.publish("good", film(tmp_path / "good.mp4", [Walker(RED, BLUE, speed=30)], 8))
    login = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}
    cameras = {name: {"source": rtsp_server.url(name), **login} for name in ("dark", "good")}

    def graded():
        checks = doctor(tmp_path, cameras, seconds=3)
        return checks["camera dark"].remarks and checks["camera good"].remarks and checks

    checks = wait_until(graded)
    assert (checks["camera good"].grade, complaints(checks["camera good"])) == (Grade.OK, {})
    found = complaints(checks["camera dark"])
    assert checks["camera dark"].grade == Grade.FAIL
    assert "too dark" in found["light"] and "2.0 frames" in found["rate"] and "120 rows" in found["people"]
    picture = cv2.imread(tmp_path / "pictures/good.jpg").astype(int)
    assert picture.shape[1] == 960 and not (picture[..., 2] - picture[..., 1] > 100).any()


@pytest.mark.parametrize(
    "times",
    [
        [0, 0.001, 0.002, 0.5, 1, 1.5, 2],
        [0, 0.5, 1, 900, 900.5],
        [0, 0.001, 0.002, 0.003, 2, 2.001, 2.002, 2.003, 4],
    ],
    ids=["backlog", "gap", "bursts"],
)
def test_the_doctor_measures_the_true_rate(times):
    assert Watched(times=times).fps == pytest.approx(2, abs=0.02)


def test_the_doctor_says_how_to_turn_or_stretch_a_picture(tmp_path, yolo_weights):
    photo = stock_people(320)[0]
    stored = {
        "upright": photo,
        "left": np.rot90(photo),
        "right": np.rot90(photo, -1),
        "over": np.rot90(photo, 2),
        "thin": photo[:, ::2],
    }
    cameras = {
        name: {"source": str(write_video(tmp_path / f"{name}.mp4", [each] * 8))}
        for name, each in stored.items()
    }
    cameras["mended"] = cameras["right"] | {"rotate": -90}
    checks = doctor(
        tmp_path,
        cameras,
        lambda file: SiteModels(load_settings(file), yolo_weights.parent, streaming=False),
        0.7,
    )
    found = {name: complaints(checks[f"camera {name}"]) for name in cameras}
    for name, advice in (("left", "rotate: 90,"), ("right", "rotate: 270"), ("over", "rotate: 180")):
        assert advice in found[name]["people"] and checks[f"camera {name}"].grade == Grade.FAIL
    assert "pixel_aspect: 2" in found["thin"]["shape"]
    assert found["upright"].keys() == found["mended"].keys() == {"clock"}


def test_the_doctor_tries_each_receiver_and_sends_nothing(tmp_path, cameras, redis_server):
    dead = f"127.0.0.1:{free_port()}"
    with MqttBroker(tmp_path / "mqtt") as broker, served(tmp_path, SimpleHTTPRequestHandler) as url:
        mqtt = {"url": f"mqtt://127.0.0.1:{broker.port}", "username": broker.user}
        good = [mqtt | {"password": broker.password}, {"url": url, "secret": "s"}, {"url": redis_server.url}]
        bad = [mqtt | {"password": "hunter2"}, {"url": f"mqtt://{dead}"}, {"url": f"redis://{dead}"}]
        bad += [{"url": f"http://{dead}/?key=hunter2", "secret": "s"}, {"url": url.replace("http", "mqtt")}]
        alerts = [each | {"name": str(index)} for index, each in enumerate(good + bad)]
        checks = doctor(tmp_path, cameras, alerts=alerts)
    assert [checks[f"receiver {index}"].grade for index in range(8)] == [Grade.OK] * 3 + [Grade.FAIL] * 5
    assert "refused the connection" in checks["receiver 3"].finding and "hunter2" not in str(checks)


def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "config/reid-pipeline.service").read_text()
    (tmp_path / "reid.service").write_text(
        unit.replace("/opt/reid-pipeline/bin", str(Path(sys.executable).parent))
    )
    result = subprocess.run(
        [program("systemd-analyze"), "verify", tmp_path / "reid.service"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "reid.service" not in result.stderr


def test_every_requirement_is_locked_at_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    locked = {
        canonicalize_name(name): version for name, _, version in (line.partition("==") for line in lines)
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for each in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert locked[canonicalize_name(each.name)] in each.specifier
