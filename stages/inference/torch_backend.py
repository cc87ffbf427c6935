"""Networks on CUDA. Calls that wait at the same time, from different cameras, run as one batch."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from stages.inference.cuda_graphs import Forward, Replayed, batch_sizes

_LARGEST_BATCH_PIXELS = 16 * 640 * 480
# Hardly any batch is fuller, since the callers have other work too.
_LARGEST_USUAL_BATCH = 32


@dataclass(eq=False)
class Call:
    """Some images, of which the first few `outputs` are wanted."""

    images: np.ndarray
    outputs: int | None


@dataclass(eq=False)
class _OwnCall(Call):
    result: Future[list[np.ndarray]] = field(default_factory=Future)


AnyCall = TypeVar("AnyCall", bound=Call)


def take_batch(first: AnyCall, waiting: list[AnyCall]) -> list[AnyCall]:
    """Removes `first` from `waiting`, with the others that can share its batch."""
    calls, room = [first], _LARGEST_BATCH_PIXELS - first.images[..., 0].size
    for call in list(waiting):
        pixels = call.images[..., 0].size
        if call is not first and call.images.shape[1:] == first.images.shape[1:] and pixels <= room:
            calls.append(call)
            room -= pixels
    for call in calls:
        waiting.remove(call)
    return calls


class TorchNetwork:
    """With `windowed`, a second output keeps the network's own precision, since little of it is read."""

    def __init__(
        self, module: nn.Module, device: str, half: bool, replay: bool = False, windowed: bool = False
    ) -> None:
        self._windowed, self._device, self._half = windowed, device, half
        self._module = module.eval().to(device).to(memory_format=torch.channels_last)
        for layer in self._module.modules() if half else ():
            # Autocast would convert these in every call.
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.half()
        self.precision = "f16" if half else "f32"
        # With a stream each, a small network need not wait for a large one.
        self.stream = torch.cuda.Stream() if device == "cuda" else None
        if self.stream:
            self.stream.wait_stream(torch.cuda.default_stream())
        self._waiting: list[_OwnCall] = []
        self._running = threading.Lock()
        self._batch: Forward = Replayed(self._forward, self._module) if replay else self._forward

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        own = _OwnCall(images, outputs)
        self._waiting.append(own)
        with self._running, torch.cuda.stream(self.stream):
            if not own.result.done():
                self._answer(take_batch(own, self._waiting))
        return own.result.result()

    def prepare(self, sizes: Iterable[tuple[int, int]], callers: int) -> None:
        """Runs the batches that so many callers will make, so that no frame waits for a first run."""
        for height, width in sizes:
            most = min(max(4, callers), _LARGEST_USUAL_BATCH, _LARGEST_BATCH_PIXELS // (height * width))
            for count in batch_sizes(most):
                self(np.zeros((count, height, width, 3), np.uint8), 1)

    @torch.inference_mode()
    def run(self, calls: Sequence[Call]) -> list[list[Tensor]]:
        """Starts a batch on the current stream. Each call's outputs are valid until the next batch."""
        # Bytes cross to the device, a quarter of the size of floats.
        images = [
            torch.from_numpy(np.ascontiguousarray(call.images)).to(self._device, non_blocking=True)
            for call in calls
        ]
        parts = [result.split([len(each) for each in images]) for result in self._batch(torch.cat(images))]
        return [[part[index] for part in parts[: call.outputs]] for index, call in enumerate(calls)]

    def _forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(self._device, torch.float16, enabled=self._half, cache_enabled=False):
            results = self._module(images.permute(0, 3, 1, 2).float())
        return tuple(
            (result if self._windowed and place == 1 else result.float()).contiguous()
            for place, result in enumerate(results)
        )

    def _answer(self, calls: list[_OwnCall]) -> None:
        try:
            for call, results in zip(calls, self.run(calls), strict=True):
                call.result.set_result([each.cpu().numpy() for each in results])
        except Exception as error:
            for call in calls:
                if not call.result.done():
                    call.result.set_exception(error)
