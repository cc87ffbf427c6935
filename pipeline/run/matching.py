"""The matcher's side of a run: it takes cameras' messages, and does the gallery writer's chores."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from typing import Any

from pipeline.alerts.outbox import Outbox
from pipeline.console import tell
from pipeline.gallery.gallery import Gallery, patiently, take_lease
from pipeline.gallery.reading import check_model, read_head
from pipeline.gallery.removal import expire
from pipeline.gallery.requests import serve_requests
from pipeline.gallery.store import REPLAY_GALLERY, NotLeader, StoreError, describe_address, open_store
from pipeline.monitoring import Monitor
from pipeline.run.feed import Feed
from pipeline.run.messages import Message
from pipeline.run.output import Output
from pipeline.run.plan import Plan
from pipeline.run.site import Site

log = logging.getLogger(__name__)

USUAL_RETENTION = 7 * 86400.0
_REQUEST_SECONDS = 0.2
_EXPIRY_SECONDS = 60
_FILE_SECONDS = 3600
_SCRUB_SECONDS = 86400


class Stopped(Exception):
    """A standby was told to stop, or has nothing left to wait for."""


class Matching:
    """Whatever it opens, `stack` closes. `key` identifies the run to its output folder."""

    def __init__(self, site: Site, plan: Plan, key: str, monitor: Monitor, stack: ExitStack) -> None:
        self._site, self._plan, self._monitor, self._live = site, plan, monitor, site.settings.live
        self._patience = plan.stop if self._live or plan.role == "matcher" else None
        if plan.gallery is None:
            self.output = stack.enter_context(
                closing(Output(plan.out, key, plan.overwrite, own_gallery=True))
            )
        self._store = stack.enter_context(closing(open_store(plan.gallery or plan.out / REPLAY_GALLERY)))
        check_model(read_head(self._store), site.embedder.fingerprint)
        self._replays_before = self._finished_replays()
        site.calibration()
        sending = self._live or plan.send_alerts
        self.gallery = Gallery(self._store, self._patience, sending)
        self._lead(standby=plan.role == "matcher")
        if plan.gallery is not None:
            # Only now, so that nothing in it is replaced if the gallery cannot be used.
            self.output = stack.enter_context(
                closing(Output(plan.out, key, plan.overwrite, own_gallery=False))
            )
        self.record_settings()
        if plan.gallery is not None:
            log.info(
                "Gallery: %s, with %d people.", describe_address(plan.gallery), self.gallery.matcher.people
            )
        only_new = not (self._live or self.output.resumed or plan.role == "matcher")
        self._feed = Feed(self.gallery, plan.out, monitor, only_new)
        receivers = site.settings.alerts if sending else ()
        self._outbox = stack.enter_context(closing(Outbox(self.gallery, receivers, monitor)))
        self._due: dict[str, float] = {}
        self._unscrubbed = self._warned = False

    def _lead(self, standby: bool) -> None:
        if not standby:
            return take_lease(self._store)
        told = False
        while not patiently(self._store.try_lease, self._patience):
            if not told:
                log.info("Another matcher holds the lease. Standing by.")
            told = True
            self._monitor.beat("standby")
            if self._plan.stop.wait(0.25):
                raise Stopped
        if not self._live and self._finished_replays() != self._replays_before:
            log.info("The other matcher has finished the replay.")
            raise Stopped

    def _finished_replays(self) -> int:
        return int((read_head(self._store) or {}).get("replays", 0))

    def end_shared_replay(self) -> None:
        """Tells a standby that there is nothing left for it."""
        self.gallery.head["replays"] = self._replays_before + 1
        self.gallery.write({})

    def record_settings(self) -> None:
        site, settings = self._site, self._site.settings.gallery
        # A retention beside a url is meant for that gallery, not for a replay's own.
        meant_for_another = self._plan.gallery is None and settings.url is not None
        self.gallery.open_for(
            site.embedder.fingerprint,
            site.profile(self._plan.out),
            None if meant_for_another else settings.retention,
            USUAL_RETENTION if self._live else math.inf,
            site.calibration(),
        )

    def _as_leader(self, work: Callable[[], object]) -> None:
        """A writer that stalled may find that another has taken over. It then stands by."""
        while True:
            try:
                patiently(work, self._patience)
                return
            except NotLeader as error:
                if self._patience is None:
                    raise
                log.warning("%s", error)
                self._lead(standby=True)
                self.record_settings()
                self._feed.skip_published()

    def take(self, message: Message) -> None:
        self._as_leader(lambda: self._take(message))

    def _take(self, message: Message) -> None:
        with self._monitor.match_seconds.time():
            for sighting in message.sightings:
                self.gallery.add(sighting)
        if message.event:
            self.gallery.add_camera_event(message.event)
        self._feed.catch_up()
        if self.gallery.matcher.site.looks.strangers_look_alike and not self._warned:
            self._warned = True
            tell("Strangers look alike here, as in uniforms or infrared, so a match now needs more.")

    def review(self, ids: Collection[str]) -> None:
        """The last pass over a replay's sightings."""
        self._as_leader(lambda: self.gallery.review(ids))
        self._feed.catch_up()

    def chores(self) -> None:
        """To be called when all that was waiting has been taken, so that an erasure covers it."""
        if self._is_due("requests", _REQUEST_SECONDS):
            self._as_leader(self._chores)

    def _chores(self) -> None:
        gallery = self.gallery
        # This fails if another matcher has taken over.
        self._store.write({})
        serve_requests(gallery)
        if self._is_due("expiry", min(_EXPIRY_SECONDS, gallery.retention)):
            self._unscrubbed |= expire(gallery)
        self._feed.catch_up()
        if self._live and self._is_due("file", min(_FILE_SECONDS, gallery.retention)):
            self._feed.keep_bounds()
        if self._unscrubbed and self._is_due("scrub", min(_SCRUB_SECONDS, gallery.retention)):
            self._unscrubbed = False
            threading.Thread(target=self._scrub, daemon=True).start()
        self._monitor.identities.set(gallery.matcher.people)
        self._monitor.sightings.set(len(gallery.filings))
        self._monitor.beat("ok")

    def _scrub(self) -> None:
        try:
            self._store.scrub()
        except StoreError as error:
            log.warning("Expired data may remain in the store's files. %s", error)

    def _is_due(self, chore: str, seconds: float) -> bool:
        due = time.monotonic() >= self._due.get(chore, -math.inf)
        if due:
            self._due[chore] = time.monotonic() + seconds
        return due

    def finish(self) -> tuple[dict[str, Any], bool]:
        """Its part of the summary, and whether every event has reached where it should."""
        self._feed.catch_up()
        receivers = self._outbox.flush(3 if self._live else 30)
        counts = self._feed.counts
        summary = {
            "identities": self.gallery.matcher.people,
            "handoffs": counts["handoff"],
            "corrections": counts["correction"],
            "events_dropped_from_file": counts["dropped"],
            "receivers": receivers,
        }
        unsent = not self._live and any(each["waiting"] or each["dropped"] for each in receivers.values())
        return summary, not (unsent or self._feed.behind)
