"""What cameras send to the matcher, whether from a thread, another process or another machine."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pipeline.events import Event
from stages.records import Sighting, Trail

if TYPE_CHECKING:
    from stages.camera import Findings

_HEARTBEAT_SECONDS = 0.45

BatchState = Literal["playing", "played", "reviewed"]


class FileMark(NamedTuple):
    """Tells a file from others wherever it lies. `opening` is a digest of its first bytes."""

    name: str
    size: int
    opening: str


class FootageSpan(NamedTuple):
    """A stretch of a recording without a gap: its first and last frames, and their times."""

    first_frame: int
    start: float
    last_frame: int
    end: float


def frame_rate(spans: Sequence[FootageSpan]) -> float:
    seconds = sum(each.end - each.start for each in spans)
    return sum(each.last_frame - each.first_frame for each in spans) / seconds if seconds > 0 else 1.0


@dataclass(frozen=True)
class Batch:
    """The files of one camera that one replay takes up, and how far it has come with them.

    Attributes:
        key: starts the ids of its sightings. The same files, read the same way, have the same key.
        footage: the camera's settings, as `Footage` has them.
        files: empty if an earlier release played them, which noted only `content`, a digest of them all.
        stamp: the time that the first file gives for itself, if each begins at its own.
        frames_before: those of the camera's earlier batches, after which its own are numbered.
        bookmarks: places to seek to. While it is playing, the last is where to go on from.
        first_serial: the first serial number that its sightings can have.
        relative_source: the way to the footage from an embedded gallery's folder.
        spans: what has been played. Empty if an earlier release played it.
        played_before: the first and last times of stretches that earlier batches cover, to be left out.
    """

    key: str
    camera: str
    footage: dict[str, Any]
    files: list[FileMark]
    content: str
    start: float
    timed: bool
    stamp: float | None = None
    frames_before: int = 0
    state: BatchState = "playing"
    end: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)
    bookmarks: list[Any] = field(default_factory=list)
    view: list[float] | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    first_serial: int = 0
    relative_source: str | None = None
    spans: list[FootageSpan] = field(default_factory=list)
    played_before: list[list[float]] = field(default_factory=list)

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Batch":
        files, spans = starmap(FileMark, facts["files"]), starmap(FootageSpan, facts.get("spans", ()))
        return cls(**{**facts, "files": list(files), "spans": list(spans)})

    @property
    def frames(self) -> int:
        return self.counts.get("frames", 0)

    @property
    def timeline(self) -> list[FootageSpan]:
        """Its spans, or else one that covers all its frames."""
        whole = FootageSpan(self.frames_before + 1, self.start, self.frames_before + self.frames, self.end)
        return self.spans or [whole] * bool(self.frames)

    @property
    def fps(self) -> float:
        return frame_rate(self.timeline)


@dataclass(frozen=True)
class Ending:
    """How a recording ended. `batches` are the keys of all that it holds, played now or before."""

    summary: dict[str, Any]
    batches: list[str] = field(default_factory=list)
    interrupted: bool = False


@dataclass(frozen=True)
class Message:
    """A camera has reached `time`, after `frames` more frames, and shows the sightings `in_view`.

    `backdrop` is a JPEG of its empty scene. `batch` and `ending` are a replay's.
    """

    camera: str
    time: float
    sightings: list[Sighting] = field(default_factory=list)
    frames: int = 0
    event: Event | None = None
    trails: list[Trail] = field(default_factory=list)
    batch: Batch | None = None
    ending: Ending | None = None
    in_view: Sequence[str] = ()
    backdrop: bytes | None = None

    @classmethod
    def of(cls, camera: str, time: float, findings: "Findings", **others: Any) -> "Message":
        return cls(camera, time, **vars(findings), **others)


class Heartbeat:
    """Says when a camera should tell who is in view although no sighting has news."""

    def __init__(self) -> None:
        self._told_at, self._anyone = -math.inf, False

    def is_due(self, time: float, in_view: Collection[str], anyway: bool) -> bool:
        """Call it for each frame. `anyway` says that a message is being sent."""
        due = anyway or ((self._anyone or bool(in_view)) and abs(time - self._told_at) >= _HEARTBEAT_SECONDS)
        if due:
            self._told_at, self._anyone = time, bool(in_view)
        return due
