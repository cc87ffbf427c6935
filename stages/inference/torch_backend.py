"""Networks on CUDA. Calls that wait at the same time, from different cameras, run as one batch."""

import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

import numpy as np
import torch

from stages.inference.cuda_graphs import Forward, Replayed

_LARGEST_BATCH_PIXELS = 16 * 640 * 640


@dataclass(eq=False)
class _Call:
    images: np.ndarray
    outputs: int | None
    result: Future[list[np.ndarray]] = field(default_factory=Future)


@dataclass(frozen=True)
class _OnDevice:
    """One image's output, of which only the windows that are indexed cross from the GPU."""

    values: torch.Tensor
    running: AbstractContextManager

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def __getitem__(self, window: tuple[slice, ...]) -> np.ndarray:
        with self.running:
            return self.values[window].cpu().numpy()


class TorchNetwork:
    """With `windowed`, a second output stays on the device."""

    # One for all networks, since no other may use the GPU while one is being recorded.
    _running = threading.Lock()

    def __init__(
        self, module: torch.nn.Module, device: str, half: bool, replay: bool = False, windowed: bool = False
    ) -> None:
        self._windowed = windowed
        self._module, self._device, self._half = module.eval().to(device), device, half
        self.precision = "f16" if half else "f32"
        self._waiting: list[_Call] = []
        self._batch: Forward = Replayed(self._forward, self._module) if replay else self._forward

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        own = _Call(images, outputs)
        self._waiting.append(own)
        with self._running:
            if not own.result.done():
                self._run(self._take_like(own))
        return own.result.result()

    def _take_like(self, own: _Call) -> list[_Call]:
        calls, room = [own], _LARGEST_BATCH_PIXELS - own.images[..., 0].size
        for call in list(self._waiting):
            pixels = call.images[..., 0].size
            if call is not own and call.images.shape[1:] == own.images.shape[1:] and pixels <= room:
                calls.append(call)
                room -= pixels
        for call in calls:
            self._waiting.remove(call)
        return calls

    def _forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast(self._device, torch.float16, enabled=self._half, cache_enabled=False):
            # Bytes cross to the device, a quarter of the size of floats.
            results = self._module(images.to(self._device).permute(0, 3, 1, 2).float())
        return tuple(result.float() for result in results)

    def _fetched(self, place: int, output: torch.Tensor) -> Any:
        if self._windowed and place == 1:
            # The next call overwrites a recorded graph's results.
            return [_OnDevice(each, self._running) for each in output.clone()]
        return output.cpu().numpy()

    def _run(self, calls: list[_Call]) -> None:
        try:
            with torch.inference_mode():
                results = self._batch(torch.from_numpy(np.concatenate([call.images for call in calls])))
            parts = [result.split([len(call.images) for call in calls]) for result in results]
            for index, call in enumerate(calls):
                own = (part[index] for part in parts[: call.outputs])
                call.result.set_result(list(starmap(self._fetched, enumerate(own))))
        except Exception as error:
            for call in calls:
                if not call.result.done():
                    call.result.set_exception(error)
