"""Rules through each way of running, on painted people."""

import json
import signal

import pytest
import redis

from pipeline import Site
from pipeline.events import event_seconds
from pipeline.service import models as loading
from tests.support.painted import (
    BLUE,
    EAST,
    RED,
    WEST,
    PaintDetector,
    PaintEmbedder,
    Walker,
    film,
    scene,
    write_settings,
)
from tests.support.runs import events, replay, started, summary
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, wait_until

ZONES = {"zones": {"middle": [[0.5, 0], [0.7, 0], [0.7, 1], [0.5, 1]]}}
RULES = {
    "middle": {"enters": "west/middle"},
    "across": {"route": ["west", "east/middle"]},
    "long": {"dwells": "site", "for": "7s"},
    "two": {"occupancy": "site", "above": 1, "for": "2s", "cooldown": "1m"},
}
# Red and green reach the zone, red goes on to east, and at first red and yellow are both in view.
EXPECTED = [("middle", 2.0), ("two", 2.5), ("middle", 5.6), ("across", 7.0), ("long", 7.0)]


def zoned(cameras):
    return {name: camera | ZONES for name, camera in cameras.items()}


def assert_expected(found):
    alerts = sorted((each["rule"], event_seconds(each)) for each in found if each["type"] == "rule")
    assert [name for name, _ in alerts] == [name for name, _ in sorted(EXPECTED)]
    assert [moment for _, moment in alerts] == pytest.approx(
        [moment for _, moment in sorted(EXPECTED)], abs=0.7
    )


def test_a_replay_puts_the_rules_alerts_first(tmp_path, cameras, capsys):
    assert replay(tmp_path, zoned(cameras), settings={"rules": RULES})
    assert_expected(found := events(tmp_path / "out", "rule"))
    assert all((tmp_path / "out" / each["picture"]).exists() for each in found)
    assert summary(tmp_path / "out")["rule_alerts"] == 5
    printed = capsys.readouterr().out
    assert printed.count("ALERT") == 5 and "  person 2 went west -> east.\n" in printed


def test_a_rule_added_to_a_finished_case_is_applied_once_to_what_was_played(tmp_path, cameras):
    replay(tmp_path, cameras)
    for _ in range(2):
        replay(tmp_path, zoned(cameras), settings={"rules": RULES})
        assert sorted(each["rule"] for each in events(tmp_path / "out", "rule")) == [
            "across",
            "long",
            "middle",
            "middle",
        ]


def test_site_gives_each_alert_within_two_seconds(monkeypatch):
    monkeypatch.setattr(loading, "load_detector", lambda *_: PaintDetector())
    monkeypatch.setattr(loading, "load_embedder", lambda *_, **__: PaintEmbedder())
    raised = []
    with Site({"cameras": {"west": ZONES, "east": ZONES}, "rules": RULES}) as site:
        for now in (n / 10 for n in range(90)):
            for name, walkers in (("west", WEST), ("east", EAST)):
                raised += [(event, now) for event in site.update(name, scene(walkers, now), now).events]
    assert_expected(event for event, _ in raised)
    assert max(now - event_seconds(event) for event, now in raised) < 1.3
    with Site({"rules": {"any": {"enters": "door"}}}) as site:
        found = [
            event for n in range(30) for event in site.update("door", scene(WEST, n / 10), n / 10).events
        ]
    assert [each["rule"] for each in found] == ["any"]


def test_workers_and_a_matcher_raise_the_alerts_of_one_process(tmp_path, cameras, redis_server):
    replay(tmp_path, zoned(cameras), "alone", settings={"rules": RULES})
    common = "run-pipeline", "--cameras", tmp_path / "cams.yaml", "--gallery", redis_server.url
    with (
        started(tmp_path / "log", *common, "--out", tmp_path / "1", "--only", "west"),
        started(tmp_path / "log", *common, "--out", tmp_path / "2", "--only", "east"),
        started(tmp_path / "log", *common, "--out", tmp_path / "out", "--matcher") as matcher,
    ):
        assert matcher.wait(90) == 0
    assert events(tmp_path / "out") == events(tmp_path / "alone")


def test_a_replay_that_is_killed_and_goes_on_raises_each_alert_once(tmp_path):
    walkers = {"west": [Walker(RED, BLUE, 14 * n, 14 * n + 4) for n in range(5)]}
    walkers["east"] = [Walker(RED, BLUE, 14 * n + 5, 14 * n + 9) for n in range(5)]
    cameras = {
        name: {"source": str(film(tmp_path / f"{name}.mp4", own, 70))} for name, own in walkers.items()
    }
    rules = RULES | {"anyone": {"occupancy": "west", "above": 0, "gap": "3s"}}
    replay(tmp_path, zoned(cameras), "unbroken", settings={"rules": rules})
    words = "run-pipeline", "--cameras", tmp_path / "cams.yaml", "--out", tmp_path / "out"
    with started(tmp_path / "log", *words, DETECTOR_SECONDS="0.01"):
        wait_until(lambda: len(events(tmp_path / "out", rule="anyone")) >= 3)
    with started(tmp_path / "log", *words) as run:
        assert run.wait(90) == 0
    assert (
        events(tmp_path / "out") == events(tmp_path / "unbroken")
        and len(events(tmp_path / "out", rule="anyone")) == 5
    )


def test_sighup_takes_up_a_rule_a_zone_and_a_receiver(tmp_path, rtsp_server, redis_server):
    rtsp_server.publish("walk", film(tmp_path / "walk.mp4", [Walker(RED, BLUE, speed=80)], 4))
    camera = {"source": rtsp_server.url("walk"), "username": CAMERA_USER, "password": CAMERA_PASSWORD}
    file, out = write_settings(tmp_path, {"west": camera}, console={"enabled": False}), tmp_path / "out"
    with (
        started(tmp_path / "log", "run-pipeline", "--cameras", file, "--out", out) as run,
        redis.Redis.from_url(redis_server.url) as stream,
    ):
        wait_until(lambda: events(out, "camera_online"))
        added = {
            "rules": {"middle": RULES["middle"]},
            "alerts": [{"url": redis_server.url, "rules": "middle"}],
        }
        write_settings(tmp_path, zoned({"west": camera}), console={"enabled": False}, **added)
        run.send_signal(signal.SIGHUP)
        wait_until(lambda: stream.xlen("reid:alerts") >= 2)
        event = json.loads(stream.xrange("reid:alerts")[1][1][b"event"])
    assert (event["rule"], event["zones"]) == ("middle", ["middle"]) and len(
        events(out, "camera_online")
    ) == 1
