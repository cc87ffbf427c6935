"""What cameras send to the matcher, on one machine or between machines."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from pipeline.events import Event
from stages.reading.recording import Bookmark
from stages.records import Sighting, Trail


@dataclass
class Played:
    """What a recording has given, beside its sightings. `facts` are for the summary and for clips."""

    counts: Counter[str] = field(default_factory=Counter)
    trails: list[Trail] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def fps(self) -> float:
        seconds = self.facts.get("end", 0) - self.facts.get("start", 0)
        return float((self.counts["frames"] - 1) / seconds) if seconds > 0 else 1.0

    def extend(self, later: "Played") -> None:
        self.counts.update(later.counts)
        self.trails += later.trails
        self.bookmarks += later.bookmarks
        self.facts |= later.facts

    def as_bytes(self) -> bytes:
        text = {"counts": self.counts, "bookmarks": self.bookmarks, "facts": self.facts}
        text["trails"] = [(trail.sighting, len(trail.frames)) for trail in self.trails]
        return safetensors.save(
            {
                "text": np.frombuffer(json.dumps(text).encode(), np.uint8),
                "frames": np.concatenate([np.empty(0, np.int32), *(trail.frames for trail in self.trails)]),
                "boxes": np.concatenate(
                    [np.empty((0, 4), np.float32), *(trail.boxes for trail in self.trails)]
                ),
            }
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "Played":
        arrays = safetensors.load(content)
        text, trails, start = json.loads(arrays["text"].tobytes()), [], 0
        for sighting, length in text["trails"]:
            rows, start = slice(start, start + length), start + length
            trails.append(Trail(sighting, arrays["frames"][rows], arrays["boxes"][rows]))
        return cls(
            Counter(text["counts"]), trails, [Bookmark(*mark) for mark in text["bookmarks"]], text["facts"]
        )


@dataclass(frozen=True)
class Message:
    """A camera has reached `time`, after `frames` more frames. A recording's last message has `played`."""

    camera: str
    time: float
    sightings: list[Sighting] = field(default_factory=list)
    frames: int = 0
    event: Event | None = None
    played: Played | None = None
