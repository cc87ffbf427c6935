"""A matcher's side of the streams.

An entry is deleted once its message has been stored. A matcher that takes over reads whatever is left,
and the gallery ignores what it has seen.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from pipeline.cluster.wire import Notice, stream_of
from pipeline.gallery.gallery import patiently
from pipeline.gallery.redis_store import RedisStore
from pipeline.run.messages import Message
from pipeline.run.plan import Plan
from pipeline.run.site import Site

log = logging.getLogger(__name__)

_AT_ONCE = 64


class Inbox:
    def __init__(self, site: Site, plan: Plan) -> None:
        self._site, self._stop, self._store = site, plan.stop, RedisStore(str(plan.gallery))
        self._foreign: set[str] = set()

    def waiting(self, seconds: float) -> Iterator[Message]:
        """Live: what has come, or the first to come within that time."""
        notices = self._read(dict.fromkeys(self._site.settings.cameras, b"0"), seconds)
        for notice in sorted(notices, key=lambda each: each.facts["time"]):
            yield from self._handle(notice)

    def in_order(self) -> Iterator[Message | None]:
        """A replay: all messages in footage order, and None for each moment of waiting.

        Each camera's next message is its watermark, so nothing goes on until every camera has one.
        """
        read_to = dict.fromkeys(self._site.settings.cameras, b"0")
        queues: dict[str, deque[Notice]] = defaultdict(deque)
        while read_to and not self._stop.is_set():
            if empty := {camera: last for camera, last in read_to.items() if not queues[camera]}:
                for notice in self._read(empty, 0.2):
                    queues[notice.camera].append(notice)
                    read_to[notice.camera] = notice.id
                yield None
                continue
            notice = queues[min(read_to, key=lambda camera: queues[camera][0].facts["time"])].popleft()
            yield from self._handle(notice)
            if notice.facts["last"]:
                del read_to[notice.camera]

    def _read(self, after: dict[str, bytes], seconds: float) -> list[Notice]:
        cameras = {stream_of(camera).encode(): camera for camera in after}

        def read() -> Iterable:
            with self._store.client() as redis:
                found = redis.xread(
                    {stream_of(c): last for c, last in after.items()}, _AT_ONCE, round(1000 * seconds)
                )
            return found or ()

        found = patiently(read, self._stop)
        return [Notice.of(cameras[stream], *entry) for stream, entries in found for entry in entries]

    def _handle(self, notice: Notice) -> Iterator[Message]:
        message = patiently(lambda: notice.message(self._store), self._stop)
        if notice.facts["model"] != self._site.embedder.fingerprint:
            if notice.camera not in self._foreign:
                log.error(
                    "The worker for %s has another appearance model. Its sightings are dropped.",
                    notice.camera,
                )
            self._foreign.add(notice.camera)
            message = replace(message, sightings=[])
        yield message
        # A standby needs a recording's last message too, until the replay's files are written.
        if self._site.settings.live or not notice.facts["last"]:
            patiently(lambda: notice.acknowledge(self._store), self._stop)

    def clear(self) -> None:
        """Ends a replay. A worker that was restarted may have sent its last messages twice."""
        while notices := self._read(dict.fromkeys(self._site.settings.cameras, b"0"), 0.01):
            for notice in notices:
                patiently(partial(notice.acknowledge, self._store), self._stop)

    def close(self) -> None:
        self._store.close()
