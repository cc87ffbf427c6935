"""Networks on CUDA. Calls that wait at the same time, from different cameras, run as one batch."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
import torch

_LARGEST_BATCH_PIXELS = 32 * 640 * 640


@dataclass(eq=False)
class _Call:
    images: np.ndarray
    outputs: int | None
    result: Future[list[np.ndarray]] = field(default_factory=Future)


class TorchNetwork:
    def __init__(self, module: torch.nn.Module, device: str, half: bool) -> None:
        self._module, self._device, self._half = module.eval().to(device), device, half
        self.precision = "f16" if half else "f32"
        self._waiting: list[_Call] = []
        self._running = threading.Lock()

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
            if call is not own and call.images.shape[1:] == own.images.shape[1:] and room > 0:
                calls.append(call)
                room -= call.images[..., 0].size
        for call in calls:
            self._waiting.remove(call)
        return calls

    def _run(self, calls: list[_Call]) -> None:
        try:
            # Bytes cross to the device, a quarter of the size of floats.
            batch = torch.from_numpy(np.concatenate([call.images for call in calls])).to(self._device)
            with torch.inference_mode(), torch.autocast(self._device, torch.float16, enabled=self._half):
                results = self._module(batch.permute(0, 3, 1, 2).float())
            parts = [result.split([len(call.images) for call in calls]) for result in results]
            for index, call in enumerate(calls):
                call.result.set_result([part[index].float().cpu().numpy() for part in parts[: call.outputs]])
        except Exception as error:
            for call in calls:
                if not call.result.done():
                    call.result.set_exception(error)
