"""A camera's recording, in a form that a gallery can keep, so that clips can be cut later."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.settings import CameraSettings
from pipeline.settings.values import time_zone
from stages.reading.frame import View
from stages.reading.recording import Recording

_OPENING_BYTES = 1 << 14


@dataclass(frozen=True)
class Footage:
    source: str
    crop: Any
    privacy_masks: Any
    start: float | None
    fps: float | None
    pattern: str | None
    timezone: str | None
    offset: float

    @classmethod
    def of(cls, camera: CameraSettings) -> "Footage":
        timing = camera.start_seconds, camera.fps, camera.start_pattern, camera.timezone, camera.clock_offset
        return cls(str(Path(str(camera.source)).absolute()), camera.crop, camera.privacy_masks, *timing)

    def open(self, cropped: bool = True) -> Recording:
        view = View(self.crop if cropped else (0, 0, 1, 1), self.privacy_masks)
        zone = time_zone(self.timezone)
        return Recording(Path(self.source), view, self.start, self.fps, self.pattern, zone, self.offset)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def content_key(recording: Recording) -> str:
    """The same for the same files, wherever they lie."""
    return digest([(file.name, file.stat().st_size, _opening(file)) for file in recording.files])


def _opening(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return digest(content.read(_OPENING_BYTES))
    except OSError:
        return ""
