"""Networks on the CPU."""

import os
import queue
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openvino as ov
from openvino.preprocess import PrePostProcessor

from stages.errors import InputError
from stages.inference.network import Compute


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class OpenVinoNetwork:
    """An OpenVINO or ONNX file whose input is N × 3 × H × W, as (pixel − mean) / deviation."""

    def __init__(
        self,
        path: Path,
        compute: Compute,
        mean: Sequence[float] = (0, 0, 0),
        deviation: Sequence[float] = (1, 1, 1),
    ) -> None:
        core = ov.Core()
        try:
            graph = core.read_model(path)
        except RuntimeError as error:
            raise InputError(f"{path} is not a readable OpenVINO or ONNX model.") from error
        shape = [size.get_length() if size.is_static else -1 for size in graph.input(0).partial_shape]
        if len(graph.inputs) != 1 or len(shape) != 4 or shape[1] not in (3, -1):
            raise InputError(f"{path} must have one input of shape N × 3 × H × W, but it has {shape}.")
        self.shape = shape[0], shape[2], shape[3]
        quantised = any(node.get_type_name() == "FakeQuantize" for node in graph.get_ops())

        steps = PrePostProcessor(graph)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().tensor().set_shape(ov.PartialShape([*self.shape, 3]))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32)
        if any(mean) or set(deviation) != {1}:
            steps.input().preprocess().mean(list(mean)).scale(list(deviation))

        streams = min(compute.callers, usable_cores())
        options = {
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": str(usable_cores()),
            # Several networks share the cores, and pinned threads would queue for the same one.
            "ENABLE_CPU_PINNING": False,
        }
        if compute.precision in ("bf16", "f32"):
            options["INFERENCE_PRECISION_HINT"] = compute.precision
        compiled = core.compile_model(steps.build(), "CPU", options)
        floats = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.precision = "int8" if quantised else str(floats)
        # One request for each stream bounds memory however many cameras call, and serves them in turn.
        self._requests: queue.Queue[ov.InferRequest] = queue.Queue()
        for _ in range(streams):
            self._requests.put(compiled.create_infer_request())

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        size = self.shape[0] if self.shape[0] > 0 else len(images)
        request = self._requests.get()
        try:
            parts = [
                _infer(request, images[start : start + size], size) for start in range(0, len(images), size)
            ]
        finally:
            self._requests.put(request)
        results = parts[0] if len(parts) == 1 else [np.concatenate(part) for part in zip(*parts, strict=True)]
        return results[:outputs]


def _infer(request: ov.InferRequest, images: np.ndarray, size: int) -> list[np.ndarray]:
    """A short batch is filled up to the `size` that the model takes."""
    batch = images if len(images) == size else np.resize(images, (size, *images.shape[1:]))
    results = request.infer(np.ascontiguousarray(batch), share_inputs=True)
    return [result[: len(images)] for result in results.to_tuple()]
