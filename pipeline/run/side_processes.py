"""Playing some of a replay's cameras in further processes, since Python runs one thread at a time."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from pipeline.run.footage import Footage
from pipeline.run.messages import Message, Played
from pipeline.run.player import Cue, Item, Player
from pipeline.run.site import Site
from stages.errors import ReidError
from stages.inference.network import usable_cores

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
    """It keeps nothing, and ends with this process however that ends."""

    def __init__(self, site: Site, halt: threading.Event) -> None:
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
        """Call it once this process has them, so that nothing is downloaded or converted twice."""

        def pass_on_halt() -> None:
            self._halt.wait()
            self._order(None)

        self._order(self._site)
        threading.Thread(target=pass_on_halt, daemon=True).start()

    def wait_until_ready(self) -> None:
        if failure := self._next(self._orders):
            assert isinstance(failure, BaseException)
            raise failure

    def play(self, cue: Cue, give: Callable[[Item], None]) -> None:
        def pass_on() -> None:
            while True:
                give(item := self._next(self._items[cue.camera]))
                if not isinstance(item, Played | Message) or (isinstance(item, Message) and item.played):
                    return

        self._order(cue)
        threading.Thread(target=pass_on, daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _order(self, order: Site | Cue | None) -> None:
        # If the process is gone, those who wait for it say so.
        with self._telling, suppress(OSError):
            self._orders.send(order)

    def _next(self, pipe: Connection) -> Item:
        try:
            item: Item = pipe.recv()
        except (EOFError, OSError):
            return ReidError(
                f"The process that plays {', '.join(self._items)} was killed or has crashed. If memory is "
                "short, set inference.processes to 1. The same command goes on."
            )
        return item


def _serve(orders: Connection, outlets: dict[str, Connection]) -> None:
    """Takes a site, and then a cue for each camera. None halts them."""
    # A signal to all of the run's processes is for the first to answer.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    halt = threading.Event()
    with suppress(EOFError, OSError):
        site: Site = orders.recv()
        try:
            site.load()
            orders.send(None)
        except ReidError as error:
            orders.send(error)
        while True:
            if (cue := orders.recv()) is None:
                halt.set()
            else:
                Player(site, cue, halt, partial(_send, outlets[cue.camera])).start(
                    Footage(**cue.facts["footage"]).open
                )
    os._exit(0)


def _send(outlet: Connection, item: Item) -> None:
    if isinstance(item, BaseException) and not isinstance(item, ReidError):
        # Pickling would lose the traceback, or fail.
        item = RuntimeError("".join(traceback.format_exception(item)))
    with suppress(OSError):
        outlet.send(item)
