"""Passing a gallery's new events to the terminal and the output folder."""

import logging
import time
from collections import Counter, deque
from pathlib import Path

import numpy as np

from pipeline.events import Event, event_seconds
from pipeline.gallery.gallery import Gallery
from pipeline.gallery.reading import find_event, logged_events, whole_sighting
from pipeline.monitoring import Monitor
from pipeline.run.event_file import EventFile
from pipeline.run.report import tell_event
from stages.appearance.crops import resize_crop
from stages.files import decode_jpeg, encode_jpeg

log = logging.getLogger(__name__)

_READER = "output"
_PICTURE_SIZE = 256, 112
_RETRY_SECONDS = 5


class Feed:
    """It reads what was stored, so after a kill the file catches up, with nothing lost or doubled.

    Attributes:
        counts: the file's events by type, and under "dropped" those that its limit of size removed.
    """

    def __init__(self, gallery: Gallery, folder: Path, monitor: Monitor, only_new: bool) -> None:
        self._gallery, self.file, self._monitor = gallery, EventFile(folder), monitor
        self.file.mend()
        self.counts = Counter(event["type"] for event in self.file)
        written = [find_event(gallery.store, event["id"]) for event in deque(self.file, 1)]
        noted = None if only_new else gallery.cursor(_READER)
        self._cursor = max(
            [gallery.head["events"] if noted is None else noted, *(e.number for e in written if e)]
        )
        self._failed_at = -np.inf
        gallery.set_cursor(_READER, self._cursor)

    @property
    def behind(self) -> bool:
        return bool(self._cursor < self._gallery.head["events"])

    def skip_published(self) -> None:
        """Passes over what another matcher has published meanwhile."""
        self._cursor = max(self._cursor, self._gallery.cursor(_READER) or 0)

    def catch_up(self) -> None:
        if not self.behind or time.monotonic() < self._failed_at + _RETRY_SECONDS:
            return
        try:
            if self._failed_at > 0:
                self.file.mend()
            for logged in logged_events(self._gallery.store, self._cursor):
                self._publish(logged.event)
                self._cursor = logged.number
        except OSError as error:
            self._failed_at = time.monotonic()
            log.error(
                "Cannot write to %s: %s. The gallery keeps the events.", self.file.folder, error.strerror
            )
            return
        self._cursor = self._gallery.head["events"]
        self._gallery.set_cursor(_READER, self._cursor)

    def _publish(self, event: Event) -> None:
        self.file.append(event, self._both_pictures(event) if "from" in event else None)
        self.counts[event["type"]] += 1
        self._monitor.events.labels(event["type"]).inc()
        if "from" in event:
            self._monitor.alert_delay.observe(max(0, time.time() - event_seconds(event)))
        tell_event(event)

    def _both_pictures(self, event: Event) -> bytes | None:
        found = (whole_sighting(self._gallery.store, event[side]["sighting"]) for side in ("from", "to"))
        crops = [resize_crop(decode_jpeg(each.pictures[each.best]), *_PICTURE_SIZE) for each in found if each]
        return encode_jpeg(np.hstack(crops)) if crops else None

    def keep_bounds(self) -> None:
        """For a live run, whose events' times are those of their storing."""
        try:
            self.file.expire(time.time() - self._gallery.retention)
            dropped = self.file.trim()
        except OSError as error:
            log.error("Cannot shorten %s: %s.", self.file.path, error.strerror)
            return
        self.counts["dropped"] += dropped
        self._monitor.lost.labels("events.jsonl").inc(dropped)
