"""A fitted calibration, and its stored form: safetensors, so arrays only."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from stages.errors import InputError
from stages.metric.embedding import Metric
from stages.vectors import unit

FORMAT_VERSION = 1
# Format 1 stores the z-score that a match needs, less this.
Z_SCORE_OFFSET = 1.36


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was learned of one site.

    Attributes:
        model: the fingerprint of the appearance model that it fits.
        looks: for each camera, 2 × d: its mean, and the factors that give its values the site's spread.
            Under "" is the site's own, which serves any other camera.
        threshold: the calibrated cosine that 1% of pairs of impostors exceed.
        stored_z_score: `match_z_score` as it is stored. Below that, appearance does not speak for a match.
        theta: the weight of gait, if there were walks enough to fit it.
        travel: the usual least and most seconds from one camera to another.
    """

    model: str
    looks: Mapping[str, np.ndarray]
    metric: Metric
    threshold: float = 0.0
    stored_z_score: float = 0.0
    theta: float | None = None
    travel: Mapping[tuple[str, str], tuple[float, float]] = field(default_factory=dict)

    @property
    def match_z_score(self) -> float:
        return self.stored_z_score + Z_SCORE_OFFSET

    def place(self, vectors: np.ndarray, cameras: Sequence[str]) -> np.ndarray:
        """Raw unit vectors, and the camera of each, to calibrated ones."""
        return unit(self.metric(normalised(vectors, cameras, self.looks)))

    def as_bytes(self) -> bytes:
        facts = {name: getattr(self, name) for name in ("model", "threshold", "theta")} | {
            "deviations": self.stored_z_score,
            "format": FORMAT_VERSION,
            "cameras": list(self.looks),
            "width": self.metric.width,
            "travel": [[*route, *seconds] for route, seconds in self.travel.items()],
        }
        arrays = {name: value for name, value in vars(self.metric).items() if isinstance(value, np.ndarray)}
        arrays["looks"] = np.array(list(self.looks.values()))
        arrays["facts"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        return safetensors.save({name: np.ascontiguousarray(value) for name, value in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Calibration":
        try:
            arrays = safetensors.load(content)
            facts = json.loads(arrays["facts"].tobytes())
        except (SafetensorError, KeyError) as error:
            raise InputError("This is not a calibration written by `reid calibrate`.") from error
        if facts["format"] > FORMAT_VERSION:
            raise InputError(f"This calibration has format {facts['format']}. Upgrade reid-pipeline.")
        return cls(
            facts["model"],
            dict(zip(facts["cameras"], arrays["looks"], strict=True)),
            Metric(arrays["mean"], arrays["projection"], arrays.get("support"), facts["width"]),
            facts["threshold"],
            facts["deviations"],
            facts["theta"],
            {(source, arrival): (least, most) for source, arrival, least, most in facts["travel"]},
        )


def normalised(vectors: np.ndarray, cameras: Sequence[str], looks: Mapping[str, np.ndarray]) -> np.ndarray:
    means, scales = np.array([looks.get(camera, looks[""]) for camera in cameras]).swapaxes(0, 1)
    return unit((vectors - means) * scales)
