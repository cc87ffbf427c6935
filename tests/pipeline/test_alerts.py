import json
import threading
from http.server import SimpleHTTPRequestHandler

import pytest
import redis
from jinja2 import Template
from standardwebhooks import Webhook

from pipeline.alerts import courier
from pipeline.alerts.filters import Filter, zones_of
from pipeline.events import camera_event
from pipeline.messages import Message
from pipeline.settings.schema import ReceiverSettings
from tests.support.painted import write_settings
from tests.support.receivers import cross, mqtt_settings, sending, subscribed
from tests.support.runs import edit, opened, replay, started
from tests.support.servers import MqttBroker, free_port, wait_until
from tests.support.web import served

SECRET = "whsec_c2VjcmV0LWtleS1mb3ItdGhlLXRlc3Rz"


@pytest.fixture
def hook(tmp_path):
    """A webhook receiver that checks signatures. It answers with `status`, once `open` is set."""

    class Hook(SimpleHTTPRequestHandler):
        status, open = 200, threading.Event()
        taken, tried = [], []

        def do_POST(self):
            event = Webhook(SECRET).verify(
                self.rfile.read(int(self.headers["content-length"])), dict(self.headers)
            )
            assert event["id"] == self.headers["webhook-id"]
            self.tried.append(event)
            self.open.wait()
            self.taken.extend([event] * (self.status == 200))
            self.send_response(self.status)
            self.end_headers()

    Hook.open.set()
    with served(tmp_path, Hook) as url:
        Hook.settings = {"url": f"{url}/hunter2?token=hunter2", "secret": SECRET}
        yield Hook
        Hook.open.set()


def test_alerts_wait_out_a_failing_receiver_and_a_restart(gallery_address, hook, caplog):
    hook.status = 503
    with sending(gallery_address, hook.settings) as (gallery, _):
        raised = [cross(gallery, 1), cross(gallery, 2, start=1000)]
        wait_until(lambda: len(hook.tried) >= 2)
    hook.status = 200
    with sending(gallery_address, hook.settings) as (_, box):
        assert [each["sent"] for each in box.flush(10).values()] == [2]
    assert hook.taken == [
        event | {"zones": [], "late": late} for event, late in zip(raised, (False, True), strict=True)
    ]
    assert "503" in caplog.text and "hunter2" not in caplog.text and SECRET not in caplog.text


def test_a_silent_or_dead_receiver_holds_up_nothing(tmp_path, hook, redis_server, caplog):
    hook.open.clear()
    dead = [
        {"url": f"{scheme}://u:hunter2@127.0.0.1:{free_port()}/0", "secret": "x"}
        for scheme in ("http", "redis")
    ]
    with sending(tmp_path / "g", hook.settings, *dead, {"url": redis_server.url}) as (gallery, _):
        ids = [cross(gallery, person)["id"] for person in range(3)]
        with redis.Redis.from_url(redis_server.url, decode_responses=True) as client:
            wait_until(lambda: client.xlen("reid:alerts") == 3)
            assert [json.loads(entry["event"])["id"] for _, entry in client.xrange("reid:alerts")] == ids
        wait_until(lambda: caplog.text.count("do not reach") == 2)
        assert not hook.taken and "hunter2" not in caplog.text
        hook.open.set()


def test_the_outbox_is_bounded_and_drops_are_counted(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(courier, "MOST_WAITING", 3)
    with sending(tmp_path / "g", hook.settings):
        pass
    with opened(tmp_path / "g") as gallery:
        for number in range(10):
            gallery.take(Message(str(number), 0, event=camera_event(str(number), None, 0)))
    with sending(tmp_path / "g", hook.settings) as (gallery, box):
        box.flush(10)
        hook.status = 422
        cross(gallery, 1)
        assert list(box.flush(10).values()) == [{"sent": 3, "dropped": 8, "waiting": 0}]
    assert [event["camera"] for event in hook.taken] == ["7", "8", "9"]


def test_a_correction_goes_only_where_its_alert_went(tmp_path, hook, redis_server):
    choosy = {"url": redis_server.url, "types": ["handoff", "correction"], "min_score": 1}
    with sending(tmp_path / "g", hook.settings | {"min_score": 0.5}, choosy) as (gallery, box):
        alert = cross(gallery, 1)
        box.flush(10)
        edit(gallery, "judge", event=alert["id"], same=False)
        assert [each["sent"] for each in box.flush(10).values()] == [3, 0]
    assert hook.taken[1]["corrects"] == alert["id"]


def test_a_replay_sends_only_when_asked_even_through_a_shared_gallery(tmp_path, cameras, hook):
    settings = {"alerts": [hook.settings]}
    with sending(tmp_path / "g", hook.settings, model="paint"):
        pass
    assert replay(tmp_path, cameras, "quiet", tmp_path / "g", settings)
    with sending(tmp_path / "g", hook.settings, model="paint") as (_, box):
        box.flush(10)
    assert not hook.tried
    assert replay(tmp_path, cameras, "asked", None, settings, send_alerts=True)
    (event,) = hook.taken
    assert event["late"] and len(json.dumps(event)) < 900


ALERT = {
    "type": "handoff",
    "time": "2026-07-01T21:30:00+00:00",
    "identity": 1,
    "score": 0.6,
    "from": {},
    "to": {"camera": "dock", "box": [10, 20, 30, 90], "frame_size": [200, 100]},
}


@pytest.mark.parametrize(
    ("rules", "facts", "admitted"),
    [
        ({}, {}, True),
        ({"types": "watchlist"}, {}, False),
        ({"cameras": ["dock"]}, {}, True),
        ({"cameras": ["lobby"]}, {}, False),
        ({"zones": ["floor"]}, {}, True),
        ({"zones": ["ceiling"]}, {}, False),
        ({"names": ["ÉMILE"]}, {"name": "Émile"}, True),
        ({"names": ["someone"]}, {"name": "Émile"}, False),
        ({"names": ["*"]}, {}, False),
        ({"names": ["*"]}, {"name": "Émile"}, True),
        ({"rules": "gate"}, {}, False),
        ({"rules": "gate"}, {"type": "rule", "rule": "gate"}, True),
        ({"rules": "gate"}, {"type": "rule", "rule": "crowd"}, False),
        ({"rules": "gate", "types": ["rule", "handoff"]}, {}, True),
        ({"min_score": 0.7}, {}, False),
        ({"hours": "23:00-06:00", "timezone": "Europe/Berlin"}, {}, True),
        ({"hours": "23:00-06:00", "timezone": "UTC"}, {}, False),
        ({"hours": "8:00-22:00", "timezone": "UTC"}, {}, True),
    ],
)
def test_filters(rules, facts, admitted):
    zones = {"floor": [[0, 0.8], [1, 0.8], [1, 1], [0, 1]], "ceiling": [[0, 0], [1, 0], [1, 0.6], [0, 0.6]]}
    event = ALERT | facts | {"zones": zones_of(ALERT, {"dock": {"zones": zones}})}
    assert Filter(ReceiverSettings(url="mqtt://broker", **rules)).admit(event) == admitted


def test_the_cool_down_is_for_each_person():
    rules = Filter(ReceiverSettings(url="mqtt://broker", cooldown="5m"))
    rules.note_sent(ALERT)
    later = [{"time": "2026-07-01T21:34:00+00:00"}, {"time": "2026-07-01T21:36:00+00:00"}, {"identity": 2}]
    assert [rules.cooling(ALERT | facts) for facts in later] == [True, False, False]


def test_mqtt_has_discovery_availability_and_a_last_will(tmp_path):
    with MqttBroker(tmp_path / "mqtt") as broker, subscribed(broker) as received:
        cameras = {"door/#1": f"rtsp://127.0.0.1:{free_port()}/a"}
        file = write_settings(tmp_path, cameras, alerts=[mqtt_settings(broker)], console={"enabled": False})
        with started(tmp_path / "log", "run-pipeline", "--cameras", file, "--out", tmp_path / "out"):
            wait_until(lambda: "reid/events" in dict(received))
            last = dict(received)
        wait_until(lambda: received[-1] == ("reid/status", "offline"))
    configs = {
        topic.split("/")[3].partition("_")[0]: json.loads(text)
        for topic, text in last.items()
        if topic.endswith("/config")
    }
    sensor, alerts = configs["camera"], configs["alerts"]
    assert (sensor["name"], last[sensor["state_topic"]], last[sensor["availability_topic"]]) == (
        "door/#1",
        "offline",
        "online",
    )
    seen = Template(alerts["value_template"]).render(value_json=json.loads(last[alerts["state_topic"]]))
    assert json.loads(seen)["event_type"] == "camera_offline" in alerts["event_types"]
    assert "s3cret" not in (tmp_path / "log").read_text()


def test_mqtt_alerts_wait_for_the_broker(tmp_path):
    broker = MqttBroker(tmp_path / "mqtt")
    with sending(tmp_path / "g", mqtt_settings(broker)) as (gallery, box):
        alert = cross(gallery, 1)
        assert [each["waiting"] for each in box.flush(0.2).values()] == [1]
        with broker, subscribed(broker) as received:
            assert json.loads(wait_until(lambda: dict(received).get("reid/events")))["id"] == alert["id"]
