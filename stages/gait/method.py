"""The choices that make up a gait descriptor, and the named sets of them.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

import zlib
from dataclasses import astuple, dataclass, replace
from typing import Literal, NamedTuple

from stages.errors import InputError


class Cells(NamedTuple):
    """A grid over the image, with a histogram of edge directions in each cell."""

    rows: int
    columns: int
    directions: int


@dataclass(frozen=True)
class GaitMethod:
    """How silhouettes become a vector. The defaults are paper A's ISMAEI.

    Attributes:
        images: the energy images used, which count alike. The first is the one shown.
        cycles: "cut" drops the frames after the last whole cycle. "weigh" keeps them, and counts each
            phase of the cycle alike. "ignore" takes a plain mean.
        lag: seconds over which the AEI takes differences. None takes consecutive frames, and then only
            walks of one frame rate may be compared.
        first_frame: whether the AEI counts the whole first silhouette as a difference.
        noise: where the AEI's wavelet denoising measures the noise level, or None for no denoising.
        edges: whether to take the Sobel magnitude.
        mid_body_weight: of the rows from chin to mid-thigh, which clothes change most. 0 masks them.
        cells: pools edges by place and direction. None keeps every pixel.
    """

    name: str
    images: tuple[Literal["aei", "gei"], ...] = ("aei",)
    cycles: Literal["cut", "weigh", "ignore"] = "cut"
    lag: float | None = None
    first_frame: bool = True
    noise: Literal["image", "body"] | None = "image"
    edges: bool = True
    mid_body_weight: float = 0.0
    cells: Cells | None = None

    def __post_init__(self) -> None:
        if self.cells and not self.edges:
            raise InputError("A gait method with cells needs edges, since cells pool edge directions.")
        if self.lag is not None and not self.lag > 0:
            raise InputError(f"A gait method's lag must be above 0 seconds, not {self.lag}.")

    @property
    def fingerprint(self) -> str:
        """The name and a checksum of the settings. Vectors may be compared only if it is equal."""
        return f"{self.name}-{zlib.crc32(repr(astuple(self)).encode()):08x}"


PAPER_METHOD = GaitMethod("ismaei")
DEFAULT_METHOD = GaitMethod(
    "ismaei-plus",
    images=("aei", "gei"),
    cycles="weigh",
    lag=0.12,
    first_frame=False,
    mid_body_weight=1.0,
    cells=Cells(16, 5, 9),
)
GEI_METHOD = GaitMethod("gei", images=("gei",), cycles="ignore", edges=False, mid_body_weight=1.0)
GAIT_METHODS = {
    method.name: method
    for method in (
        DEFAULT_METHOD,
        PAPER_METHOD,
        GEI_METHOD,
        replace(GEI_METHOD, name="aei", images=("aei",), noise=None),
        GaitMethod("ismaei-no-mask", mid_body_weight=1.0),
        GaitMethod("ismaei-no-sobel", edges=False),
        GaitMethod("ismaei-no-first-frame", first_frame=False),
        GaitMethod("ismaei-body-noise", noise="body"),
    )
}


def gait_method(name: str) -> GaitMethod:
    if name not in GAIT_METHODS:
        raise InputError(f"There is no gait method '{name}'. Choose from: {', '.join(GAIT_METHODS)}.")
    return GAIT_METHODS[name]
