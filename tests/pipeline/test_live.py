import base64
import socket
import threading
from collections import Counter
from contextlib import closing
from http.server import SimpleHTTPRequestHandler
from types import SimpleNamespace

import av

from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import read_head
from pipeline.runtime.checks import run_checks
from pipeline.settings import load_settings
from stages.reading import live
from tests.support.painted import BLUE, RED, PaintDetector, Walker, film
from tests.support.runs import events, running
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, free_port, wait_until
from tests.support.web import served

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
    monkeypatch.setattr(live, "OPEN_SECONDS", 4.0)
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
        checks = run_checks(load_settings(tmp_path / "cams.yaml"), tmp_path / "cams.yaml", None, None)
        checks = [next(checks) for _ in range(5)][1:]
    assert not result.result()
    assert [check.passed for check in checks] == [True, False, False, False]
    assert "password" in events(tmp_path / "out", "camera_offline", camera="refusing")[0]["reason"]
    files = [path.read_bytes() for path in (*(tmp_path / "out").glob("*.json*"), tmp_path / "gallery")]
    for text in (*files, (str(capsys.readouterr()) + caplog.text + str(checks)).encode()):
        assert b"hunter2" not in text and b"p@ss" not in text and b"p%40ss" not in text


def test_a_slow_consumer_loses_the_oldest_frames_and_they_are_counted(tmp_path, rtsp_server):
    rtsp_server.publish("fast", film(tmp_path / "fast.mp4", [], 2, fps=50))
    address = live.with_login(rtsp_server.url("fast"), CAMERA_USER, CAMERA_PASSWORD)
    camera, stop = live.LiveCamera(address, live.View(), lambda _: None), threading.Event()
    frames = filter(None, camera.frames(stop))
    first = next(frames)
    wait_until(lambda: camera.counts["frames"] > first.number + 40)
    later = next(frames)
    stop.set()
    assert later.number > first.number + 25 and later.time > first.time
    assert camera.counts["dropped"] >= 25


def test_an_http_camera_gets_its_password_whole(tmp_path):
    password = "a:b@c#d%41/e f+g"

    class Guarded(SimpleHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                == f"Basic {base64.b64encode(f'viewer:{password}'.encode()).decode()}"
            ):
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

    film(tmp_path / "camera.ts", [], 1)
    with served(tmp_path, Guarded) as url:
        address = live.with_login(f"{url}/camera.ts", "viewer", password)
        assert len(list(live.camera_frames(address, Counter()))) == 10


def test_a_dead_camera_is_retried_for_ever_with_a_capped_pause():
    pauses, changes = [], []
    stop = SimpleNamespace(is_set=lambda: len(pauses) == 40, wait=pauses.append)
    live.LiveCamera(f"rtsp://127.0.0.1:{free_port()}/a", live.View(), changes.append)._keep_reading(stop)
    assert pauses[:3] == [0.5, 1, 2] and pauses[-1] == max(pauses) == 30 and len(changes) == 1
