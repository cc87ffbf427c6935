import logging
import socket
import time
from contextlib import closing

import av

from pipeline.commissioning.checks import run_checks
from pipeline.commissioning.grading import Grade
from pipeline.events import event_seconds
from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import read_head
from stages.reading import connection
from tests.support.painted import BLUE, RED, PaintDetector, Walker, film, painted_site
from tests.support.runs import events, pass_time, running
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, free_port, wait_until

LOGIN = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}


def walking_clip(folder):
    return film(folder / "walk.mp4", [Walker(RED, BLUE, speed=60)], 5)


def test_a_person_is_known_on_another_camera_after_a_restart(tmp_path, rtsp_server, gallery_address):
    for name in ("west", "east"):
        rtsp_server.publish(name, tmp_path / "walk.mp4" if name == "east" else walking_clip(tmp_path))
    with (
        running(tmp_path, {"west": {"source": rtsp_server.url("west"), **LOGIN}}, gallery_address),
        closing(open_store(gallery_address)) as store,
    ):
        wait_until(lambda: (head := read_head(store)) and head.people)
    with running(
        tmp_path, {"east": {"source": rtsp_server.url("east"), **LOGIN}}, gallery_address, video=True
    ) as result:
        handoff = wait_until(lambda: events(tmp_path / "out", "handoff"))[0]
    assert result.result()
    assert (handoff["identity"], handoff["from"]["camera"], handoff["to"]["camera"]) == (1, "west", "east")
    assert len(events(tmp_path / "out", "camera_online")) == 2
    with av.open(next((tmp_path / "out").glob("mosaic-*.mp4"))) as container:
        assert sum(1 for _ in container.decode(video=0)) > 3


def test_one_failed_frame_does_not_end_a_run(tmp_path, rtsp_server, monkeypatch):
    detect, faults = PaintDetector.__call__, [RuntimeError("once")]

    def failing(*arguments):
        if faults:
            raise faults.pop()
        return detect(*arguments)

    monkeypatch.setattr(PaintDetector, "__call__", failing)
    rtsp_server.publish("a", walking_clip(tmp_path))
    with running(
        tmp_path, {name: {"source": rtsp_server.url("a"), **LOGIN} for name in "ab"}, tmp_path / "g"
    ):
        assert wait_until(lambda: events(tmp_path / "out", "handoff")) and not faults


def test_faulty_cameras_stall_nothing_and_leak_no_password(
    tmp_path, rtsp_server, capsys, caplog, monkeypatch
):
    monkeypatch.setattr(connection, "OPEN_SECONDS", 4.0)
    clip = walking_clip(tmp_path)
    publisher = rtsp_server.publish("good", clip)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cameras = {
            "good": {"source": rtsp_server.url("good"), **LOGIN},
            "dead": {"source": f"rtsp://127.0.0.1:{free_port()}/a?password=hunter2", **LOGIN},
            "silent": {"source": f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a", **LOGIN},
            "refusing": {"source": rtsp_server.url("good"), "username": CAMERA_USER, "password": "hunter2"},
        }
        with running(tmp_path, cameras, tmp_path / "gallery") as result:
            wait_until(lambda: events(tmp_path / "out", "camera_online", camera="good"))
            offline = len(events(tmp_path / "out", "camera_offline", camera="good"))
            publisher.kill()
            wait_until(lambda: len(events(tmp_path / "out", "camera_offline", camera="good")) > offline)
            rtsp_server.publish("good", clip)
            wait_until(lambda: len(events(tmp_path / "out", "camera_online", camera="good")) == 2)
            for name in ("dead", "silent", "refusing"):
                wait_until(lambda name=name: events(tmp_path / "out", "camera_offline", camera=name))
        checks = run_checks(painted_site(tmp_path / "cams.yaml"), tmp_path / "cams.yaml", None, 1, tmp_path)
        checks = [check for check in checks if check.subject.startswith("camera")]
    assert not result.result()
    assert [check.grade < Grade.FAIL for check in checks] == [True, False, False, False]
    assert "password" in events(tmp_path / "out", "camera_offline", camera="refusing")[0]["reason"]
    files = [path.read_bytes() for path in (*(tmp_path / "out").glob("*.json*"), tmp_path / "gallery")]
    for text in (*files, (str(capsys.readouterr()) + caplog.text + str(checks)).encode()):
        assert b"hunter2" not in text and b"p@ss" not in text and b"p%40ss" not in text


def test_a_run_goes_on_when_the_machines_clock_is_set_back(tmp_path, rtsp_server, monkeypatch):
    rtsp_server.publish("west", walking_clip(tmp_path))
    cameras = {name: {"source": rtsp_server.url(name), **LOGIN} for name in ("west", "east")}
    with running(tmp_path, cameras, tmp_path / "g"):
        wait_until(lambda: events(tmp_path / "out", "camera_online"))
        pass_time(monkeypatch, -3600)
        rtsp_server.publish("east", tmp_path / "walk.mp4")
        handoff = wait_until(lambda: events(tmp_path / "out", "handoff"))[0]
    assert abs(event_seconds(handoff) - time.time()) < 30


def test_a_camera_that_skips_everyone_says_so_while_it_runs(tmp_path, rtsp_server, caplog):
    tiny = [Walker(RED, BLUE, 0, 1.2, 20, 40, feet, 24) for feet in range(30, 200, 35)]
    rtsp_server.publish("far", film(tmp_path / "far.mp4", tiny, 4))
    logging.getLogger("pipeline").addHandler(caplog.handler)
    with running(tmp_path, {"far": {"source": rtsp_server.url("far"), **LOGIN}}, tmp_path / "g"):
        wait_until(lambda: "far skips everyone" in caplog.text)
    logging.getLogger("pipeline").removeHandler(caplog.handler)
    assert "too small" in caplog.text
