"""Delivery at least once. The gallery's events are the outbox; each receiver has a thread and a cursor."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

from pipeline.alerts.receiver import Receiver, Refused
from pipeline.alerts.rules import Rules, zones_of
from pipeline.digests import digest
from pipeline.events import Event, event_seconds
from pipeline.gallery import codec, tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import events_after, find_event, json_row
from pipeline.gallery.store import NotLeader
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor
from pipeline.settings.schema import ReceiverSettings
from pipeline.settings.values import public_url
from stages.errors import ReidError

if TYPE_CHECKING:
    from pipeline.alerts.redis_stream import StreamReceiver
    from pipeline.alerts.webhook import WebhookReceiver

log = logging.getLogger(__name__)

MOST_WAITING = 10_000
LATE_SECONDS = 30
LONGEST_RETRY_SECONDS = 30.0
_IDLE_SECONDS = 0.05


def _open_receiver(settings: ReceiverSettings, cameras: Callable[[], Iterable[str]]) -> Receiver:
    if settings.kind == "mqtt":
        from pipeline.alerts.mqtt import MqttReceiver

        return MqttReceiver(settings, cameras)
    if settings.kind == "http":
        from pipeline.alerts.webhook import WebhookReceiver

        return WebhookReceiver(settings)
    from pipeline.alerts.redis_stream import StreamReceiver

    return StreamReceiver(settings)


def try_receiver(settings: ReceiverSettings) -> str:
    """Connects and logs in, and sends no alert. Says how far that went, or raises ReidError."""
    if settings.kind == "mqtt":
        from pipeline.alerts.mqtt import try_broker

        return try_broker(settings)
    with closing(cast("WebhookReceiver | StreamReceiver", _open_receiver(settings, list))) as receiver:
        return receiver.ping()


class _Courier:
    def __init__(
        self, writer: Writer, settings: ReceiverSettings, label: str, key: str, monitor: Monitor
    ) -> None:
        self._writer, self._settings, self.label, self._key = writer, settings, label, key
        self._store, self._cameras = writer.store, read_profile(writer.store).cameras
        self._rules, self._monitor = Rules(settings), monitor
        # A new receiver gets what happens from now on.
        self._cursor = json_row(self._store, tables.DELIVERIES, key)
        if self._cursor is None:
            self._advance(writer.head.events)
        self.sent = self.dropped = 0
        self.stop, self.thread = threading.Event(), threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    @property
    def waiting(self) -> int:
        return int(self._writer.head.events - self._cursor)

    def _camera_names(self) -> list[str]:
        # The settings may have been reloaded.
        with suppress(ReidError):
            self._cameras = read_profile(self._store).cameras
        return list(self._cameras)

    def _work(self) -> None:
        pause = 0.0
        with closing(_open_receiver(self._settings, self._camera_names)) as receiver:
            while not self.stop.wait(pause or (0 if self.waiting > 0 else _IDLE_SECONDS)):
                try:
                    if self.waiting > 0:
                        self._deliver(receiver)
                    if pause:
                        log.info("Alerts reach %s again.", self.label)
                    pause = 0
                except NotLeader:
                    self.stop.wait(1)
                except ReidError as error:
                    self._monitor.failed.labels(self.label).inc()
                    if not pause:
                        log.warning(
                            "Alerts do not reach %s: %s. They wait, and are tried again.", self.label, error
                        )
                    pause = min(2 * pause or 0.25, LONGEST_RETRY_SECONDS)
                self._monitor.waiting.labels(self.label).set(self.waiting)

    def _deliver(self, receiver: Receiver) -> None:
        """Up to the next event that is sent, since a later one may be erased meanwhile."""
        # This fails if another matcher has taken over, whose progress then counts.
        self._store.write({})
        # A store that has lost its data, or its last writes, knows of less than was delivered.
        self._cursor = max(self._cursor, json_row(self._store, tables.DELIVERIES, self._key) or 0)
        newest, self._cameras = self._writer.head.events, read_profile(self._store).cameras
        page = list(islice(events_after(self._store, max(self._cursor, newest - MOST_WAITING)), 32))
        for logged in page:
            # What is missing went to the bound, expired or was erased.
            self._drop(logged.number - 1 - self._cursor)
            event = self._as_sent(logged.event)
            if logged.send and self._wanted(event):
                self._advance(logged.number - 1)
                self._send(receiver, event)
                return self._advance(logged.number)
            self._cursor = logged.number
        self._drop(0 if page else newest - self._cursor)
        self._advance(self._cursor if page else newest)

    def _as_sent(self, event: Event) -> Event:
        zones = {"zones": zones_of(event, self._cameras)} if "to" in event else {}
        return event | zones | {"late": time.time() - event_seconds(event) > LATE_SECONDS}

    def _wanted(self, event: Event) -> bool:
        # A correction goes wherever its alert would.
        corrected = find_event(self._store, event["corrects"]) if "corrects" in event else None
        if corrected and (not self._settings.types or "correction" in self._settings.types):
            return corrected.send and self._rules.admit(
                self._as_sent(corrected.event) | {"type": "correction"}
            )
        return self._rules.admit(event) and not self._rules.cooling(event)

    def _send(self, receiver: Receiver, event: Event) -> None:
        try:
            receiver.send(event)
        except Refused as error:
            log.warning("%s refused the event %s: %s.", self.label, event["id"], error)
            return self._drop(1)
        self._rules.note_sent(event)
        self.sent += 1
        self._monitor.delivered.labels(self.label).inc()

    def _drop(self, count: int) -> None:
        self.dropped += max(0, count)
        self._monitor.lost.labels(self.label).inc(max(0, count))

    def _advance(self, number: int) -> None:
        self._store.write({(tables.DELIVERIES, self._key): codec.as_json(number)})
        self._cursor = number


class Outbox:
    def __init__(self, writer: Writer, receivers: Sequence[ReceiverSettings], monitor: Monitor) -> None:
        self._couriers: list[_Courier] = []
        seen: Counter[str] = Counter()
        for settings in receivers:
            label = settings.name or public_url(settings.url)
            # Without the login and query, so that a new password keeps the receiver's place.
            key = settings.name or digest(label, urlsplit(settings.url).path, settings.topic, settings.stream)
            seen.update({label, key})
            label += f" ({seen[label]})" if seen[label] > 1 else ""
            self._couriers.append(_Courier(writer, settings, label, f"{key}/{seen[key]}", monitor))

    def flush(self, seconds: float) -> dict[str, dict[str, int]]:
        """Waits that long at most for the receivers to catch up, and gives each one's counts."""
        deadline = time.monotonic() + seconds
        while any(courier.waiting > 0 for courier in self._couriers) and time.monotonic() < deadline:
            time.sleep(_IDLE_SECONDS)
        for courier in self._couriers:
            if courier.waiting > 0:
                log.warning(
                    "%s is %d events behind. They wait in the gallery.", courier.label, courier.waiting
                )
        return {c.label: {"sent": c.sent, "dropped": c.dropped, "waiting": c.waiting} for c in self._couriers}

    def close(self) -> None:
        for courier in self._couriers:
            courier.stop.set()
        deadline = time.monotonic() + 2
        for courier in self._couriers:
            courier.thread.join(max(0, deadline - time.monotonic()))
