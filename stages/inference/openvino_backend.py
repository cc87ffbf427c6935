"""Networks on the CPU."""

import os
import queue
import threading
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
        self._core = ov.Core()
        try:
            graph = self._core.read_model(path)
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
        self._graph = steps.build()

        self._streams = min(compute.callers, usable_cores())
        self._options = {
            "NUM_STREAMS": str(self._streams),
            "INFERENCE_NUM_THREADS": str(usable_cores()),
            # Several networks share the cores, and pinned threads would queue for the same one.
            "ENABLE_CPU_PINNING": False,
        }
        if compute.precision in ("bf16", "f32"):
            self._options["INFERENCE_PRECISION_HINT"] = compute.precision
        self._requests: dict[int, queue.LifoQueue[ov.InferRequest]] = {}
        self._compiling = threading.Lock()
        floats = self._compile(len(graph.outputs))
        self.precision = "int8" if quantised else floats

    def _compile(self, outputs: int) -> str:
        """Compiles the part of the network that gives the first `outputs`, and names its float type."""
        part = ov.Model(self._graph.get_results()[:outputs], self._graph.get_parameters())
        compiled = self._core.compile_model(part, "CPU", self._options)
        # One request per stream bounds memory however many cameras call.
        self._requests[outputs] = queue.LifoQueue()
        for _ in range(self._streams):
            self._requests[outputs].put(compiled.create_infer_request())
        return str(compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name())

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        outputs = outputs or len(self._graph.outputs)
        with self._compiling:
            if outputs not in self._requests:
                self._compile(outputs)
        requests = self._requests[outputs]
        size = self.shape[0] if self.shape[0] > 0 else len(images)
        request = requests.get()
        try:
            parts = []
            for start in range(0, len(images), size):
                batch = images[start : start + size]
                whole = np.ascontiguousarray(
                    batch if len(batch) == size else np.resize(batch, (size, *batch.shape[1:]))
                )
                parts.append(
                    [result[: len(batch)] for result in request.infer(whole, share_inputs=True).to_tuple()]
                )
        finally:
            requests.put(request)
        return parts[0] if len(parts) == 1 else [np.concatenate(part) for part in zip(*parts, strict=True)]
