"""Tells the gallery how a live run's process is doing, and hears when its settings are to be read again."""

import threading
import time
from contextlib import ExitStack, closing, suppress

from pipeline.gallery import codec, tables
from pipeline.gallery.opening import open_store
from pipeline.gallery.store import Store, row
from pipeline.monitoring import Monitor
from pipeline.runtime.plan import Plan
from pipeline.service.status import REPORT_SECONDS, STOPPED, camera_status
from stages.errors import ReidError

_TICK_SECONDS = 0.5


class Reporter:
    """It has a thread and a connection of its own, since a store that is away must not hold up the cameras.

    Attributes:
        problem: why the settings file was last refused.
    """

    def __init__(self, plan: Plan, monitor: Monitor) -> None:
        self._plan, self._monitor, self._closing = plan, monitor, threading.Event()
        self.problem: str | None = None
        self._request: list[bytes | None] = []
        self._told: dict[str, object] = {}
        self._told_at = 0.0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        with ExitStack() as stack:
            store, ending = None, False
            while not ending:
                ending = self._closing.is_set()
                with suppress(ReidError):
                    store = store or stack.enter_context(closing(open_store(self._plan.gallery or "", False)))
                    self._listen(store)
                    self._report(store, ending)
                self._closing.wait(_TICK_SECONDS)

    def _listen(self, store: Store) -> None:
        before, self._request = self._request, [row(store, *tables.RELOAD)]
        if before and before != self._request:
            self._plan.reload.set()

    def _report(self, store: Store, ending: bool) -> None:
        """At once if something has changed, and otherwise now and then."""
        rows = {name: camera_status(camera) for name, camera in self._monitor.cameras().items()}
        if self._plan.role != "worker" and self._monitor.health()["status"] != "stalled":
            rows[tables.RUN[1]] = {"at": time.time(), "state": "running"}
        for facts in rows.values():
            facts |= {"problem": self.problem} | ({"state": STOPPED} if ending else {})
        gist: dict[str, object] = {
            name: (own["state"], own.get("shapes"), own["problem"]) for name, own in rows.items()
        }
        if gist != self._told or time.monotonic() > self._told_at + REPORT_SECONDS:
            gone = {(tables.STATUS, name): None for name in self._told if name and name not in rows}
            store.post(gone | {(tables.STATUS, name): codec.as_json(own) for name, own in rows.items()})
            self._told, self._told_at = gist, time.monotonic()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)
