"""Opens a camera's recording, and recognises its files again after they have been moved or added to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.digests import digest
from pipeline.messages import Batch, FileMark
from pipeline.settings import CameraSettings
from pipeline.settings.values import time_zone
from stages.cache import sha256
from stages.reading.frame import Frame, View
from stages.reading.recording import Bookmark, Recording

_OPENING_BYTES = 1 << 14
# Finding the files of a batch that has only their digest takes time that grows with the square of this.
_MOST_GUESSED_FILES = 2000


@dataclass(frozen=True)
class Footage:
    """A camera's settings, in a form that a gallery can keep. `detections` is a digest of their file."""

    source: str
    crop: Any
    privacy_masks: Any
    start: float | None
    fps: float | None
    pattern: str | None
    timezone: str | None
    offset: float
    rotate: int = 0
    pixel_aspect: float | None = None
    detections: str | None = None

    @classmethod
    def of(cls, camera: CameraSettings) -> "Footage":
        timing = camera.start_seconds, camera.fps, camera.start_pattern, camera.timezone, camera.clock_offset
        seeing = camera.rotate, camera.pixel_aspect, sha256(camera.detections) if camera.detections else None
        return cls(
            str(Path(str(camera.source)).absolute()), camera.crop, camera.privacy_masks, *timing, *seeing
        )

    @property
    def view(self) -> View:
        return View(self.crop, self.privacy_masks, self.rotate, self.pixel_aspect)

    def open(self) -> Recording:
        zone = time_zone(self.timezone)
        return Recording(Path(self.source), self.view, self.start, self.fps, self.pattern, zone, self.offset)


def open_batch(batch: Batch, files: Sequence[Path]) -> Recording:
    footage = Footage(**batch.footage)
    timing = batch.start, footage.fps, footage.pattern, time_zone(footage.timezone), 0
    opened = partial(Recording, files[0], footage.view, *timing, files)
    if batch.files:
        return opened(batch.stamp is not None, batch.stamp, batch.played_before)
    # Release 0.1.0 played it, and took starts only from a pattern or from metadata.
    created = [each.created for each in opened(False).segments if each.created]
    return opened(bool(footage.pattern) or len(set(created)) == len(files), min(created, default=None))


def batch_frames(
    batch: Batch, recording: Recording, mark: Sequence[Any] | None = None, since: float | None = None
) -> Iterator[Frame]:
    """Gives a batch's frames from one of its bookmarks, or else from its beginning."""
    return recording.frames(batch.start, Bookmark(*mark) if mark else _beginning(batch), since)


def first_mark(batch: Batch) -> Bookmark:
    """Where a batch that is playing goes on."""
    return Bookmark(*batch.bookmarks[-1]) if batch.bookmarks else _beginning(batch)


def _beginning(batch: Batch) -> Bookmark:
    return Bookmark(batch.frames_before + 1, 0, 0, 0.0)


def content_key(marks: Iterable[FileMark]) -> str:
    return digest([tuple(mark) for mark in marks])


def file_marks(files: Iterable[Path]) -> dict[Path, FileMark]:
    return {file: FileMark(file.name, file.stat().st_size, _opening(file)) for file in files}


def _opening(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return digest(content.read(_OPENING_BYTES))
    except OSError:
        return ""


def files_of(batch: Batch, marks: Mapping[Path, FileMark]) -> list[Path]:
    """Finds a batch's files among these, in its order. A renamed one is found by its content."""
    if not batch.files:
        return _files_with_digest(batch.content, marks)
    own, by_mark = set(batch.files), {mark: file for file, mark in marks.items()}
    others = {mark[1:]: file for file, mark in marks.items() if mark not in own}
    found = (by_mark.get(mark) or others.pop(mark[1:], None) for mark in batch.files)
    return [file for file in found if file]


def _files_with_digest(content: str, marks: Mapping[Path, FileMark]) -> list[Path]:
    """The files that were there first: those that come first by name, or by age."""
    for order in (list(marks), sorted(marks, key=lambda file: file.stat().st_mtime)):
        for count in range(len(order), 0, -1) if len(order) <= _MOST_GUESSED_FILES else [len(order)]:
            chosen = set(order[:count])
            files = [file for file in marks if file in chosen]
            if content_key(marks[file] for file in files) == content:
                return files
    return []


def laid_end_to_end(batches: Iterable[Batch]) -> Iterator[tuple[Batch, int]]:
    """Each with what to add to its frames' numbers, which is 0 unless two were played without each other."""
    frames = 0
    for batch in batches:
        shift = max(0, frames - batch.frames_before)
        yield batch, shift
        frames = batch.frames_before + shift + batch.frames
