"""What a gallery keeps of its site's settings, so that a tool needs only the gallery's address."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from stages.calibration import Calibration
from stages.matching.evidence import SiteModel


@dataclass(frozen=True)
class Profile:
    """It holds no camera's address or password.

    Attributes:
        detector, appearance: the models' names.
        links: each has `between`, `min_seconds` and `max_seconds`.
        cameras: each camera's `crop`, `zones` and `privacy_masks`.
        outputs: the folders in which runs have left events and pictures.
    """

    detector: str
    appearance: str
    threshold: float
    theta: float
    links: list[dict[str, Any]] = field(default_factory=list)
    cameras: dict[str, dict[str, Any]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    def site_model(self, calibration: Calibration | None) -> SiteModel:
        links = (SimpleNamespace(**link) for link in self.links)
        return SiteModel(self.threshold, self.theta, links, calibration)
