"""Plays a recording on the run's workers: a long one as several stretches at once.

A stretch begins at a rest, just as a run does that goes on after a stop. The rests are foretold from the
packets alone. A stretch is used only if the one before it ends at that very frame, so the results are
those of playing the recording from end to end.
"""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from pipeline.messages import Batch, Message
from pipeline.runtime import player
from pipeline.runtime.cues import Cue
from pipeline.runtime.transport import Stream, ThreadStream, drawn
from pipeline.runtime.workers import Workers
from pipeline.service.footage import first_mark, open_batch
from pipeline.service.models import SiteModels
from stages.reading.outline import marks_every
from stages.reading.recording import Bookmark, Recording

# A stretch that waits for its turn holds so many messages, of about 100 KB each on busy footage.
_WAITING_MESSAGES = 1536
_MOST_MISSES = 3


def stretch_count(cue: Cue) -> int:
    """A short tail is not worth a worker."""
    return max(1, math.ceil(cue.seconds / player.REST_SECONDS - 0.2))


def play_on(workers: Workers, cue: Cue, at_once: int, stack: ExitStack) -> Stream:
    """Starts a cue, and gives the messages that `player.play` would. `stack` ends it."""
    if cue.batch and at_once > 1:
        return stack.enter_context(closing(_in_stretches(workers, cue, cue.batch, at_once)))
    worker = stack.enter_context(workers.least_busy(1 + cue.frames))
    return drawn(stack.enter_context(worker.job(_whole, cue)))


def _whole(site: SiteModels, halt: threading.Event, cue: Cue) -> ThreadStream:
    return ThreadStream(partial(player.play, site, cue), halt)


def _part(
    site: SiteModels, halt: threading.Event, batch: Batch, files: Recording, to_rest: bool
) -> ThreadStream:
    source = partial(player.play_stretch, site, batch, files.copy(), to_rest=to_rest)
    return ThreadStream(source, halt, _WAITING_MESSAGES)


class _Stretch(NamedTuple):
    mark: Bookmark
    messages: Stream
    ending: ExitStack


def _stretches(
    workers: Workers, batch: Batch, files: Recording, frames: int, foretell: bool
) -> Iterator[_Stretch]:
    """The rest of a batch. Each stretch starts when it is drawn, and the last plays on to the end."""
    marks, mark = batch.bookmarks[-1:], first_mark(batch)
    rests = marks_every(player.REST_SECONDS, files, mark, batch.start) if foretell else ()
    for rest in chain(rests, [None]):
        with ExitStack() as stack:
            worker = stack.enter_context(workers.least_busy(1 + frames))
            blank = replace(batch, counts={}, spans=[], bookmarks=marks)
            job = stack.enter_context(worker.job(_part, blank, files, rest is not None))
            stretch = _Stretch(mark, drawn(job), stack.pop_all())
        yield stretch
        marks, mark = [rest], rest or mark


def _in_stretches(
    workers: Workers, cue: Cue, batch: Batch, at_once: int
) -> Generator[Message | None, None, None]:
    files, frames, misses = open_batch(batch, cue.files), cue.frames // stretch_count(cue), 0
    coming, started = _stretches(workers, batch, files, frames, True), deque[_Stretch]()

    def abandon() -> None:
        while started:
            started.pop().ending.close()

    try:
        started += islice(coming, at_once)
        yield player.opening(batch)
        while True:
            before = batch
            for message in started[0].messages:
                if message and message.batch:
                    batch = player.joined(before, message.batch)
                    message = player.concluded(cue, replace(message, batch=batch))
                yield message
                if message and message.ending:
                    return
            started.popleft().ending.close()
            if started[0].mark == first_mark(batch):
                misses = 0
            else:
                abandon()
                coming = _stretches(workers, batch, files, frames, (misses := misses + 1) < _MOST_MISSES)
            started += islice(coming, at_once - len(started))
    finally:
        abandon()
