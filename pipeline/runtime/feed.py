"""Passes a gallery's new events to the terminal and the output folder."""

import logging
import time
from collections import Counter, deque
from itertools import takewhile

import numpy as np

from pipeline.events import Event, event_seconds, is_alert
from pipeline.gallery import codec, tables
from pipeline.gallery.pictures import alert_picture
from pipeline.gallery.profile import Profile, read_profile
from pipeline.gallery.reading import events_after, find_event, json_row
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor
from pipeline.printing import is_dated
from pipeline.runtime.output import Output
from pipeline.runtime.report import tell_event
from pipeline.service.event_file import EventFile
from pipeline.service.outputs import register_folder
from pipeline.service.upkeep import Schedule

log = logging.getLogger(__name__)

_CURSOR = tables.DELIVERIES, "output"
_RETRY_SECONDS, _TRIM_SECONDS = 5, 60


class Feed:
    """Writes events to the output folder.

    It reads what was stored, so after a kill the file catches up, with nothing lost or doubled.

    With `only_new`, a folder that starts afresh gets no earlier events that other runs have left unwritten.

    Attributes:
        counts: the file's events by type, and under "dropped" those that its limit of size removed.
    """

    def __init__(self, writer: Writer, output: Output, monitor: Monitor, live: bool, only_new: bool) -> None:
        self._writer, self._store, self._monitor, self._live = writer, writer.store, monitor, live
        self._file, self._failed_at, self._schedule = EventFile(output.folder), -np.inf, Schedule()
        self._told_zone = ""
        self._file.mend()
        self.counts = Counter(event["type"] for event in self._file)
        written = [find_event(self._store, event["id"]) for event in deque(self._file, 1)]
        noted = None if only_new and not output.continuing else json_row(self._store, *_CURSOR)
        self._cursor = max(
            [writer.head.events if noted is None else noted, *(e.number for e in written if e)]
        )
        self._store.write({_CURSOR: codec.as_json(self._cursor)})
        register_folder(writer, output.folder, self._cursor + 1, live, afresh=not output.continuing)

    @property
    def behind(self) -> bool:
        return bool(self._cursor < self._writer.head.events)

    def register(self) -> None:
        """Takes up the folder again after a lost lease, past what another matcher has published meanwhile."""
        self._cursor = max(self._cursor, json_row(self._store, *_CURSOR) or 0)
        register_folder(self._writer, self._file.folder, self._cursor + 1, self._live, afresh=False)

    def catch_up(self) -> None:
        if not self.behind or time.monotonic() < self._failed_at + _RETRY_SECONDS:
            return
        # This fails if another matcher has taken over, whose events are not ours to publish.
        self._store.write({})
        newest, profile = self._writer.head.events, read_profile(self._store)
        try:
            if self._failed_at > 0:
                self._file.mend()
            for logged in takewhile(
                lambda each: each.number <= newest, events_after(self._store, self._cursor)
            ):
                self._publish(logged.event, profile)
                self._cursor = logged.number
        except OSError as error:
            self._failed_at = time.monotonic()
            log.error(
                "Cannot write to %s: %s. The gallery keeps the events.", self._file.folder, error.strerror
            )
            return
        self._cursor = newest
        self._store.write({_CURSOR: codec.as_json(self._cursor)})

    def _publish(self, event: Event, profile: Profile) -> None:
        self._file.append(event, alert_picture(self._store, event) if is_alert(event) else None)
        self.counts[event["type"]] += 1
        self._monitor.events.labels(event["type"]).inc()
        if is_alert(event):
            self._monitor.alert_delay.observe(max(0, time.time() - event_seconds(event)))
        if profile.zone_name != self._told_zone and is_dated(event["time"]):
            self._told_zone = profile.zone_name
            log.info("Times are in the zone %s.", profile.zone_name)
        tell_event(event, bool(profile.rules), profile.zone)

    def keep_to_size(self) -> None:
        if not (self._live and self._schedule.is_due("trim", _TRIM_SECONDS)):
            return
        try:
            dropped = self._file.trim()
        except OSError as error:
            log.error("Cannot shorten %s: %s.", self._file.path, error.strerror)
            return
        self.counts["dropped"] += dropped
        self._monitor.lost.labels("events.jsonl").inc(dropped)
