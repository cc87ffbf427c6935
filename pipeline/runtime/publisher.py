"""A worker's side of a run: it sends its cameras' messages to Redis."""

import logging
import threading
import time
from collections import Counter, deque
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

from pipeline.gallery.reading import check_model, read_head
from pipeline.gallery.redis_store import RedisStore
from pipeline.gallery.store import StoreAway
from pipeline.gallery.streams import PackedMessage, publish
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.runtime.output import Output
from pipeline.runtime.plan import Plan
from pipeline.service.ingest import patiently
from pipeline.service.models import SiteModels

log = logging.getLogger(__name__)

MOST_BUFFERED_BYTES = 256 << 20
_AT_ONCE = 32
_LAST_WAIT_SECONDS = 5


class Publisher:
    """Sends a worker's messages to Redis.

    Live, messages wait in a buffer whose oldest are dropped. A replay waits instead, and drops nothing.
    """

    def __init__(
        self, site: SiteModels, plan: Plan, output: Output, monitor: Monitor, stack: ExitStack
    ) -> None:
        self._model, self._live, self._stop = site.embedder.fingerprint, site.settings.live, plan.stop
        self._store = stack.enter_context(
            closing(patiently(lambda: RedisStore(str(plan.gallery)), plan.stop))
        )
        check_model(read_head(self._store), self._model)
        self.output = output
        output.prepare()
        self._monitor, self._counts = monitor, Counter[str]()
        self._buffer: deque[PackedMessage] = deque()
        self._buffered_bytes = 0
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._sending: list[PackedMessage] = []
        self._failure: BaseException | None = None
        stack.callback(self._closing.set)
        threading.Thread(target=self._work, daemon=True).start()

    def take(self, *messages: Message) -> None:
        for message in messages:
            self._enqueue(PackedMessage.of(message, self._model))

    def _enqueue(self, packed: PackedMessage) -> None:
        with self._changed:
            self._buffer.append(packed)
            self._buffered_bytes += packed.size
            while self._live and self._buffered_bytes > MOST_BUFFERED_BYTES:
                if not self._counts["dropped"]:
                    log.warning("The buffer for Redis is full, so the oldest sightings are being dropped.")
                self._counts["dropped"] += 1
                self._monitor.lost.labels("worker").inc()
                self._buffered_bytes -= self._buffer.popleft().size
            self._changed.notify_all()
            while not self._live and self._waiting and not (self._failure or self._stop.is_set()):
                self._changed.wait(0.25)

    @property
    def _waiting(self) -> int:
        return len(self._buffer) + len(self._sending)

    def chores(self) -> None:
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        try:
            while not self._closing.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: self._buffer, 0.5)
                    self._sending = [
                        self._buffer.popleft() for _ in islice(range(len(self._buffer)), _AT_ONCE)
                    ]
                    self._buffered_bytes -= sum(packed.size for packed in self._sending)
                while self._sending and not patiently(self._send, self._closing):
                    self._closing.wait(0.05)
                with self._changed:
                    self._counts["sent"] += len(self._sending)
                    self._sending = []
                    self._changed.notify_all()
                self._monitor.beat("ok")
        except BaseException as error:
            self._failure = error

    def _send(self) -> bool:
        """False while the matcher is too far behind."""
        if self._closing.is_set():
            raise StoreAway("The run has ended.")
        return publish(self._store, self._sending)

    def finish(self) -> tuple[dict[str, Any], bool]:
        deadline = time.monotonic() + _LAST_WAIT_SECONDS
        while self._waiting and time.monotonic() < deadline:
            time.sleep(0.05)
        dropped = self._counts["dropped"] + self._waiting
        if dropped:
            log.warning("%d messages did not reach Redis.", dropped)
        return {"messages": {"sent": self._counts["sent"], "dropped": dropped}}, not dropped
