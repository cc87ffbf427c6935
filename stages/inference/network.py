"""What a network is to the stages, and where it may run."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Protocol

import numpy as np

from stages.errors import InputError

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)

# The least height and width of an input of free size. With 64 or less, OpenVINO's int8 is reported to crash
# on Xeons with AMX, and below 128 an end-to-end YOLO has fewer anchors than it gives boxes.
LEAST_SIDE = 128


class Network(Protocol):
    """Runs a batch of images through a model. It is safe to call from many threads at once."""

    precision: str

    def __call__(self, images: np.ndarray, outputs: int | None = None) -> list[np.ndarray]:
        """Runs N × H × W × 3 RGB uint8 images. Asking for only the first few `outputs` can save work."""
        ...


@dataclass(frozen=True)
class Compute:
    """Where networks run.

    Attributes:
        device: auto, cpu or cuda.
        precision: auto, int8, bf16 or f32 on the CPU; auto, f16 or f32 on CUDA.
        callers: how many threads will call a network at once. The cores are divided among them.
        processes: how many processes have as many callers.
        streaming: networks are prepared for all callers and usual sizes at once, so that no frame waits.
        served: another process has found CUDA to work, and runs the networks on it.
    """

    device: str = "auto"
    precision: str = "auto"
    callers: int = 1
    processes: int = 1
    streaming: bool = False
    served: bool = False

    def uses_cuda(self) -> bool:
        if self.served:
            return True
        # Importing PyTorch takes seconds, so a machine without NVIDIA's driver is spared it.
        if self.device == "cpu" or (self.device == "auto" and not shutil.which("nvidia-smi")):
            return False
        if self.device == "cuda" and (problem := cuda_problem()):
            raise InputError(f"The device is set to cuda, but {problem}. Use auto or cpu.")
        return self.device == "cuda" or _automatic_cuda()


@cache
def _automatic_cuda() -> bool:
    if problem := cuda_problem():
        log.warning("The CPU is used, since %s.", problem)
    return not problem


def cuda_problem() -> str | None:
    """Runs a little work on the GPU. PyTorch also offers one that is too old or too new for its build."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return f"PyTorch {torch.__version__} finds no CUDA GPU"
        try:
            ones = torch.ones(1, 1, 4, 4, device="cuda")
            torch.nn.functional.conv2d(ones, ones).relu().item()
        except (RuntimeError, AssertionError) as error:
            return f"PyTorch {torch.__version__} cannot run on this GPU ({str(error).partition(chr(10))[0]})"
    return None


@dataclass(frozen=True)
class TorchModel:
    """How to make a network. With a warm cache on the CPU, neither function is called.

    Both can be pickled, so that another process can make it.

    Attributes:
        key: names the weights and everything done to them; the name of the converted copy.
        build: gives a module from N × 3 × H × W floats in 0–255 to a tuple of tensors.
        examples: typical input batches. The first is traced, and all of them set the int8 ranges.
        shape: N, H and W, with -1 for those that vary.
        keep_float: patterns for the layers that int8 would harm.
        usual_sizes: the few heights and widths that most inputs have, if they vary.
        correct_biases: int8 also shifts each layer's mean to fit the examples, which must then be typical.
        exact_floats: what int8 leaves runs in f32 even on a CPU with bf16, so all CPUs compute alike.
        replayable: the network never waits for the GPU's results, so its work there can be recorded.
        windowed: its second output is only ever read in windows, which is all that need be computed of it.
    """

    key: str
    build: Callable[[], "torch.nn.Module"]
    examples: Callable[[], Iterable[np.ndarray]]
    shape: tuple[int, int, int]
    keep_float: tuple[str, ...] = ()
    usual_sizes: tuple[tuple[int, int], ...] = ()
    correct_biases: bool = True
    exact_floats: bool = False
    replayable: bool = False
    windowed: bool = False
