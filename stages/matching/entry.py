"""What the matcher keeps of a sighting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.boxes import centres, sizes
from stages.records import Box, Shot, Sighting

# The summed quality of shots from which a sighting may be matched: two clean ones.
SOLID_WEIGHT = 1.7
# A track that was cut in two ends where its second part starts, give or take this.
_OVERLAP_SECONDS = 0.25
_GAP_SECONDS = 2.5
# The camera of a photo or clip that an operator gave.
NO_CAMERA = ""
# What is decided about a sighting, and carries over to its next revision.
DECISIONS = "identity", "came_from", "pinned", "apart", "flagged"


@dataclass(frozen=True)
class Walk:
    vector: np.ndarray
    view: float
    quality: float


@dataclass(eq=False)
class Entry:
    """What the matcher keeps of a sighting.

    Attributes:
        serial: the order in which the gallery first saw it.
        weight: the summed quality of its shots.
        identity: None while it is not yet known.
        came_from: the sighting named in its hand-off, if one was raised.
        pinned: an operator chose its identity, so the matcher leaves it.
        apart: sightings that an operator said are other people.
        flagged: the watched people that it has been reported to resemble.
    """

    id: str
    serial: int
    revision: int
    camera: str
    start: float
    end: float
    final: bool
    timed: bool
    alongside: frozenset[str]
    shot: Shot
    weight: float
    appearance: np.ndarray
    walk: Walk | None
    frame_size: tuple[int, int]
    ends: tuple[Box, ...]
    identity: int | None = None
    came_from: str | None = None
    pinned: bool = False
    apart: Sequence[str] = ()
    flagged: Sequence[int] = ()

    @classmethod
    def of(cls, sighting: Sighting, serial: int) -> "Entry":
        gait = sighting.gait
        return cls(
            sighting.id,
            serial,
            sighting.revision,
            sighting.camera,
            sighting.start,
            sighting.end,
            sighting.final,
            sighting.timed,
            sighting.alongside,
            sighting.shots[sighting.best],
            sum(shot.quality for shot in sighting.shots),
            sighting.appearance,
            Walk(gait.vector, gait.view, gait.quality) if gait else None,
            sighting.frame_size,
            sighting.ends,
        )

    @property
    def person(self) -> int | str:
        """Its identity, or a stand-in of its own until it has one."""
        return self.identity or self.id

    def seen_with(self, other: "Entry") -> bool:
        """Whether one camera showed both at once, which makes them different people."""
        if other.id not in self.alongside and self.id not in other.alongside:
            return False
        return not any(
            a.final and a.end < b.start + _OVERLAP_SECONDS for a, b in ((self, other), (other, self))
        )

    def continues(self, other: "Entry") -> bool:
        """Whether it began where and when the other broke off, as it does behind an obstacle."""
        gap = self.start - other.end
        if self.camera != other.camera or not (
            self.ends and other.ends and -_OVERLAP_SECONDS < gap < _GAP_SECONDS
        ):
            return False
        boxes = np.array([self.ends[0], other.ends[1]])
        # Nobody covers much more than their own height in a second.
        return bool(math.dist(*centres(boxes)) < (0.5 + gap) * sizes(boxes)[:, 1].max())

    def told_apart(self, other: "Entry") -> bool:
        return other.id in self.apart or self.id in other.apart

    def began_before(self, other: "Entry") -> bool:
        if self.timed and other.timed:
            return (self.start, self.serial) < (other.start, other.serial)
        return self.serial < other.serial
