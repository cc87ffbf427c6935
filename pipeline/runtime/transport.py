"""Carries recordings' messages to the matcher, and merges them in the order of the footage.

Every recording is played by `player.play`: on a thread, in a side process, or by a worker on another machine.
Each of these gives the same thing, a `Stream`.
"""

import heapq
import queue
import threading
import time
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
_AT_ONCE = 64
_WAIT_SECONDS, _REDIS_WAIT_SECONDS = 0.05, 0.2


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


def in_groups(messages: Stream, seconds: float, most: int) -> Iterator[list[Message]]:
    """What has come in each period of so many seconds, which may be nothing. With 0, each comes at once."""
    group, due = list[Message](), time.monotonic() + seconds
    try:
        for message in messages:
            group += [message] if message else []
            if time.monotonic() >= due or len(group) >= most:
                yield group
                group, due = [], time.monotonic() + seconds
    except Exception:
        yield group
        raise
    yield group


class Mailbox:
    """A bounded queue of messages from other threads. A sender's error is raised in its turn."""

    def __init__(self, size: int) -> None:
        self._queue = queue.Queue[Message | BaseException](size)
        self._error: BaseException | None = None
        self.put = self._queue.put

    def fill(self, messages: Iterable[Message]) -> None:
        try:
            for message in messages:
                self.put(message)
        except BaseException as error:
            self.put(error)

    def take(self, senders: Iterable[threading.Thread] | None = None) -> list[Message] | None:
        """Some of what has come, after a short wait if nothing has. None once all of `senders` have ended."""
        ended = senders is not None and not any(each.is_alive() for each in senders)
        messages: list[Message] = []
        with suppress(queue.Empty):
            while not self._error and len(messages) < _AT_ONCE:
                item = self._queue.get(block=not (ended or messages), timeout=_WAIT_SECONDS)
                if isinstance(item, BaseException):
                    self._error = item
                else:
                    messages.append(item)
        if self._error and not messages:
            error, self._error = self._error, None
            raise error
        return None if ended and not messages else messages


class ThreadStream:
    """Draws messages from a source on a thread of its own, a bounded way ahead."""

    def __init__(
        self,
        source: Callable[[Callable[[], bool]], Iterable[Message]],
        stop: threading.Event,
        ahead: int = _AHEAD,
    ) -> None:
        """The source is given a function that says when to halt."""
        self._mailbox, self._closing = Mailbox(ahead), threading.Event()
        messages = source(lambda: stop.is_set() or self._closing.is_set())
        self._thread = threading.Thread(target=self._mailbox.fill, args=(messages,), daemon=True)
        self._thread.start()

    def waiting(self) -> list[Message] | None:
        return self._mailbox.take([self._thread])

    def close(self) -> None:
        self._closing.set()
        discard_the_rest(self.waiting)


def discard_the_rest(waiting: Callable[[], list[Message] | None]) -> None:
    """Waits for the senders' threads, since a process that ends in the middle of an inference is aborted."""
    while True:
        with suppress(Exception):
            if waiting() is None:
                return


def drawn(stream: ThreadStream) -> Stream:
    """The messages of a stream, which may be in another process."""
    while (messages := stream.waiting()) is not None:
        yield from messages if messages else [None]


def redis_stream(inbox: "Inbox", camera: str, stop: threading.Event) -> Stream:
    """Reads a worker's stream. Its last message stays until `clear_streams`, since a standby needs it too."""
    after = {camera: "0"}
    while True:
        entries = patiently(lambda: inbox.read(after, _REDIS_WAIT_SECONDS), stop)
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
