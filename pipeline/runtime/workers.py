"""The processes that read a run's cameras on this machine, since Python runs one thread at a time."""

import logging
import math
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, Protocol, TypeVar

from pipeline.runtime.line import Line
from pipeline.service.models import SiteModels, limit_threads
from stages.cores import usable_cores
from stages.errors import ReidError
from stages.inference import gpu_client
from stages.reading import logins

# This many keep one matcher busy.
_MOST_PROCESSES = 8


class Closable(Protocol):
    def close(self) -> None: ...


Job = TypeVar("Job", bound=Closable)


def process_count(jobs: int, repaid: int, asked: int | None) -> int:
    """How many processes are to share some jobs, whose work repays the start of `repaid` processes."""
    return max(1, min(jobs, asked or min(usable_cores(), repaid, _MOST_PROCESSES)))


class Worker:
    """Runs jobs in this process. A job is made from the site's models and the event that halts the run."""

    def __init__(self, site: SiteModels, halt: threading.Event) -> None:
        self.site, self._halt = site, halt

    @contextmanager
    def job(self, kind: Callable[..., Job], *arguments: object) -> Iterator[Job]:
        job = kind(self.site, self._halt, *arguments)
        try:
            yield job
        finally:
            job.close()


class SideProcess(Worker):
    """Runs jobs in another process, where only their methods can be reached.

    The process keeps nothing, and ends with this one however that ends.
    """

    def __init__(self, site: SiteModels, halt: threading.Event, gpu: socket.socket | None) -> None:
        """`site` has no models loaded yet. `gpu` is the way to the GPU's process, if there is one."""
        super().__init__(site, halt)
        context, self._keys = multiprocessing.get_context("spawn"), count()
        ours, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, gpu), daemon=True)
        self._process.start()
        theirs.close()
        self._line = Line(ours, {"log": _Log(), "accounts": logins.accounts}, _lost)
        self._host: _Host = self._line.remote("host")
        threading.Thread(target=self._line.listen, daemon=True).start()

    def load_models(self) -> None:
        """Call it once this process has them, so that nothing is downloaded or converted twice."""

        def pass_on_halt() -> None:
            self._halt.wait()
            with suppress(ReidError):
                self._host.halt()

        self._host.load(self.site)
        threading.Thread(target=pass_on_halt, daemon=True).start()

    @contextmanager
    def job(self, kind: Callable[..., Job], *arguments: object) -> Iterator[Job]:
        self._host.start(key := next(self._keys), kind, arguments)
        try:
            yield self._line.remote(key)
        finally:
            with suppress(ReidError):
                self._host.end(key)

    def close(self) -> None:
        self._process.kill()
        self._process.join()


class Workers:
    """This process and the side processes. Call it before the site's models are loaded.

    On a GPU, one more process runs the networks for all side processes, and this one only matches.
    """

    def __init__(self, site: SiteModels, halt: threading.Event, processes: int, jobs: int) -> None:
        served = processes > 1 and site.can_serve_gpu
        others = site.divide(processes, math.ceil(jobs / processes), served)
        with _gpu_process() if served else nullcontext() as gpu:
            self._site, self._sides = site, [SideProcess(other, halt, gpu) for other in others]
        self.all: list[Worker] = [*self._sides] if served else [Worker(site, halt), *self._sides]
        self._loads = dict.fromkeys(self.all, 0.0)

    def load_models(self) -> None:
        """Has the side processes load theirs, all at once."""
        for side in self._sides:
            self._site.load()
            side.site.follow_detector(self._site)
        with ThreadPoolExecutor(_MOST_PROCESSES) as pool:
            list(pool.map(SideProcess.load_models, self._sides))

    @contextmanager
    def least_busy(self, load: float) -> Iterator[Worker]:
        """The worker for a job of this size. Of equals, this process comes last, since it also matches."""
        worker = min(reversed(self.all), key=self._loads.__getitem__)
        self._loads[worker] += load
        try:
            yield worker
        finally:
            self._loads[worker] -= load

    def close(self) -> None:
        for side in self._sides:
            side.close()


def _lost() -> ReidError:
    return ReidError(
        "A process that reads cameras was killed or has crashed. If memory is short, set "
        "inference.processes to 1. The same command goes on."
    )


class _Log:
    def write(self, name: str, level: int, text: str) -> None:
        logging.getLogger(name).log(level, "%s", text)


class _LogToFirst(logging.Handler):
    def __init__(self, log: _Log) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.write(record.name, record.levelno, record.getMessage())


class _Host:
    """A side process as the first one sees it."""

    def __init__(self, objects: dict[object, Any], log: _Log) -> None:
        self._objects, self._log, self._halt = objects, log, threading.Event()

    def load(self, site: SiteModels) -> None:
        self._site = site
        site.load()
        # The first process has said all that loading has to say.
        for package in ("pipeline", "stages"):
            logging.getLogger(package).handlers = [_LogToFirst(self._log)]

    def start(self, key: int, kind: Callable[..., Closable], arguments: tuple) -> None:
        self._objects[key] = kind(self._site, self._halt, *arguments)

    def end(self, key: int) -> None:
        self._objects.pop(key).close()

    def halt(self) -> None:
        self._halt.set()


@contextmanager
def _gpu_process() -> Iterator[socket.socket]:
    """Starts it, and gives the way to it. It ends with the last process that has been given that."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            multiprocessing.get_context("spawn").Process(
                target=_serve_gpu, args=(theirs,), daemon=True
            ).start()
        yield ours


def _serve_gpu(door: socket.socket) -> None:
    _keep_to_itself()
    from stages.inference.gpu_server import serve

    serve(door)
    os._exit(0)


def _keep_to_itself() -> None:
    # A signal to all of the run's processes is for the first to answer.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    limit_threads()
    for package in ("pipeline", "stages"):
        logging.getLogger(package).handlers = [logging.NullHandler()]


def _serve(pipe: Connection, gpu: socket.socket | None) -> None:
    _keep_to_itself()
    gpu_client.door = gpu
    objects: dict[object, Any] = {}
    line = Line(pipe, objects, SystemExit)
    objects["host"], logins.accounts = _Host(objects, line.remote("log")), line.remote("accounts")
    line.listen()
    os._exit(0)
