"""The matcher's record of a sighting: a summary of its evidence, and what has been decided about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from stages.records import Shot, Sighting
from stages.tracking.quality import CLEAN

# The summed quality of shots from which a sighting teaches anything about a site: two clean ones.
SOLID_WEIGHT = 1.7
# A track that was cut in two ends where its second part starts, give or take this.
OVERLAP_SECONDS = 0.25
# Height over width, below which someone sits, stoops or is half hidden.
_UPRIGHT = 1.6
# The camera of a photo or clip that an operator gave.
NO_CAMERA = ""
# The fields that carry over to a sighting's next revision.
_LASTING = (
    *("identity", "came_from", "handed_to", "flagged", "beside"),
    *("pins", "must_link", "cannot_link", "decided_at"),
)

# By the other tracklet's serial number: the operators' decisions that made the link.
Links = dict[int, list[int]]


@dataclass(frozen=True)
class GaitFeature:
    vector: np.ndarray
    view: float
    quality: float
    signature: np.ndarray | None = None
    views: tuple[float, ...] = ()


@dataclass(frozen=True)
class Progress:
    """How far a track had come. `stage` says whether it was ripe, was still, and had a walk."""

    stage: tuple[bool, ...]
    weight: float
    seconds: float
    appearance: np.ndarray


@dataclass(eq=False)
class Tracklet:
    """One revision of a sighting. Only `stages.matching` changes one.

    Attributes:
        serial: the order in which the gallery first saw it. Other tracklets are named by theirs.
        weight: the summed quality of its shots.
        checked: the times of its first and last clean shots. Between them, the track kept its person.
        scatter: 1 less the mean cosine between its shots, or None with only one.
        open: a run may still revise it.
        company: the summed chances of all who were near when it began.
        identity: None while it is not yet known.
        came_from: the id of the sighting named in its hand-off, if one stands.
        handed_to: the tracklets whose hand-offs have named this one.
        flagged: the watched people that it has been reported to resemble.
        beside: the tracklets that one camera showed with it.
        pins: the operators' decisions that chose its identity. The matcher leaves a pinned one.
        must_link, cannot_link: the tracklets that operators said are the same person, or someone else.
        decided_at: how far an open track had come when it was last decided on.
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
    walk: GaitFeature | None
    frame_size: tuple[int, int]
    path: np.ndarray
    open: bool = False
    company: float = 0.0
    identity: int | None = None
    came_from: str | None = None
    handed_to: list[int] = field(default_factory=list)
    flagged: list[int] = field(default_factory=list)
    beside: set[int] = field(default_factory=set)
    pins: set[int] = field(default_factory=set)
    must_link: Links = field(default_factory=dict)
    cannot_link: Links = field(default_factory=dict)
    decided_at: Progress | None = None

    @classmethod
    def of(cls, sighting: Sighting, serial: int, **decided: Any) -> "Tracklet":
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
            GaitFeature(gait.vector, gait.view, gait.quality, gait.signature, gait.views) if gait else None,
            sighting.frame_size,
            sighting.path,
            **decided,
        )

    def revised(self, sighting: Sighting) -> "Tracklet":
        return self.of(sighting, self.serial, **{name: getattr(self, name) for name in _LASTING})

    @cached_property
    def upright(self) -> np.ndarray:
        """The boxes of its path that show someone whole and upright: the frame's height, and x and y of the
        feet, each over the box's height."""
        (_, left, top, right, bottom), (width, height) = self.path.T, self.frame_size
        inside = (np.minimum(left, top) > 2) & (right < width - 2) & (bottom < height - 3)
        shown = inside & (bottom - top > _UPRIGHT * (right - left))
        feet = np.column_stack([np.full(len(left), height), (left + right) / 2, bottom])
        return feet[shown] / (bottom - top)[shown, None]

    @property
    def person(self) -> int | str:
        """Its identity, or a stand-in of its own until it has one."""
        return self.identity or self.id

    def seconds_with(self, other: "Tracklet") -> float:
        """For how long one camera showed both at once, clear of each other."""
        if other.id not in self.alongside and self.id not in other.alongside:
            return 0.0
        # An open track has gone on since its last revision.
        end = min([each.end for each in (self, other) if each.final], default=max(self.end, other.end))
        return max(0.0, end - max(self.start, other.start))

    def seen_with(self, other: "Tracklet") -> bool:
        return self.seconds_with(other) > OVERLAP_SECONDS

    def began_before(self, other: "Tracklet") -> bool:
        if self.timed and other.timed:
            return (self.start, self.serial) < (other.start, other.serial)
        return self.serial < other.serial


def travel_seconds(first: Tracklet, second: Tracklet) -> float:
    """The time from the end of one to the start of the other. Negative if they were in view at once."""
    return max(first.start, second.start) - min(first.end, second.end)
