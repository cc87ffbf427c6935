"""What a checkpoint says about itself. Reading it needs no PyTorch."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open

from stages.appearance.architecture import Architecture
from stages.errors import InputError

FORMAT_VERSION = 2
_KEY = "reid-pipeline"


@dataclass(frozen=True)
class CheckpointInfo:
    """What a checkpoint says of itself.

    Attributes:
        rank: of the change to the ImageNet weights, or 0 if the file holds all weights.
        threshold: the cosine above which two tracks count as one person, set on held-out people.
        trained_on: for each data set, the people that the weights have seen.
    """

    architecture: Architecture
    rank: int
    threshold: float
    trained_on: dict[str, list[str]] = field(default_factory=dict)

    def as_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps({"format": FORMAT_VERSION, **asdict(self)}, separators=(",", ":"))}


def is_for_research(trained_on: Iterable[str]) -> bool:
    """Whether weights have seen a public data set, whose terms they inherit."""
    return not set(trained_on) <= {"folders", "gallery"}


def read_checkpoint_info(path: Path) -> CheckpointInfo:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[_KEY])
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path} is not a checkpoint written by `reid train`.") from error
    if (version := fields.pop("format")) > FORMAT_VERSION:
        raise InputError(f"{path} has checkpoint format {version}; upgrade reid-pipeline to open it.")
    return CheckpointInfo(Architecture(**fields.pop("architecture")), **fields)
