"""What receivers get, and what their faults must not lose."""

import base64
import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from http.server import SimpleHTTPRequestHandler

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from standardwebhooks import Webhook, WebhookVerificationError

from pipeline.alerts.opening import try_receiver
from pipeline.alerts.outbox import Outbox
from pipeline.events import camera_event
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import GalleryService
from pipeline.settings import load_settings
from pipeline.settings.schema import ConsoleSettings, ReceiverSettings
from pipeline.web.server import serving
from stages.errors import InputError, ReidError
from tests.support.painted import write_settings
from tests.support.receivers import cross, mqtt_settings, sending, subscribed
from tests.support.ruled import NOON, profile_with, ruled, track, watch
from tests.support.runs import edit, pass_time
from tests.support.servers import MqttBroker, certificate, wait_until
from tests.support.web import served

PLAIN = "plainTextSecretOf24Bytes"
GATE = {"at/the gate": {"enters": "dock/gate"}}


@contextmanager
def webhook(folder, status_for):
    """Gives its settings, and the bodies that it took. `status_for` gets each body and its headers."""
    taken = []

    class Hook(SimpleHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if (status := status_for(body, dict(self.headers))) == 200:
                taken.append(json.loads(body))
            self.send_response(status)
            self.end_headers()

    with served(folder, Hook) as url:
        yield {"url": url, "secret": PLAIN}, taken


def totals(box, seconds=20):
    return next(iter(box.flush(seconds).values()))


def test_receivers_hear_of_a_rejection_and_of_its_undoing(tmp_path, gallery_address):
    with (
        MqttBroker(tmp_path / "mqtt") as broker,
        subscribed(broker) as messages,
        webhook(tmp_path, lambda *_: 200) as (hook, posted),
        webhook(tmp_path, lambda *_: 200) as (other_hook, filtered),
        sending(gallery_address, hook, mqtt_settings(broker), other_hook | {"cameras": ["west"]}) as (
            gallery,
            box,
        ),
    ):
        alert = cross(gallery, 1)
        edit(gallery, "undo", decision=edit(gallery, "judge", event=alert["id"], same=False)["decision"])
        box.flush(20)
        wait_until(lambda: sum(topic == "reid/events" for topic, _ in messages) == 5)
    published = [json.loads(text) for topic, text in messages if topic == "reid/events"]
    for got in (posted, published):
        told = "type", "identity", "corrects", "previous", "absorbed", "restores"
        assert [{key: event[key] for key in told if key in event} for event in got] == [
            {"type": "handoff", "identity": 1},
            {"type": "correction", "identity": 2, "corrects": alert["id"]},
            {"type": "reassign", "identity": 2, "previous": 1},
            {"type": "merge", "identity": 1, "absorbed": 2},
            {"type": "restored", "identity": 1, "restores": alert["id"]},
        ]
        assert len({event["id"] for event in got}) == 5
    assert filtered == []


def test_the_gallerys_password_goes_to_no_receiver(redis_server, monkeypatch):
    monkeypatch.setenv("REID_REDIS_PASSWORD", redis_server.password)
    with pytest.raises(ReidError, match="refused the password"):
        try_receiver(ReceiverSettings(url=f"redis://127.0.0.1:{redis_server.port}"))
    assert try_receiver(ReceiverSettings(url=redis_server.url))


@pytest.mark.parametrize(
    "key", [PLAIN, PLAIN.encode()], ids=["as the reference library reads it", "as its bytes"]
)
def test_a_plain_secret_works_however_the_receiver_reads_it(tmp_path, key):
    signatures = []

    def check(body, headers):
        signatures.append(headers["webhook-signature"])
        try:
            return Webhook(key).verify(body, headers) and 200
        except WebhookVerificationError:
            return 400

    with webhook(tmp_path, check) as (settings, taken), sending(tmp_path / "g", settings) as (gallery, box):
        ids = [cross(gallery, person)["id"] for person in range(3)]
        assert totals(box) == {"sent": 3, "dropped": 0, "waiting": 0}
    assert [each["id"] for each in taken] == ids and len(signatures) == 3 + isinstance(key, str)
    assert not any(" " in each for each in signatures)


def test_nothing_is_lost_while_a_receiver_answers_400_to_everything(tmp_path):
    tried, monitor = [], Monitor()
    with (
        webhook(tmp_path, lambda *_: tried.append(1) or (200 if len(tried) > 10 else 400)) as (
            settings,
            taken,
        ),
        sending(tmp_path / "g", settings, monitor=monitor) as (gallery, box),
    ):
        ids = {cross(gallery, person)["id"] for person in range(3)}
        wait_until(lambda: monitor.health()["status"] == "degraded")
        assert totals(box)["dropped"] == 0 and sorted(each["id"] for each in taken) == sorted(ids)
        wait_until(lambda: monitor.health()["status"] == "ok")


def test_events_that_a_receiver_will_never_take_do_not_hold_up_the_rest(tmp_path):
    with (
        webhook(tmp_path, lambda body, _: 400 if b"camera_online" in body else 200) as (settings, taken),
        sending(tmp_path / "g", settings) as (gallery, box),
    ):
        for name in "abc":
            gallery.take(Message(name, 0, event=camera_event(name, None, 0)))
        alert = cross(gallery, 1)
        assert totals(box) == {"sent": 1, "dropped": 3, "waiting": 0} and taken[0]["id"] == alert["id"]


def test_a_ca_file_that_is_no_pem_is_a_settings_error_and_one_spoilt_later_shows_in_health(tmp_path):
    authority, monitor = certificate(tmp_path)[0], Monitor()
    good = authority.read_text()
    with webhook(tmp_path, lambda *_: 200) as (settings, taken), ruled(tmp_path / "g", {}) as gallery:
        file = write_settings(tmp_path, {"a": "a.mp4"}, alerts=[settings | {"ca_file": str(authority)}])
        receivers = load_settings(file).alerts
        authority.write_text("no certificate")
        with pytest.raises(InputError, match=r"ca_file.*PEM"):
            load_settings(file)
        with closing(Outbox(gallery, receivers, monitor)):
            cross(gallery, 1)
            wait_until(lambda: monitor.health().get("failing_receivers") == 1)
            authority.write_text(good)
            assert wait_until(lambda: taken)


def test_the_will_of_a_failed_matcher_is_answered(tmp_path):
    with MqttBroker(tmp_path / "mqtt") as broker, subscribed(broker) as received:
        failed = Client(CallbackAPIVersion.VERSION2)
        failed.username_pw_set(broker.user, broker.password)
        failed.will_set("reid/status", "offline", 1, retain=True)
        failed.connect("127.0.0.1", broker.port)
        wait_until(lambda: failed.loop(0.1) == 0 and failed.is_connected())
        with sending(tmp_path / "g", mqtt_settings(broker)):
            wait_until(lambda: ("reid/status", "online") in received)
            failed.socket().close()
            wait_until(
                lambda: (
                    [text for topic, text in received if topic == "reid/status"]
                    == ["online", "offline", "online"]
                ),
                10,
            )


def test_an_alert_that_the_broker_denies_is_not_counted_as_sent(tmp_path, caplog):
    broker = MqttBroker(tmp_path / "mqtt")
    (tmp_path / "acl").write_text(f"user {broker.user}\ntopic readwrite other/#\n")
    broker.options = (f"acl_file {tmp_path / 'acl'}",)
    with broker, sending(tmp_path / "g", mqtt_settings(broker)) as (gallery, box):
        cross(gallery, 1)
        wait_until(lambda: "denies reid/events" in caplog.text)
        assert totals(box, 0) == {"sent": 0, "dropped": 0, "waiting": 1}


def test_a_broker_without_mqtt_5_is_spoken_to_in_the_older_version():
    versions = []

    def greet():
        with listener:
            while 4 not in versions:
                with listener.accept()[0] as client:
                    versions.append(client.recv(999).partition(b"MQTT")[2][0])
                    client.sendall(bytes([0x20, 2, 0, versions[-1] != 4]))
                    client.recv(999)

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=greet, daemon=True).start()
    assert try_receiver(ReceiverSettings(url=f"mqtt://127.0.0.1:{listener.getsockname()[1]}"))
    assert versions == [5, 4]


@pytest.mark.parametrize("pictures", [False, True])
def test_home_assistant_follows_occupancy_visitors_and_rules(tmp_path, monkeypatch, pictures):
    pass_time(monkeypatch, NOON - time.time())
    monkeypatch.setattr("pipeline.alerts.site_state._VISITORS_SECONDS", 0)

    def entities():
        return {
            each["name"]: each
            for topic, text in dict(received).items()
            if topic.endswith("/config") and text
            for each in [json.loads(text)]
        }

    def state(name):
        return dict(received).get(entities().get(name, {}).get("state_topic"))

    with (
        MqttBroker(tmp_path / "mqtt") as broker,
        subscribed(broker) as received,
        ruled(tmp_path / "g", GATE) as gallery,
        closing(Outbox(gallery, [ReceiverSettings(**mqtt_settings(broker), pictures=pictures)], Monitor())),
    ):
        wait_until(lambda: state("dock/gate occupancy") == "0")
        gallery.add(track("a", 1, "dock", 0, (100, 200), final=False))
        watch(gallery, "dock", 2, 2, "a")
        names = "dock/gate people", "dock occupancy", "site people", "hall people", "Visitors today"
        wait_until(lambda: [*map(state, names)] == ["1", "1", "1", "0", "1"], 10)
        assert json.loads(wait_until(lambda: state("at/the gate")))["identity"] == 1
        assert (
            dict(received).get("reid/picture", "").startswith("\xff\xd8")
            == ("Latest alert" in entities())
            == pictures
        )
        gallery.open_for("model", profile_with({}))
        watch(gallery, "dock", 4, 4)
        wait_until(lambda: "at/the gate" not in entities() and state("dock people") == "0", 10)


def test_a_link_shows_one_picture_until_it_expires_or_its_person_is_erased(tmp_path, monkeypatch):
    monitor = Monitor()
    with (
        webhook(tmp_path, lambda *_: 200) as (settings, taken),
        sending(
            tmp_path / "g", settings | {"pictures": True}, settings | {"name": "plain"}, monitor=monitor
        ) as (gallery, box),
        closing(GalleryService(tmp_path / "g")) as service,
        serving(service, ConsoleSettings(port=0), monitor),
    ):
        alerts = cross(gallery, 1), cross(gallery, 2)
        box.flush(10)
        first, second = (each["picture_url"] for each in taken if "picture_url" in each)
        assert len(taken) == 4 and httpx.get(first).content.startswith(b"\xff\xd8")
        assert httpx.get(first.replace(alerts[0]["id"], alerts[1]["id"])).status_code == 401
        edit(gallery, "erase", identity=alerts[1]["identity"], sightings=[])
        assert httpx.get(second).status_code == 404
        pass_time(monkeypatch, 3602)
        assert httpx.get(first).status_code == 401


def test_apprise_gets_rules_alerts_in_words_and_no_token_is_logged(tmp_path, caplog):
    statuses = [500, 200]
    with (
        webhook(tmp_path, lambda *_: statuses.pop(0)) as (settings, taken),
        ruled(tmp_path / "g", GATE) as gallery,
    ):
        url = settings["url"].replace("http", "json") + "/hunter2"
        with closing(
            Outbox(gallery, [ReceiverSettings(url=url, pictures=True, timezone="UTC")], Monitor())
        ) as box:
            gallery.add(track("a", 1, "hall", 0))
            gallery.add(track("b", 1, "dock", 10, (100, 200)))
            assert box.flush(20) == {"json": {"sent": 1, "dropped": 0, "waiting": 0}}
    assert (taken[0]["title"], taken[0]["message"]) == (
        "at/the gate",
        "person 1 entered dock/gate, at 2026-03-01 12:00:11.2",
    )
    assert base64.b64decode(taken[0]["attachments"][0]["base64"]).startswith(b"\xff\xd8")
    assert "do not reach json" in caplog.text and "hunter2" not in caplog.text
