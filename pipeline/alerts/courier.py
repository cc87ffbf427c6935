"""Delivery at least once. The gallery's events are the outbox; each receiver has a thread and a cursor."""

import logging
import math
import threading
import time
from contextlib import suppress
from itertools import islice

from pipeline.alerts.filters import Filter, zones_of
from pipeline.alerts.opening import open_receiver
from pipeline.alerts.receiver import Doubted, Receiver, Refused, Undelivered
from pipeline.alerts.site_state import SiteState
from pipeline.events import Event, event_seconds, is_alert
from pipeline.gallery import codec, tables
from pipeline.gallery.reading import Logged, events_after, find_event, json_row
from pipeline.gallery.store import NotLeader
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor
from pipeline.settings.schema import ReceiverSettings
from stages.errors import ReidError

log = logging.getLogger(__name__)

MOST_WAITING = 10_000
LATE_SECONDS = 30
LONGEST_RETRY_SECONDS = 30.0
IDLE_SECONDS = 0.05
_PAGE, _MOST_LOOKED_AHEAD = 32, 1000
# For this long after a receiver has taken a later event, an earlier one that it doubts is to blame.
_PROOF_SECONDS = 5.0


class Courier:
    def __init__(
        self,
        writer: Writer,
        site: SiteState,
        settings: ReceiverSettings,
        label: str,
        key: str,
        monitor: Monitor,
    ) -> None:
        self._writer, self._store, self._site, self._monitor = writer, writer.store, site, monitor
        self.settings, self.label, self._key = settings, label, key
        self._filter = Filter(settings)
        self._sent_ahead: set[int] = set()
        # A new receiver gets what happens from now on.
        self._cursor = json_row(self._store, tables.DELIVERIES, key)
        if self._cursor is None:
            self._advance(writer.head.events)
        self._proven_at, self._tries = -math.inf, 0
        self.sent = self.dropped = 0
        self.stop, self.thread = threading.Event(), threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    @property
    def waiting(self) -> int:
        return int(self._writer.head.events - self._cursor)

    def _work(self) -> None:
        receiver, pause, retry_at = None, 0.0, 0.0
        while not self.stop.wait(0 if self.waiting > 0 and not pause else IDLE_SECONDS):
            due = time.monotonic() >= retry_at
            try:
                receiver = receiver or (open_receiver(self.settings, self._site) if due else None)
                if receiver:
                    receiver.refresh()
                if receiver and due:
                    self._deliver(receiver)
                    if pause:
                        log.info("Alerts reach %s again.", self.label)
                    pause = 0
                    self._monitor.failing_receivers.discard(self)
            except NotLeader:
                self.stop.wait(1)
            except Exception as error:
                if due:
                    self._note_failure(error, first=not pause)
                    pause = min(2 * pause or 0.25, LONGEST_RETRY_SECONDS)
                    retry_at = time.monotonic() + pause
            self._monitor.waiting.labels(self.label).set(self.waiting)
        self._monitor.failing_receivers.discard(self)
        if receiver:
            receiver.close()

    def _note_failure(self, error: Exception, first: bool) -> None:
        self._monitor.failed.labels(self.label).inc()
        self._monitor.failing_receivers.add(self)
        if first:
            # A library's own message may hold the address.
            reason = error if isinstance(error, ReidError) else type(error).__name__
            log.warning("Alerts do not reach %s: %s. They wait, and are tried again.", self.label, reason)

    def _deliver(self, receiver: Receiver) -> None:
        """Up to the next event that is sent, since a later one may be erased meanwhile."""
        if self.waiting <= 0:
            return
        # This fails if another matcher has taken over, whose progress then counts.
        self._store.write({})
        # A store that has lost its data, or its last writes, knows of less than was delivered.
        self._cursor = max(self._cursor, json_row(self._store, tables.DELIVERIES, self._key) or 0)
        newest = self._writer.head.events
        page = list(islice(events_after(self._store, max(self._cursor, newest - MOST_WAITING)), _PAGE))
        for logged in page:
            # What is missing went to the bound, expired or was erased.
            self._drop(logged.number - 1 - self._cursor)
            if self._is_wanted(logged):
                self._advance(logged.number - 1)
                self._send_in_turn(receiver, logged)
                return self._advance(logged.number)
            self._cursor = logged.number
        self._drop(0 if page else newest - self._cursor)
        self._advance(self._cursor if page else newest)

    def _as_sent(self, event: Event) -> Event:
        zones = {"zones": zones_of(event, self._site.profile.cameras)} if "to" in event else {}
        return event | zones | {"late": time.time() - event_seconds(event) > LATE_SECONDS}

    def _is_wanted(self, logged: Logged) -> bool:
        if not logged.send or logged.number in self._sent_ahead:
            return False
        event, wanted = self._as_sent(logged.event), self._filter
        # A correction goes wherever its alert would, and so does the news that the alert stands again.
        about = event.get("corrects") or event.get("restores")
        corrected = find_event(self._store, about) if about else None
        if not self._suits_a_phone(corrected.event if corrected and not event.get("stands") else event):
            return False
        if corrected and (not wanted.types or event["type"] in wanted.types):
            of_its_rules = self.settings.types or not self.settings.rules or "rule" in event
            return (
                bool(of_its_rules)
                and corrected.send
                and wanted.admit(self._as_sent(corrected.event) | {"type": event["type"]})
            )
        return wanted.admit(event) and not wanted.cooling(event)

    def _suits_a_phone(self, event: Event) -> bool:
        """Unless it says otherwise, a person gets no bookkeeping, and no hand-offs where there are rules."""
        if self.settings.kind != "apprise" or self.settings.types:
            return True
        usual = "rule" if self._site.profile.rules else "handoff", "watchlist", "camera_offline"
        return event["type"] in usual

    def _send_in_turn(self, receiver: Receiver, logged: Logged) -> None:
        try:
            try:
                self._send(receiver, logged.event)
            except Doubted:
                if not self._takes_a_later_one(receiver, logged.number):
                    raise
                try:
                    self._send(receiver, logged.event)
                except Doubted as error:
                    raise Refused(f"{error}, and took a later event") from None
        except Refused as error:
            log.warning("%s refused the event %s: %s.", self.label, logged.event["id"], error)
            self._drop(1)

    def _takes_a_later_one(self, receiver: Receiver, number: int) -> bool:
        """Tells a receiver that refuses everything, as for a bad signature, from one that refuses this."""
        if time.monotonic() < self._proven_at + _PROOF_SECONDS and max(self._sent_ahead, default=0) > number:
            return True
        later = list(filter(self._is_wanted, islice(events_after(self._store, number), _MOST_LOOKED_AHEAD)))
        self._tries += 1
        # Each type takes its turn, since a receiver may refuse all of one.
        if by_type := list({each.event["type"]: each for each in later}.values()):
            trial = by_type[self._tries % len(by_type)]
            with suppress(Undelivered, Refused):
                self._send(receiver, trial.event)
                self._sent_ahead.add(trial.number)
                self._proven_at = time.monotonic()
                return True
        return False

    def _send(self, receiver: Receiver, event: Event) -> None:
        sent = self._as_sent(event)
        if self.settings.pictures and self.settings.kind in ("http", "redis") and is_alert(event):
            sent["picture_url"] = self._site.picture_url(event)
        receiver.send(sent)
        self._filter.note_sent(sent)
        self.sent += 1
        self._monitor.delivered.labels(self.label).inc()

    def _drop(self, count: int) -> None:
        self.dropped += max(0, count)
        self._monitor.lost.labels(self.label).inc(max(0, count))

    def _advance(self, number: int) -> None:
        self._store.write({(tables.DELIVERIES, self._key): codec.as_json(number)})
        self._cursor, self._sent_ahead = number, {each for each in self._sent_ahead if each > number}
