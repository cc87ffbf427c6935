"""The choices that make up a gait descriptor, and the named sets of them."""

import zlib
from dataclasses import astuple, dataclass

from stages.errors import InputError


@dataclass(frozen=True)
class GaitMethod:
    """How silhouettes become a vector. The defaults are paper A's ISMAEI."""

    name: str
    lag: float | None = None
    first_frame: bool = True
    mid_body_weight: float = 0.0

    @property
    def fingerprint(self) -> str:
        """Equal for two methods only if their vectors may be compared."""
        return f"{self.name}-{zlib.crc32(repr(astuple(self)).encode()):08x}"


DEFAULT_METHOD = GaitMethod("ismaei-plus", lag=0.12, first_frame=False, mid_body_weight=0.5)
GAIT_METHODS = {method.name: method for method in (DEFAULT_METHOD, GaitMethod("ismaei"))}


def gait_method(name: str) -> GaitMethod:
    if name not in GAIT_METHODS:
        raise InputError(f"There is no gait method {name!r}. Choose from: {', '.join(GAIT_METHODS)}.")
    return GAIT_METHODS[name]
