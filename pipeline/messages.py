"""What cameras send to the matcher, whether from a thread, another process or another machine."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pipeline.events import Event
from stages.records import Sighting, Trail

BatchState = Literal["playing", "played", "reviewed"]


class FileMark(NamedTuple):
    """Tells a file from others wherever it lies. `opening` is a digest of its first bytes."""

    name: str
    size: int
    opening: str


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

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Batch":
        return cls(**{**facts, "files": [FileMark(*each) for each in facts["files"]]})

    @property
    def frames(self) -> int:
        return self.counts.get("frames", 0)

    @property
    def fps(self) -> float:
        return (self.frames - 1) / (self.end - self.start) if self.end > self.start else 1.0


@dataclass(frozen=True)
class Ending:
    """How a recording ended. `batches` are the keys of all that it holds, played now or before."""

    summary: dict[str, Any]
    batches: list[str] = field(default_factory=list)
    interrupted: bool = False


@dataclass(frozen=True)
class Message:
    """A camera has reached `time`, after `frames` more frames. The last three fields are a replay's."""

    camera: str
    time: float
    sightings: list[Sighting] = field(default_factory=list)
    frames: int = 0
    event: Event | None = None
    trails: list[Trail] = field(default_factory=list)
    batch: Batch | None = None
    ending: Ending | None = None
