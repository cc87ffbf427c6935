"""Takes cameras' messages into a gallery. Live runs, replays and `Site` all come this way."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress

from pipeline.gallery.opening import take_lease
from pipeline.gallery.reading import check_model, read_head
from pipeline.gallery.store import NotLeader, Result, Store, StoreAway, StoreError
from pipeline.gallery.writer import Writer
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.service.models import SiteModels
from pipeline.service.upkeep import Schedule, Upkeep

log = logging.getLogger(__name__)

USUAL_RETENTION = 7 * 86400.0
_CHORE_SECONDS = 0.2
# An open track that has had no revision for this long has lost its worker.
_ABANDONED_SECONDS = 120


class Stopped(Exception):
    """A standby was told to stop, or has nothing left to wait for."""


def patiently(
    attempt: Callable[[], Result], stop: threading.Event | None, meanwhile: Callable = bool
) -> Result:
    """Waits for a store that is away, until `stop` is set. Without `stop` it does not wait."""
    told = False
    while True:
        try:
            return attempt()
        except StoreAway as error:
            if stop is None or stop.is_set():
                raise
            if not told:
                log.warning("%s Trying again until it works.", error)
            told = True
            with suppress(StoreError):
                meanwhile()
            stop.wait(1)


class Ingest:
    """Holds a gallery's lease and writes it. Call `lead` and then `open` before anything else.

    Args:
        live: the cameras are live, and not a replay's.
        send: whether its events are for the receivers of alerts.
        retention: for the gallery, if the settings have one that is meant for it.
        patience: while this is given and not set, a store that is away and a lost lease are waited for.

    Attributes:
        on_return: called when it has the lease again after losing it.
    """

    def __init__(
        self,
        store: Store,
        models: SiteModels,
        monitor: Monitor,
        *,
        live: bool,
        send: bool,
        retention: float | None,
        patience: threading.Event | None = None,
    ) -> None:
        self._models, self._monitor, self._live = models, monitor, live
        self._retention, self._patience = retention, patience
        self.writer = Writer(store, send, replaying=not live)
        self.on_return: Callable[[], object] = self.open
        self._upkeep, self._schedule = Upkeep(self.writer), Schedule()
        check_model(read_head(store), models.embedder.fingerprint)
        models.calibration()

    def lead(self, standby: bool = False) -> None:
        """Takes the lease. A standby waits for it for as long as it takes."""
        if not (standby and self._patience):
            return take_lease(self.writer.store)
        told = False
        while not patiently(self.writer.store.try_lease, self._patience):
            if not told:
                log.info("Another matcher holds the lease. Standing by.")
            told = True
            self._monitor.beat("standby")
            if self._patience.wait(0.25):
                raise Stopped

    def open(self) -> None:
        """Makes the gallery if need be. Tracks that an earlier live run left open are taken as finished."""
        self.record_settings()
        if self._live:
            self.writer.settle()

    def record_settings(self) -> None:
        models, usual = self._models, USUAL_RETENTION if self._live else math.inf
        self.writer.open_for(
            models.embedder.fingerprint, models.profile(), self._retention, usual, models.calibration()
        )

    def take(self, *messages: Message) -> None:
        with (
            self._monitor.match_seconds.time() if any(each.sightings for each in messages) else nullcontext()
        ):
            self.as_leader(lambda: self.writer.take(*messages))

    def chores(self) -> None:
        """Does the upkeep. Call it when all that was waiting has been taken, so that an erasure covers it."""
        if self._schedule.is_due("chores", _CHORE_SECONDS):
            self.as_leader(self._upkeep.run_due)
            if self._live and self._schedule.is_due("settling", _ABANDONED_SECONDS):
                self.as_leader(lambda: self.writer.settle(_ABANDONED_SECONDS))
            self._monitor.identities.set(self.writer.head.people)
            self._monitor.sightings.set(self.writer.head.sightings)
            self._monitor.beat("ok")

    def finish(self) -> None:
        self.writer.store.write({})
        self._upkeep.finish()

    def as_leader(self, work: Callable[[], Result]) -> Result:
        """Does some work under the lease.

        If another writer has taken over, it stands by and then tries again.
        """
        lost = False
        while True:
            try:
                if lost:
                    self.lead(standby=True)
                    patiently(self.on_return, self._patience)
                # A full store may get its room back through expiry or an erasure.
                return patiently(work, self._patience, self._upkeep.run_due)
            except NotLeader as error:
                # A live site goes on, even in a store that has lost its data. A replay would be incomplete.
                if self._patience is None and (lost or not self._live):
                    raise
                log.warning("%s", error)
                lost = True
