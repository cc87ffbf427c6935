"""Alerts over MQTT, with availability and Home Assistant's discovery."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, get_args
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from pipeline.alerts.receiver import Undelivered, address_with_login
from pipeline.events import Event
from pipeline.settings.schema import EventType, ReceiverSettings

_TIMEOUT_SECONDS = 5
_KEEP_ALIVE_SECONDS = 15


def slug(name: str) -> str:
    """Gives a form of a name that is safe in a topic and in an entity's id, and is that name's alone."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _client_for(settings: ReceiverSettings) -> Client:
    """It connects once its loop is started."""
    url, client = urlsplit(address_with_login(settings)), Client(CallbackAPIVersion.VERSION2)
    if url.username is not None:
        client.username_pw_set(unquote(url.username), unquote(url.password or ""))
    if url.scheme == "mqtts":
        client.tls_set(str(settings.ca_file) if settings.ca_file else None)
    usual_port = 8883 if url.scheme == "mqtts" else 1883
    client.connect_async(url.hostname or "", url.port or usual_port, _KEEP_ALIVE_SECONDS)
    return client


def try_broker(settings: ReceiverSettings) -> str:
    """Logs in without a will or a word, so that a running site's status stays as it is."""
    client, answers = _client_for(settings), []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    try:
        client.reconnect()
    except OSError as error:
        raise Undelivered(f"the broker cannot be reached ({error.strerror or error})") from None
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not answers and time.monotonic() < deadline and not client.loop(0.2):
        pass
    client.disconnect()
    if not answers or answers[0].is_failure:
        raise Undelivered(
            f"the broker refused the connection ({answers[0]})" if answers else "it does not answer in MQTT"
        )
    return "it accepts the login"


class MqttReceiver:
    def __init__(self, settings: ReceiverSettings, cameras: Callable[[], Iterable[str]]) -> None:
        self._topic, self._discovery, self._cameras = (
            settings.topic.rstrip("/"),
            settings.home_assistant,
            cameras,
        )
        self._status, self._problem = f"{self._topic}/status", "the broker cannot be reached"
        self._connected = threading.Event()
        self._unconfirmed: tuple[str, MQTTMessageInfo] | None = None
        client = self._client = _client_for(settings)
        client.will_set(self._status, "offline", 1, retain=True)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_disconnect = self._greet, lambda *_: self._connected.clear()
        client.loop_start()

    def _greet(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._problem = f"the broker refused the connection ({reason})"
            return
        client.publish(self._status, "online", 1, retain=True)
        template = "{{ dict(value_json, event_type=value_json.type) | tojson }}"
        alerts = {"state_topic": f"{self._topic}/events", "value_template": template}
        self._announce("event", "alerts", "Alerts", event_types=get_args(EventType), **alerts)
        for camera in self._cameras():
            self._announce_camera(camera)
        self._connected.set()

    def _announce_camera(self, camera: str) -> str:
        """Gives the topic of its state."""
        topic = f"{self._topic}/cameras/{slug(camera)}"
        states = {"state_topic": topic, "payload_on": "online", "payload_off": "offline"}
        self._announce(
            "binary_sensor", f"camera_{slug(camera)}", camera, device_class="connectivity", **states
        )
        return topic

    def _announce(self, component: str, key: str, name: str, **facts: Any) -> None:
        if self._discovery:
            site = slug(self._topic)
            device = {"identifiers": [f"reid-pipeline-{site}"], "name": f"reid-pipeline {self._topic}"}
            entity = {"name": name, "unique_id": f"{site}_{key}", "availability_topic": self._status}
            config = json.dumps(entity | facts | {"device": device})
            self._client.publish(f"homeassistant/{component}/{site}/{key}/config", config, 1, retain=True)

    def send(self, event: Event) -> None:
        if not self._connected.wait(_TIMEOUT_SECONDS):
            raise Undelivered(self._problem)
        # The client repeats an unconfirmed message by itself.
        if self._unconfirmed is None or self._unconfirmed[0] != event["id"]:
            if event["type"].startswith("camera_"):
                state = event["type"].removeprefix("camera_")
                self._client.publish(self._announce_camera(event["camera"]), state, 1, retain=True)
            self._unconfirmed = (
                event["id"],
                self._client.publish(f"{self._topic}/events", json.dumps(event), 1),
            )
        try:
            self._unconfirmed[1].wait_for_publish(_TIMEOUT_SECONDS)
        except (RuntimeError, ValueError):
            self._unconfirmed = None
        if self._unconfirmed is None or not self._unconfirmed[1].is_published():
            raise Undelivered("the broker did not confirm")

    def close(self) -> None:
        self._client.publish(self._status, "offline", 1, retain=True)
        self._client.disconnect()
        self._client.loop_stop()
