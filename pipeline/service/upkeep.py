"""The writer's chores: operators' requests, retention, output folders, and the store's files on disk."""

import logging
import math
import threading
import time

from pipeline.gallery import tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.removal import expire
from pipeline.gallery.requests import carry_out, waiting_requests
from pipeline.gallery.store import Span, StoreError
from pipeline.gallery.writer import Writer
from pipeline.service.counts import keep_totals
from pipeline.service.outputs import tidy

log = logging.getLogger(__name__)

# A request that changes nothing. Its answer says that the folders have followed the edits before it.
TIDY = "tidy"
_EXPIRY_SECONDS, _TIDY_SECONDS, _SCRUB_SECONDS = 60, 3600, 86400


class Schedule:
    """Says when each of some recurring chores is due. All are at first."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def is_due(self, chore: str, seconds: float) -> bool:
        due = time.monotonic() >= self._due.get(chore, -math.inf)
        if due:
            self._due[chore] = time.monotonic() + seconds
        return due


class Upkeep:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._schedule, self._unscrubbed = writer, Schedule(), False
        self._scrubbing: threading.Thread | None = None

    def serve_requests(self) -> None:
        store = self._writer.store
        for request in waiting_requests(store):
            if request.action == TIDY:
                tidy(store)
                store.write(request.answered({}))
                continue
            if request.action == "erase":
                self._take_backlog()
            carry_out(self._writer, request)

    def _take_backlog(self) -> None:
        """Matches workers' waiting sightings, so that an erased person's go with the rest."""
        store = self._writer.store
        if store.count(Span(tables.QUEUE)):
            from pipeline.gallery.streams import MOST_IN_STREAM, Inbox

            self._writer.settle()
            inbox = Inbox(store, self._writer.head.model)
            for message in inbox.waiting(read_profile(store).cameras, count=2 * MOST_IN_STREAM):
                self._writer.take(message, growing=False)

    def run_due(self) -> None:
        """Does the chores that are due. Call it often."""
        store = self._writer.store
        # This fails if another writer has taken over, or the gallery's file is gone.
        store.write({})
        self.serve_requests()
        retention = self._writer.head.retention or math.inf
        if self._schedule.is_due("expiry", min(_EXPIRY_SECONDS, retention)):
            keep_totals(store)
            self._unscrubbed |= expire(self._writer)
        if self._schedule.is_due("tidy", min(_TIDY_SECONDS, retention)):
            tidy(store)
        if self._unscrubbed and self._schedule.is_due("scrub", min(_SCRUB_SECONDS, retention)):
            self._unscrubbed, self._scrubbing = False, threading.Thread(target=self._scrub, daemon=True)
            self._scrubbing.start()

    def finish(self) -> None:
        """Leaves nothing that has expired in the folders or the store's files."""
        tidy(self._writer.store)
        if self._scrubbing:
            self._scrubbing.join()
        if self._unscrubbed:
            self._scrub()

    def _scrub(self) -> None:
        try:
            self._writer.store.scrub()
        except StoreError as error:
            log.warning("Expired data may remain in the store's files. %s", error)
