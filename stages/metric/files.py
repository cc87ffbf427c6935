"""Fitted metrics on disk: NumPy archives of plain arrays, never pickles."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from stages.errors import InputError
from stages.metric.embedding import Metric
from stages.metric.joint_space import JointSpace

_FORMAT_VERSION = 1


def save_metric(path: Path, metric: Metric, space: JointSpace | None = None) -> None:
    """Writes the metric, with the joint space that its features were mapped into, if any."""
    arrays: dict[str, Any] = {name: value for name, value in vars(metric).items() if value is not None}
    if space is not None:
        arrays |= {f"space_{name}": value for name, value in vars(space).items()}
    with path.open("wb") as file:
        np.savez(file, format=_FORMAT_VERSION, **arrays)


def load_metric(path: Path) -> tuple[Metric, JointSpace | None]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        version = int(arrays["format"])
        metric = Metric(arrays["mean"], arrays["projection"], arrays.get("support"), float(arrays["width"]))
        space = None
        if "space_mean" in arrays:
            space = JointSpace(arrays["space_mean"], arrays["space_sizes"], arrays["space_lengths"])
    except (OSError, BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a fitted metric: {error}") from error
    if version > _FORMAT_VERSION:
        raise InputError(f"{path} has metric format {version}; upgrade reid-pipeline to open it.")
    return metric, space
