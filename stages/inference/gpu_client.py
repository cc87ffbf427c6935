"""Networks that run in the GPU's own process. Images and results pass through shared memory."""

import mmap
import multiprocessing
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from stages.errors import ReidError
from stages.inference.network import Compute, TorchModel

# Memory that is shared but has no name, so that no picture is ever in a file, is Linux's.
AVAILABLE = hasattr(os, "memfd_create")
# With this much more than twice its images, a call's results fit where the images were.
_SPARE_BYTES = 1 << 20
_LEAST_BYTES = 4 << 20

# The way to the GPU's process, in a process that is to use it.
door: socket.socket | None = None


class Placed(NamedTuple):
    """An array in a channel's memory."""

    shape: tuple[int, ...]
    dtype: str
    offset: int = 0


def array_at(memory: mmap.mmap, placed: Placed) -> np.ndarray:
    return np.ndarray(placed.shape, placed.dtype, memory, placed.offset)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise ReidError("The process that uses the GPU was killed or has crashed.") from None


class _Channel:
    """A pipe and a piece of memory, for one call at a time."""

    def __init__(self, through: socket.socket, size: int) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs, os.fdopen(os.memfd_create("frames"), "r+b") as file, _reaching():
            file.truncate(size)
            self.memory = mmap.mmap(file.fileno(), size)
            socket.send_fds(through, [b"."], [theirs.fileno(), file.fileno()])

    def ask(self, *question: object) -> Any:
        with _reaching():
            self._pipe.send(question)
            answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer


class ServedNetwork:
    def __init__(self, through: socket.socket, model: TorchModel, compute: Compute) -> None:
        self._door, self._model, self._compute = through, model, compute
        self._idle = [self._open(_LEAST_BYTES) for _ in range(compute.callers)]

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        channel = self._take(2 * images.nbytes + _SPARE_BYTES)
        try:
            array_at(channel.memory, placed := Placed(images.shape, "u1"))[:] = images
            return [array_at(channel.memory, each).copy() for each in channel.ask(placed, outputs)]
        finally:
            self._idle.append(channel)

    def _take(self, size: int) -> _Channel:
        try:
            channel = self._idle.pop()
        except IndexError:
            return self._open(max(size, _LEAST_BYTES))
        return channel if len(channel.memory) >= size else self._open(2 * size)

    def _open(self, size: int) -> _Channel:
        channel = _Channel(self._door, size)
        self.precision = channel.ask(self._model, self._compute)
        return channel
