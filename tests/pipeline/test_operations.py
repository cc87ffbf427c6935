import json
import re
import signal
import time
from contextlib import closing

import httpx
from prometheus_client.parser import text_string_to_metric_families

from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import GalleryService
from tests.support.painted import BLUE, RED, Walker, film, scene, write_settings, write_video
from tests.support.runs import events, running, started, stored, summary
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, wait_until

LOGIN = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}


def test_a_live_run_has_metrics_health_json_logs_and_reloads_on_sighup(tmp_path, rtsp_server):
    rtsp_server.publish("walk", film(tmp_path / "walk.mp4", [Walker(RED, BLUE, speed=90)], 5))
    camera, log, out = {"source": rtsp_server.url("walk"), **LOGIN}, tmp_path / "log", tmp_path / "out"
    file = write_settings(tmp_path, {"stays": camera, "goes": camera}, console={"port": 0})
    with started(log, "run-pipeline", "--cameras", file, "--out", out, "--log-format", "json") as run:
        link = wait_until(lambda: re.search(r"http://\S+", log.read_text()))[0]
        with httpx.Client(base_url=link.partition("/signin")[0]) as client:
            wait_until(lambda: client.get("/healthz").json() == {"status": "ok", "cameras": 2, "online": 2})
            client.get(link)

            def metric(name, **labels):
                samples = (
                    s
                    for family in text_string_to_metric_families(client.get("/metrics").text)
                    for s in family.samples
                )
                return sum(
                    each.value
                    for each in samples
                    if each.name == name and labels.items() <= each.labels.items()
                )

            wait_until(
                lambda: (
                    metric("reid_camera_tracks_total", camera="stays") and metric("reid_gallery_identities")
                )
            )
            assert (
                metric("reid_stage_seconds_total", stage="all")
                > metric("reid_stage_seconds_total", stage="detect")
                > 0
            )
            assert metric("reid_camera_fps") > 0
            assert wait_until(lambda: metric("reid_alert_delay_seconds_count") > 0)
            assert client.get("/api/cameras/picture", params={"name": "stays"}).content.startswith(
                b"\xff\xd8"
            )

            file.write_text("cameras: [")
            run.send_signal(signal.SIGHUP)
            wait_until(lambda: "keeps its present settings" in log.read_text())
            write_settings(
                tmp_path, {"stays": camera, "comes": camera}, console={"port": 0}, gait={"theta": 1}
            )
            run.send_signal(signal.SIGHUP)
            wait_until(lambda: events(out, "camera_online", camera="comes"))
            assert [each["name"] for each in client.get("/api/cameras").json()["cameras"]] == [
                "stays",
                "comes",
            ]
        run.terminate()
        assert run.wait(30) == 0
    assert len(events(out, "camera_online", camera="stays")) == 1 and list(summary(out)["cameras"]) == [
        "stays",
        "comes",
    ]
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert any(line.get("event", {}).get("type") == "handoff" for line in lines)
    assert any("gait need a restart" in line["message"] and line["level"] == "warning" for line in lines)
    assert "p@ss" not in log.read_text() and "p%40ss" not in log.read_text()


def test_a_camera_may_come_back_at_another_size(tmp_path, rtsp_server):
    small = film(tmp_path / "small.mp4", [Walker(RED, BLUE)], 4)
    large = write_video(
        tmp_path / "large.mp4", (scene([Walker(RED, BLUE)], n / 10, (240, 480)) for n in range(60))
    )
    publisher, out = rtsp_server.publish("changing", small), tmp_path / "out"
    rtsp_server.publish("steady", small)
    cameras = {name: {"source": rtsp_server.url(name), **LOGIN} for name in ("changing", "steady")}
    with running(tmp_path, cameras, tmp_path / "gallery") as result:
        wait_until(lambda: events(out, "handoff"))
        publisher.kill()
        wait_until(lambda: events(out, "camera_offline", camera="changing"))
        rtsp_server.publish("changing", large)
        with closing(GalleryService(tmp_path / "gallery")) as service:
            wait_until(
                lambda: any(
                    row["frame_size"] == [480, 240] and row["identity"] for row in stored(service).values()
                )
            )
    assert result.result() and summary(out)["cameras"]["steady"]["connections"] == 1


def test_health_fails_when_the_run_stalls(monkeypatch):
    monitor, later = Monitor(), time.monotonic() + 31
    monitor.beat("standby")
    assert monitor.health()["status"] == "standby"
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert monitor.health()["status"] == "stalled"
