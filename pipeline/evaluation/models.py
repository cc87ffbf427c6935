"""The models that `reid embed` and `reid evaluate` know by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pipeline.evaluation.vectors import Describe, clip_vectors
from stages.appearance.embedders import DEFAULT_MODEL, Embedder, load_embedder
from stages.appearance.handcrafted import Descriptor
from stages.vectors import unit

_LIVE_FEATURES = "wlomo-gog"
_DESCRIPTORS = {
    "lomo": Descriptor(use_gog=False, mean_weight=0),
    "wlomo": Descriptor(use_gog=False),
    "gog": Descriptor(use_wlomo=False),
    "wlomo-gog-full": Descriptor(),
}
_PARTS = {name: name.removesuffix("-full").split("-") for name in (*_DESCRIPTORS, _LIVE_FEATURES)}


@dataclass(frozen=True, eq=False)
class Part:
    """One source of features: an `Embedder` or a hand-crafted `Descriptor`."""

    name: str
    describe: Describe
    fingerprint: str
    precision: str = "f32"
    trained_on: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def descriptor(self) -> Descriptor | None:
        return self.describe if isinstance(self.describe, Descriptor) else None


def appearance_vectors(
    clips: Sequence[Sequence[Path]],
    model: str | None = None,
    models: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Iterator[np.ndarray]:
    """A vector for each clip of image files: of unit length, except for the papers' raw descriptors."""
    if model in _DESCRIPTORS:
        return clip_vectors(_DESCRIPTORS[model], clips)
    return map(unit, clip_vectors(load_embedder(model or DEFAULT_MODEL, models, device, precision), clips))


def model_names(model: str) -> list[str]:
    """The models that "+" joins."""
    return [model] if Path(model).is_file() else model.split("+")


def default_metric(model: str) -> str:
    """Networks are made for the cosine; hand-crafted features need a learned metric."""
    return "auto" if _PARTS.keys() & model_names(model) else "cosine"


def load_parts(
    model: str, metric: str, load: Callable[[str], Embedder], mean_weight: float, use_retinex: bool
) -> list[Part]:
    """Under the cosine, wlomo-gog is the live pipeline's short vector. Otherwise it is the full features."""
    parts = []
    for name in model_names(model):
        if name in _PARTS and (name, metric) != (_LIVE_FEATURES, "cosine"):
            parts += [handcrafted_part(piece, mean_weight, use_retinex) for piece in _PARTS[name]]
        else:
            embedder = load(name)
            parts.append(
                Part(Path(name).name, embedder, embedder.fingerprint, embedder.precision, embedder.trained_on)
            )
    return parts


def handcrafted_part(name: str, mean_weight: float, use_retinex: bool) -> Part:
    """Gives one hand-crafted descriptor. `name` is lomo, wlomo or gog."""
    if name == "gog":
        return Part(name, _DESCRIPTORS[name], "no weights")
    a = mean_weight if name == "wlomo" else 0
    descriptor = replace(_DESCRIPTORS[name], mean_weight=a, use_retinex=use_retinex)
    return Part(name, descriptor, f"no weights; a={a:g}, retinex={use_retinex}")
