"""Person crops to appearance vectors, by any of the supported models."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from stages.appearance.checkpoint_info import read_checkpoint_info
from stages.appearance.crops import IMAGENET_DEVIATION, IMAGENET_MEAN, resize_crop
from stages.cache import sha256
from stages.errors import InputError
from stages.inference import Compute, Network, TorchModel, load_network
from stages.inference.examples import example_crops, stock_crops
from stages.quiet import quietly
from stages.vectors import unit

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

DEFAULT_MODEL = "resnet50tp"
SHIPPED_WEIGHTS = Path(__file__).with_name("resnet50tp.safetensors")
# ONNX files carry no threshold. This one suits OSNet, and the matcher raises it where impostors look alike.
_ONNX_THRESHOLD = 0.65
# The mean and deviation that an ONNX file may expect, by what each adds to its fingerprint.
_SCALINGS = {
    "": (IMAGENET_MEAN, IMAGENET_DEVIATION),
    "-to255": ([0] * 3, [1] * 3),
    "-to1": ([0] * 3, [255] * 3),
}
# In cosines. OSNet has 0.47 with the right scaling, and at most 0.28 with a wrong one.
_GOOD_SEPARATION, _LEAST_SEPARATION = 0.4, 1e-4
_CROPS_AT_ONCE = 32
# A few channels of the first layers dwarf the rest, so int8 there triples the error of the cosines.
_KEEP_FLOAT = r".*\.head.*", r".*trunk\.(conv1|relu|maxpool)/.*", r".*layer1\.0\..*"


class Embedder(Protocol):
    """An appearance model.

    Attributes:
        fingerprint: differs between models whose vectors cannot be compared.
        threshold: the cosine that 1% of pairs of different people's tracks exceed.
        trained_on: for each data set, the people that the model is known to have seen.
    """

    fingerprint: str
    precision: str
    threshold: float
    trained_on: dict[str, list[str]]

    def __call__(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """RGB uint8 crops of any size to unit float32 rows."""
        ...


class NetworkEmbedder:
    def __init__(
        self,
        network: Network,
        size: tuple[int, int],
        fingerprint: str,
        threshold: float,
        trained_on: dict[str, list[str]],
    ) -> None:
        self._network, self._size = network, size
        self.fingerprint, self.threshold, self.trained_on = fingerprint, threshold, trained_on
        self.precision = network.precision

    def __call__(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        rows = []
        for start in range(0, len(crops), _CROPS_AT_ONCE):
            batch = np.stack([resize_crop(c, *self._size) for c in crops[start : start + _CROPS_AT_ONCE]])
            rows.append(self._network(batch, 1)[0].reshape(len(batch), -1))
        return unit(np.concatenate(rows).astype(np.float32)) if rows else np.empty((0, 0), np.float32)


@quietly()
def load_embedder(
    name: str | Path = DEFAULT_MODEL,
    models: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    **sharing: Any,
) -> Embedder:
    """Loads an appearance model.

    `name` is resnet50tp, wlomo-gog, a checkpoint from `reid train`, or an ONNX file.

    A file is looked for in `models` too. The other arguments are those of `Compute`.
    """
    if name == "wlomo-gog":
        from stages.appearance.handcrafted import WlomoGogEmbedder

        return WlomoGogEmbedder()
    compute = Compute(device, precision, **sharing)
    if name == DEFAULT_MODEL:
        return _checkpoint_embedder(SHIPPED_WEIGHTS, models, compute)
    for path in (Path(name), (models or Path()) / name):
        if path.is_file():
            is_onnx = path.suffix.lower() in (".onnx", ".xml")
            return _onnx_embedder(path, compute) if is_onnx else _checkpoint_embedder(path, models, compute)
    raise InputError(
        f"There is no appearance model '{name}'. Use resnet50tp, wlomo-gog, or the path of a checkpoint "
        "or an ONNX file."
    )


def _module(path: Path, models: Path | None) -> "torch.nn.Module":
    from stages.appearance.checkpoint import load_checkpoint
    from stages.appearance.low_rank import merge_low_rank_changes
    from stages.inference.standardise import Standardised

    network = load_checkpoint(path, models)
    merge_low_rank_changes(network)
    network.fold_batch_norms()
    return Standardised(network, IMAGENET_MEAN, IMAGENET_DEVIATION, lambda vectors: (vectors,))


def checkpoint_model(path: Path, models: Path | None = None) -> TorchModel:
    shape = read_checkpoint_info(path).architecture
    return TorchModel(
        f"resnet50tp-{sha256(path)[:16]}",
        partial(_module, path, models),
        partial(example_crops, 60, shape.height, shape.width),
        (1, shape.height, shape.width),
        keep_float=_KEEP_FLOAT,
        # The examples show only five people, and their means mislead on plain, vivid clothes.
        correct_biases=False,
        replayable=True,
    )


def _checkpoint_embedder(path: Path, models: Path | None, compute: Compute) -> Embedder:
    info, model = read_checkpoint_info(path), checkpoint_model(path, models)
    network = load_network(model, compute)
    embedder = NetworkEmbedder(network, model.shape[1:], model.key, info.threshold, info.trained_on)
    return embedder if path == SHIPPED_WEIGHTS else _checked(embedder, path)


def _onnx_embedder(path: Path, compute: Compute) -> Embedder:
    from stages.inference.openvino_backend import OpenVinoNetwork

    def fed(scaling: str) -> Embedder:
        network = OpenVinoNetwork(path, compute, *_SCALINGS[scaling])
        size = network.shape[1:] if min(network.shape[1:]) > 0 else (256, 128)
        weights = path.with_suffix(".bin") if path.suffix.lower() == ".xml" else path
        return NetworkEmbedder(network, size, f"onnx-{sha256(weights)[:16]}{scaling}", _ONNX_THRESHOLD, {})

    usual = fed("")
    if (usual_gap := _separation(usual)) >= _GOOD_SEPARATION:
        return usual
    others = {scaling: fed(scaling) for scaling in _SCALINGS if scaling}
    gap, scaling = max((_separation(each), scaling) for scaling, each in others.items())
    if gap < max(1.5 * usual_gap, _GOOD_SEPARATION / 2):
        return _checked(usual, path)
    log.info("%s normalises its own input, so it is given pixels from 0 to %s.", path.name, scaling[3:])
    return others[scaling]


def _separation(embedder: Embedder) -> float:
    """By how much two pictures of one person are more alike than those of two people, on a few probes."""
    with np.errstate(all="ignore"):
        first, second = (embedder(crops) for crops in zip(*stock_crops(), strict=True))
        cosines, same = first @ second.T, np.eye(len(first), dtype=bool)
        return float(np.nan_to_num(cosines[same].mean() - cosines[~same].mean()))


def _checked(embedder: Embedder, path: Path) -> Embedder:
    if _separation(embedder) < _LEAST_SEPARATION:
        raise InputError(
            f"{path} cannot tell five very different people apart, so it is no working appearance model. Its "
            "first output must be a vector for each RGB picture."
        )
    return embedder
