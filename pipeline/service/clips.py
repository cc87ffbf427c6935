"""Cuts pictures and clips from a replay's recordings, where those are still at hand."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, dropwhile, takewhile
from pathlib import Path

import numpy as np

from pipeline.gallery.reading import read_batches
from pipeline.gallery.store import Store
from pipeline.messages import Batch, FileMark
from pipeline.service.footage import batch_frames, file_marks, files_of, open_batch
from pipeline.service.mosaic import Mosaic
from stages.reading.decoding import SourceError
from stages.reading.frame import Frame
from stages.reading.listing import list_files
from stages.reading.recording import Bookmark, Recording
from stages.records import Sighting

_MARGIN_SECONDS, _LONGEST_SECONDS = 1.0, 30.0
_BOX_SECONDS = 0.15
_FPS = 10


class Clips:
    def __init__(self, store: Store) -> None:
        self._file, self._batches = store.file, {batch.key: batch for batch in store.read(read_batches)}
        self._listings: dict[Path, dict[Path, FileMark]] = {}
        self._opened: dict[str, Recording | None] = {}

    def first_frame(self, camera: str) -> Frame | None:
        return next(
            chain.from_iterable(self.frames(b) for b in self._batches.values() if b.camera == camera), None
        )

    def frames(self, batch: Batch, since: float = -np.inf) -> Iterator[Frame]:
        """Gives a batch's frames from just before a time, or none if its files are gone or changed."""
        if batch.key not in self._opened:
            self._opened[batch.key] = self._open(batch)
        if (recording := self._opened[batch.key]) is None:
            return iter(())
        earlier = bisect_right(batch.bookmarks, since - batch.start, key=lambda mark: Bookmark(*mark).elapsed)
        return batch_frames(batch, recording, batch.bookmarks[earlier - 1] if earlier else None)

    def write(self, sighting: Sighting, identity: int, path: Path) -> bool:
        """Writes a sighting's clip.

        False without the recording. The person is boxed in the frames that their pictures come from.
        """
        frames = self._around(sighting)
        if (first := next(frames, None)) is None:
            return False
        written = 0
        with closing(Mosaic(path, [sighting.camera], first.shape, _FPS)) as video:
            for frame in chain([first], frames):
                if (due := int((frame.time - first.time) * _FPS + 1.5)) > written:
                    near = [shot for shot in sighting.shots if abs(shot.time - frame.time) < _BOX_SECONDS]
                    video.show(sighting.camera, frame, [(identity, np.array(shot.box)) for shot in near[:1]])
                    for _ in range(written, due):
                        video.write()
                    written = due
        return True

    def _around(self, sighting: Sighting) -> Iterator[Frame]:
        first, batch = sighting.start - _MARGIN_SECONDS, self._batches.get(sighting.id.partition("-")[0])
        last = min(sighting.end + _MARGIN_SECONDS, first + _LONGEST_SECONDS)
        frames = dropwhile(lambda frame: frame.time < first, self.frames(batch, first) if batch else ())
        return takewhile(lambda frame: frame.time <= last, frames)

    def _open(self, batch: Batch) -> Recording | None:
        for source in self._sources(batch):
            with suppress(SourceError, OSError):
                if source not in self._listings:
                    self._listings[source] = file_marks(list_files(source))
                files = files_of(batch, self._listings[source])
                if len(files) >= max(1, len(batch.files)):
                    return open_batch(batch, files)
        return None

    def _sources(self, batch: Batch) -> Iterator[Path]:
        """Footage may have moved with the gallery, or to where the camera's later batches were found."""
        for each in (batch, *(other for other in self._batches.values() if other.camera == batch.camera)):
            if self._file and each.relative_source:
                yield self._file.parent / each.relative_source
            yield Path(each.footage["source"])
