"""The process that runs the networks of all of a run's readers on the GPU.

Processes that each use a GPU take turns at it, with small batches. Here their calls share batches.
"""

import mmap
import os
import selectors
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np
import torch

from stages.errors import ReidError
from stages.inference.gpu_client import Placed, array_at
from stages.inference.loading import torch_network
from stages.inference.torch_backend import Call, TorchNetwork, take_batch
from stages.quiet import quietly

_ALIGNMENT = 64


@dataclass(eq=False)
class _Channel:
    pipe: Connection
    memory: mmap.mmap

    def reply(self, answer: object) -> None:
        with suppress(OSError):
            self.pipe.send(answer)

    def fail(self, error: Exception) -> None:
        # Other errors may not survive pickling.
        self.reply(error if isinstance(error, ReidError) else RuntimeError(repr(error)))

    def place(self, results: list[torch.Tensor]) -> list[Placed]:
        """Starts to copy results over the images, which have been read by then."""
        placed, offset = [], 0
        for result in results:
            placed.append(Placed(tuple(result.shape), f"f{result.element_size()}", offset))
            torch.from_numpy(array_at(self.memory, placed[-1])).copy_(result, non_blocking=True)
            offset += -(-result.nbytes // _ALIGNMENT) * _ALIGNMENT
        return placed


@dataclass(eq=False)
class _Request(Call):
    channel: _Channel


class _Batcher:
    """Runs one network for all of its channels."""

    def __init__(self, network: TorchNetwork) -> None:
        self.network, self._selector = network, selectors.DefaultSelector()
        # Their memory is pinned, so it has to outlive the other end.
        self._channels: list[_Channel] = []
        threading.Thread(target=self._serve, daemon=True).start()

    def add(self, channel: _Channel) -> None:
        if self.network.stream:
            # The GPU reads and writes pinned memory by itself, and several times faster.
            address = np.frombuffer(channel.memory, np.uint8).ctypes.data
            torch.cuda.check_error(torch.cuda.cudart().cudaHostRegister(address, len(channel.memory), 0))
        self._channels.append(channel)
        self._selector.register(channel.pipe, selectors.EVENT_READ, channel)

    def _serve(self) -> None:
        waiting: list[_Request] = []
        with torch.cuda.stream(self.network.stream):
            while True:
                for key, _ in self._selector.select(0 if waiting else None):
                    try:
                        images, outputs = key.data.pipe.recv()
                        waiting.append(_Request(array_at(key.data.memory, images), outputs, key.data))
                    except (EOFError, OSError):
                        self._selector.unregister(key.fileobj)
                if waiting:
                    self._answer(take_batch(waiting[0], waiting))

    def _answer(self, requests: list[_Request]) -> None:
        try:
            answers = [
                request.channel.place(results)
                for request, results in zip(requests, self.network.run(requests), strict=True)
            ]
            if self.network.stream:
                self.network.stream.synchronize()
        except Exception as error:
            for request in requests:
                request.channel.fail(error)
        else:
            for request, answer in zip(requests, answers, strict=True):
                request.channel.reply(answer)


def serve(door: socket.socket, device: str = "cuda") -> None:
    """Opens the channels that come through `door`, until all who could send one are gone."""
    torch.set_num_threads(1)
    batchers: dict[tuple[str, str], _Batcher] = {}
    while handles := socket.recv_fds(door, 1, 2)[1]:
        channel = _Channel(Connection(handles[0]), mmap.mmap(handles[1], 0))
        os.close(handles[1])
        try:
            model, compute = channel.pipe.recv()
            if (key := (model.key, compute.precision)) not in batchers:
                with quietly():
                    batchers[key] = _Batcher(torch_network(model, compute, device))
            batchers[key].add(channel)
        except Exception as error:
            channel.fail(error)
        else:
            channel.reply(batchers[key].network.precision)
