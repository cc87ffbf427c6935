"""What the matcher keeps of a sighting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stages.records import Shot, Sighting
from stages.tracking.quality import CLEAN

# The summed quality of shots from which a sighting teaches anything about a site: two clean ones.
SOLID_WEIGHT = 1.7
# A track that was cut in two ends where its second part starts, give or take this.
OVERLAP_SECONDS = 0.25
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
    """What the matcher keeps of a sighting. Only `stages.matching` changes one.

    Attributes:
        serial: the order in which the gallery first saw it.
        weight: the summed quality of its shots.
        checked: the times of its first and last clean shots. Between them, the track kept its person.
        scatter: 1 less the mean cosine between its shots, or None with only one.
        identity: None while it is not yet known.
        came_from: the sighting named in its hand-off, if one was raised.
        pinned: an operator chose its identity, so the matcher leaves it.
        apart: sightings that an operator said are other people.
        flagged: the watched people that it has been reported to resemble.
        company: the summed chances of all who were near when it began, once that has been worked out.
    """

    id: str
    serial: int
    revision: int
    camera: str
    start: float
    end: float
    final: bool
    timed: bool
    still: bool
    alongside: frozenset[str]
    shot: Shot
    weight: float
    checked: tuple[float, float]
    appearance: np.ndarray
    scatter: float | None
    walk: Walk | None
    frame_size: tuple[int, int]
    path: np.ndarray
    identity: int | None = None
    came_from: str | None = None
    pinned: bool = False
    apart: Sequence[str] = ()
    flagged: Sequence[int] = ()
    company: float | None = None

    @classmethod
    def of(cls, sighting: Sighting, serial: int, **decisions: Any) -> "Entry":
        gait, count, total = sighting.gait, len(sighting.vectors), sighting.vectors.sum(axis=0)
        times = [shot.time for shot in sighting.shots if shot.quality >= CLEAN]
        return cls(
            sighting.id,
            serial,
            sighting.revision,
            sighting.camera,
            sighting.start,
            sighting.end,
            sighting.final,
            sighting.timed,
            sighting.still,
            sighting.alongside,
            sighting.shots[sighting.best],
            sum(shot.quality for shot in sighting.shots),
            (min(times, default=sighting.start), max(times, default=sighting.start)),
            sighting.appearance,
            (count - float(total @ total) / count) / (count - 1) if count > 1 else None,
            Walk(gait.vector, gait.view, gait.quality) if gait else None,
            sighting.frame_size,
            sighting.path,
            **decisions,
        )

    @property
    def decisions(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in DECISIONS}

    @property
    def person(self) -> int | str:
        """Its identity, or a stand-in of its own until it has one."""
        return self.identity or self.id

    def seconds_with(self, other: "Entry") -> float:
        """For how long one camera showed both at once, clear of each other."""
        if other.id not in self.alongside and self.id not in other.alongside:
            return 0.0
        # An open track has gone on since its last revision.
        end = min([each.end for each in (self, other) if each.final], default=max(self.end, other.end))
        return max(0.0, end - max(self.start, other.start))

    def seen_with(self, other: "Entry") -> bool:
        return self.seconds_with(other) > OVERLAP_SECONDS

    def told_apart(self, other: "Entry") -> bool:
        return other.id in self.apart or self.id in other.apart

    def began_before(self, other: "Entry") -> bool:
        if self.timed and other.timed:
            return (self.start, self.serial) < (other.start, other.serial)
        return self.serial < other.serial


def travel_seconds(first: Entry, second: Entry) -> float:
    """From the end of one to the start of the other. Negative if they were in view at once."""
    return max(first.start, second.start) - min(first.end, second.end)
