"""Networks on the CPU."""

import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import openvino as ov
from filelock import FileLock
from openvino.preprocess import PrePostProcessor

from stages.cache import cache_folder
from stages.cores import usable_cores
from stages.errors import InputError
from stages.inference.branches import BranchOutput, cut_branch
from stages.inference.network import LEAST_SIDE, Compute

# One caller's copies of a network, by the size of input that each is fixed to, and its branch.
_Copy = tuple[int, ...] | Literal["branch"] | None
_Lane = dict[_Copy, ov.InferRequest]


class OpenVinoNetwork:
    """An OpenVINO or ONNX file whose input is N × 3 × H × W, as (pixel − mean) / deviation.

    A network of free size loses a third of its speed when the size changes from call to call. So each of
    `usual_sizes` gets a copy of its own.

    With `windowed`, a second output may be a `BranchOutput` for each image.
    """

    def __init__(
        self,
        path: Path,
        compute: Compute,
        mean: Sequence[float] = (0, 0, 0),
        deviation: Sequence[float] = (1, 1, 1),
        usual_sizes: Sequence[tuple[int, int]] = (),
        exact_floats: bool = False,
        windowed: bool = False,
    ) -> None:
        core = self._core = ov.Core()
        self._name = path.stem
        try:
            graph = core.read_model(path)
        except RuntimeError as error:
            raise InputError(f"{path} is not a readable OpenVINO or ONNX model.") from error
        shape = [size.get_length() if size.is_static else -1 for size in graph.input(0).partial_shape]
        if len(graph.inputs) != 1 or len(shape) != 4 or shape[1] not in (3, -1):
            raise InputError(f"{path} must have one input of shape N × 3 × H × W, but it has {shape}.")
        self.shape = shape[0], shape[2], shape[3]
        quantised = any(node.get_type_name() == "FakeQuantize" for node in graph.get_ops())
        if quantised and shape[0] < 0 < min(shape[2:]) < LEAST_SIDE:
            # So small an input is safe only if nothing about its shape is free.
            self.shape = 1, shape[2], shape[3]
            graph.reshape([1, 3, *shape[2:]])

        self._branch: ov.Model | None = None
        if windowed and (parts := cut_branch(graph)):
            graph, self._branch = parts
        steps = PrePostProcessor(graph)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().tensor().set_shape(ov.PartialShape([*self.shape, 3]))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32)
        if any(mean) or set(deviation) != {1}:
            steps.input().preprocess().mean(list(mean)).scale(list(deviation))
        self._graph, self._usual_sizes = steps.build(), usual_sizes if self.shape[1] < 0 else ()

        # Each lane has copies of its own, which run on the caller's thread. OpenVINO's streams would
        # share one, but handing work to their threads leaves the cores idle a quarter of the time.
        lanes = min(compute.callers, -(-usable_cores() // compute.processes))
        self._options = {
            "NUM_STREAMS": "1",
            "INFERENCE_NUM_THREADS": str(max(1, usable_cores() // (lanes * compute.processes))),
            # Several networks share the cores, and pinned threads would queue for the same one.
            "ENABLE_CPU_PINNING": False,
            "CACHE_DIR": str(cache_folder() / "compiled"),
        }
        if compute.precision in ("bf16", "f32"):
            self._options["INFERENCE_PRECISION_HINT"] = compute.precision
        elif quantised and exact_floats:
            self._options["INFERENCE_PRECISION_HINT"] = "f32"
        first = self._compiled(None)
        floats = first.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.precision = "int8" if quantised else str(floats)
        self._lanes: queue.LifoQueue[_Lane] = queue.LifoQueue()
        copies: list[_Lane] = [*({} for _ in range(lanes - 1)), {None: first.create_infer_request()}]
        for lane in copies:
            self._lanes.put(lane)
        if compute.streaming:
            with ThreadPoolExecutor(usable_cores()) as pool:
                sizes: list[_Copy] = [None, *self._usual_sizes]
                sizes += ["branch"] if self._branch else []
                for job in [pool.submit(self._request, lane, size) for size in sizes for lane in copies]:
                    job.result()

    def _request(self, lane: _Lane, size: _Copy) -> ov.InferRequest:
        if size not in lane:
            lane[size] = self._compiled(size).create_infer_request()
        return lane[size]

    def _compiled(self, size: _Copy) -> ov.CompiledModel:
        graph = (self._branch if self._branch and size == "branch" else self._graph).clone()
        if isinstance(size, tuple):
            graph.reshape([self.shape[0], *size, 3])
        # A process that maps a cached copy while another is writing it dies of a bus error.
        with FileLock(cache_folder() / "compiled" / f"{self._name}-{size}.lock"):
            return self._core.compile_model(graph, "CPU", self._options)

    @contextmanager
    def _free_copy(self, size: _Copy) -> Iterator[ov.InferRequest]:
        lane = self._lanes.get()
        try:
            yield self._request(lane, size)
        finally:
            self._lanes.put(lane)

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[Any]:
        size = self.shape[0] if self.shape[0] > 0 else len(images)
        with self._free_copy(
            images.shape[1:3] if images.shape[1:3] in self._usual_sizes else None
        ) as request:
            parts = [
                _infer(request, images[start : start + size], size) for start in range(0, len(images), size)
            ]
        results: list[Any] = (
            parts[0] if len(parts) == 1 else [np.concatenate(part) for part in zip(*parts, strict=True)]
        )
        if self._branch:
            channels = self._branch.output().partial_shape[1].get_length()
            results[1] = [BranchOutput(each, self._run_branch, channels) for each in results[1]]
        return results[:outputs]

    def _run_branch(self, features: np.ndarray) -> np.ndarray:
        with self._free_copy("branch") as request:
            return _infer(request, features, 1)[0]


def _infer(request: ov.InferRequest, images: np.ndarray, size: int) -> list[np.ndarray]:
    """A short batch is filled up to the `size` that the model takes."""
    batch = images if len(images) == size else np.resize(images, (size, *images.shape[1:]))
    results = request.infer(np.ascontiguousarray(batch), share_inputs=True)
    return [result[: len(images)] for result in results.to_tuple()]
