"""Alerts over MQTT, with availability and the states that Home Assistant shows."""

import json
import queue
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from pipeline.alerts.home_assistant import discovery, topic_of
from pipeline.alerts.receiver import Undelivered, address_with_login
from pipeline.alerts.site_state import SiteState
from pipeline.events import Event, is_alert
from pipeline.settings.schema import ReceiverSettings

_TIMEOUT_SECONDS = 5
_KEEP_ALIVE_SECONDS = 15
_REFRESH_SECONDS, _REASSURE_SECONDS = 0.5, 60
_OLD_BROKER = "Unsupported protocol version"


class _Connection:
    """Tries MQTT 5, whose broker says when it denies a message, and else 3.1.1.

    With a `status` topic, it leaves a will there.

    Attributes:
        count: how often it has connected.
        doubted: the broker has since said that it is offline.
    """

    def __init__(self, settings: ReceiverSettings, status: str | None) -> None:
        self._settings, self._status = settings, status
        self._connected, self._answered = threading.Event(), threading.Event()
        self._problem, self.count, self.doubted = "the broker cannot be reached", 0, False
        self._start(MQTTv5)

    def _start(self, protocol: Any) -> None:
        url, self._protocol = urlsplit(address_with_login(self._settings)), protocol
        self._receipts: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        client = self.client = Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        if url.username is not None:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if url.scheme == "mqtts":
            client.tls_set(str(self._settings.ca_file) if self._settings.ca_file else None)
        if self._status:
            client.will_set(self._status, "offline", 1, retain=True)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_disconnect = self._greet, lambda *_: self._connected.clear()
        client.on_connect_fail, client.on_message = lambda *_: self._answered.set(), self._hear
        client.on_publish = lambda _client, _data, number, reason, _properties: self._receipts.put(
            (number, reason)
        )
        usual_port = 8883 if url.scheme == "mqtts" else 1883
        client.connect_async(url.hostname or "", url.port or usual_port, _KEEP_ALIVE_SECONDS)
        client.loop_start()

    def _greet(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._problem = f"the broker refused the connection ({reason})"
        else:
            self.count += 1
            if self._status:
                client.subscribe(self._status, 1)
            self._connected.set()
        self._answered.set()

    def _hear(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        # The will of a matcher that has failed may come long after its successor has connected.
        self.doubted |= message.payload != b"online"

    def is_up(self, patience: float) -> bool:
        self._answered.wait(patience)
        if _OLD_BROKER in self._problem and self._protocol == MQTTv5:
            self.close()
            self._answered.clear()
            self._start(MQTTv311)
            self._answered.wait(patience)
        return self._connected.is_set()

    def require(self) -> None:
        if not self.is_up(_TIMEOUT_SECONDS):
            raise Undelivered(self._problem)

    def confirmed(self, topic: str, payload: str | bytes) -> None:
        """Publishes, and waits for the broker's word."""
        self.forget_receipts()
        number, deadline = self.client.publish(topic, payload, 1).mid, time.monotonic() + _TIMEOUT_SECONDS
        with suppress(queue.Empty):
            while (receipt := self._receipts.get(timeout=max(0, deadline - time.monotonic())))[0] != number:
                pass
            if receipt[1].is_failure:
                raise Undelivered(f"the broker denies {topic} ({receipt[1]})")
            return
        raise Undelivered("the broker did not confirm")

    def forget_receipts(self) -> None:
        while not self._receipts.empty():
            self._receipts.get()

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


def try_broker(settings: ReceiverSettings) -> str:
    """Logs in without a will or a word, so that a running site's status stays as it is."""
    connection = _Connection(settings, None)
    try:
        connection.require()
    finally:
        connection.close()
    return "it accepts the login"


class MqttReceiver:
    def __init__(self, settings: ReceiverSettings, site: SiteState) -> None:
        self._settings, self._site, self._root = settings, site, settings.topic.rstrip("/")
        self._status = f"{self._root}/status"
        self._connection, self._connections = _Connection(settings, self._status), 0
        # What the broker retains, as far as we know, by topic.
        self._retained: dict[str, str] = {}
        self._announced: tuple[object, dict[str, str]] = None, {}
        self._refreshed_at = self._reassured_at = -float("inf")

    def refresh(self) -> None:
        connection, now = self._connection, time.monotonic()
        if not connection.is_up(0) or now < self._refreshed_at + _REFRESH_SECONDS:
            return
        if self._connections != connection.count:
            self._retained = dict.fromkeys(self._retained, "unknown")
        if (
            self._connections != connection.count
            or connection.doubted
            or now > self._reassured_at + _REASSURE_SECONDS
        ):
            self._connections, connection.doubted, self._reassured_at = connection.count, False, now
            connection.client.publish(self._status, "online", 1, retain=True)
        self._refreshed_at, wanted = now, self._states() if self._settings.home_assistant else {}
        # An empty message removes an entity whose camera, zone or rule is gone.
        for topic, payload in (dict.fromkeys(self._retained, "") | wanted).items():
            if self._retained.get(topic) != payload:
                connection.client.publish(topic, payload, 1, retain=True)
        self._retained = wanted
        connection.forget_receipts()

    def _states(self) -> dict[str, str]:
        if (profile := self._site.profile) is not self._announced[0]:
            entities = discovery(self._root, profile, self._settings.pictures)
            self._announced = profile, {topic: json.dumps(each) for topic, each in entities.items()}
        counts = {
            topic_of(self._root, "occupancy", name): str(count)
            for name, count in self._site.occupancy().items()
        }
        return (
            self._announced[1] | counts | {f"{self._root}/visitors_today": str(self._site.visitors_today())}
        )

    def send(self, event: Event) -> None:
        connection, text = self._connection, json.dumps(event)
        connection.require()
        self.refresh()
        if event["type"].startswith("camera_"):
            state = event["type"].removeprefix("camera_")
            connection.client.publish(topic_of(self._root, "cameras", event["camera"]), state, 1, retain=True)
        # First, so that an automation finds it there. It is not retained, since no erasure could reach it.
        if self._settings.pictures and is_alert(event) and (picture := self._site.picture(event)):
            connection.client.publish(f"{self._root}/picture", picture, 1)
        connection.confirmed(f"{self._root}/events", text)
        if "rule" in event:
            connection.client.publish(topic_of(self._root, "rules", event["rule"]), text, 1)

    def close(self) -> None:
        if self._connection.is_up(0):
            with suppress(RuntimeError, ValueError):
                self._connection.client.publish(self._status, "offline", 1, retain=True).wait_for_publish(1)
        self._connection.close()
