"""Replaying a network's GPU work. Small networks spend far longer launching kernels than running them."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Forward = Callable[[Tensor], tuple[Tensor, ...]]


# Starting to record waits for the whole GPU, which would spoil another recording.
_recording = threading.Lock()


def _filled(count: int) -> int:
    """Each shape takes time to record, so batches are filled up to a power of two."""
    return 1 << (count - 1).bit_length()


def batch_sizes(most: int) -> list[int]:
    """One batch for each recording that up to `most` images need."""
    return sorted({min(_filled(count), most) for count in range(1, most + 1)})


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    images: Tensor
    results: tuple[Tensor, ...]
    # Tensors that a layer keeps for its latest input size, such as YOLO's anchors, must outlive the graph.
    kept: list[Tensor]


class Replayed:
    """A network that runs as recorded CUDA graphs.

    `forward` runs `module` on a batch. Call it on a stream of its own. Results are valid until the next call.
    """

    def __init__(self, forward: Forward, module: torch.nn.Module) -> None:
        self._forward, self._module = forward, module
        self._recordings: dict[tuple[int, ...], _Recording] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        count = len(images)
        shape = _filled(count), *images.shape[1:]
        if shape not in self._recordings:
            self._recordings[shape] = self._record(torch.zeros(shape, dtype=images.dtype, device="cuda"))
        recording = self._recordings[shape]
        recording.images[:count].copy_(images)
        recording.graph.replay()
        return tuple(result[:count] for result in recording.results)

    def _record(self, images: Tensor) -> _Recording:
        # The libraries choose their kernels in a first run, which cannot be recorded.
        self._forward(images)
        graph = torch.cuda.CUDAGraph()
        with _recording, torch.cuda.graph(graph, self._memory, torch.cuda.current_stream(), "thread_local"):
            results = self._forward(images)
        kept = [v for layer in self._module.modules() for v in vars(layer).values() if isinstance(v, Tensor)]
        return _Recording(graph, images, results, kept)
