"""Carries recordings' messages to the matcher, and merges them in the order of the footage.

Every recording is played by `player.play`: on a thread, in a side process, or by a worker on another machine.
Each of these gives the same thing, a `Stream`.
"""

import heapq
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pipeline.messages import Message
from pipeline.service.ingest import patiently

if TYPE_CHECKING:
    from pipeline.gallery.streams import Inbox

# One camera's messages, with None for each moment of waiting. Asking for the next says that one is stored.
Stream = Iterator[Message | None]
# How far one camera may run ahead of the slowest, in messages.
_AHEAD = 128
_WAIT_SECONDS = 0.2


def in_footage_order(streams: Iterable[Stream]) -> Stream:
    """Merges cameras' streams by time. Nothing goes on until every camera has a next message.

    Once one camera has been interrupted, the others' later sightings are held back too. A run that goes on
    then matches everything in the order of an unbroken one.
    """
    waiting, heads, interrupted = list(enumerate(streams)), list[tuple[float, int, Message, Stream]](), False
    while waiting or heads:
        for index, stream in waiting:
            for message in stream:
                if message:
                    heapq.heappush(heads, (message.time, index, message, stream))
                    break
                yield None
        waiting = []
        if heads:
            _, index, message, stream = heapq.heappop(heads)
            yield replace(message, sightings=[], batch=None) if interrupted else message
            interrupted |= bool(message.ending and message.ending.interrupted)
            waiting = [(index, stream)]


class ThreadStream:
    """Draws messages from a source on a thread of its own, a bounded way ahead."""

    def __init__(
        self, source: Callable[[Callable[[], bool]], Iterable[Message]], stop: threading.Event
    ) -> None:
        """The source is given a function that says when to halt."""
        self._queue: queue.Queue[Message | BaseException] = queue.Queue(_AHEAD)
        self._closing = threading.Event()

        def work() -> None:
            try:
                for message in source(lambda: stop.is_set() or self._closing.is_set()):
                    self._queue.put(message)
            except BaseException as error:
                self._queue.put(error)

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def __iter__(self) -> Stream:
        while True:
            try:
                item = self._queue.get(timeout=_WAIT_SECONDS)
            except queue.Empty:
                yield None
                continue
            if isinstance(item, BaseException):
                raise item
            yield item
            if item.ending:
                return

    def close(self) -> None:
        """Waits for the thread, since a process that ends in the middle of an inference is aborted."""
        self._closing.set()
        while self._thread.is_alive():
            with suppress(queue.Empty):
                self._queue.get(timeout=0.01)


def redis_stream(inbox: "Inbox", camera: str, stop: threading.Event) -> Stream:
    """Reads a worker's stream. Its last message stays until `clear_streams`, since a standby needs it too."""
    after = {camera: "0"}
    while True:
        entries = patiently(lambda: inbox.read(after, _WAIT_SECONDS), stop)
        if not entries:
            yield None
        for entry in entries:
            yield patiently(partial(inbox.message, entry), stop)
            if entry.facts["last"]:
                return
            patiently(partial(inbox.acknowledge, entry), stop)
            after[camera] = entry.id


def clear_streams(inbox: "Inbox", cameras: Iterable[str]) -> None:
    """Ends a replay. A worker that was restarted may have sent its last messages twice."""
    while entries := inbox.read(dict.fromkeys(cameras, "0")):
        for entry in entries:
            inbox.acknowledge(entry)
