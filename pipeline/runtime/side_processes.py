"""Workers on this machine. They play some of a replay's cameras, since Python runs one thread at a time."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from pipeline.messages import Message
from pipeline.runtime.cues import Cue
from pipeline.runtime.player import play
from pipeline.service.models import SiteModels, limit_threads
from stages.cores import usable_cores
from stages.errors import ReidError

# Each has its own copies of the networks. Four keep about sixteen cores busy.
_MOST_PROCESSES = 4
# Fewer frames do not repay the start of a process.
_FRAMES_PER_PROCESS = 600


def shares(frames: Mapping[str, int], processes: int | None) -> list[list[str]]:
    """The cameras of each process, from how many frames each camera has."""
    cores = usable_cores()
    # With more cameras than cores, a second core is kept busy by threads alone.
    useful = cores if len(frames) <= cores else cores // 2
    count = processes or min(useful, _MOST_PROCESSES, sum(frames.values()) // _FRAMES_PER_PROCESS)
    groups: list[list[str]] = [[] for _ in range(max(1, min(count, len(frames))))]
    for name in sorted(frames, key=lambda name: -frames[name]):
        min(groups, key=lambda group: (sum(frames[each] for each in group), len(group))).append(name)
    return groups


class SideProcess:
    """A process that plays some cameras. It keeps nothing, and ends with this one however that ends."""

    def __init__(self, site: SiteModels, halt: threading.Event) -> None:
        """`site` has its cameras, and no models loaded yet."""
        context, self._halt = multiprocessing.get_context("spawn"), halt
        self._site, self._telling = site, threading.Lock()
        self._orders, theirs = context.Pipe()
        pipes = {name: context.Pipe(duplex=False) for name in site.cameras}
        self._items = {name: receiving for name, (receiving, _) in pipes.items()}
        outlets = {name: sending for name, (_, sending) in pipes.items()}
        self._process = context.Process(target=_serve, args=(theirs, outlets), daemon=True)
        self._process.start()
        for end in (theirs, *outlets.values()):
            end.close()

    def load_models(self) -> None:
        """Has the process load its models.

        Call it once this process has them, so that nothing is downloaded or converted twice.
        """

        def pass_on_halt() -> None:
            self._halt.wait()
            self._order(None)

        self._order(self._site)
        threading.Thread(target=pass_on_halt, daemon=True).start()

    def wait_until_ready(self) -> None:
        self._next(self._orders)

    def play(self, cue: Cue) -> Iterator[Message]:
        self._order(cue)
        while not (message := self._next(self._items[cue.camera])).ending:
            yield message
        yield message

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _order(self, order: SiteModels | Cue | None) -> None:
        # If the process is gone, those who wait for it say so.
        with self._telling, suppress(OSError):
            self._orders.send(order)

    def _next(self, pipe: Connection) -> Any:
        try:
            item = pipe.recv()
        except (EOFError, OSError):
            raise ReidError(
                f"The process that plays {', '.join(self._items)} was killed or has crashed. If memory is "
                "short, set inference.processes to 1. The same command goes on."
            ) from None
        if isinstance(item, BaseException):
            raise item
        return item


def _serve(orders: Connection, outlets: dict[str, Connection]) -> None:
    """Takes a site, and then a cue for each camera. None halts them."""
    # A signal to all of the run's processes is for the first to answer.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    halt = threading.Event()
    limit_threads()
    with suppress(EOFError, OSError):
        site: SiteModels = orders.recv()
        try:
            site.load()
            orders.send(None)
        except ReidError as error:
            orders.send(error)
        while True:
            if (cue := orders.recv()) is None:
                halt.set()
            else:
                messages = play(site, cue, halt.is_set)
                threading.Thread(target=_send, args=(messages, outlets[cue.camera]), daemon=True).start()
    os._exit(0)


def _send(messages: Iterator[Message], outlet: Connection) -> None:
    try:
        for message in messages:
            outlet.send(message)
    except Exception as error:
        # Pickling any other error would lose its traceback, or fail.
        with suppress(OSError):
            outlet.send(error if isinstance(error, ReidError) else RuntimeError(traceback.format_exc()))
