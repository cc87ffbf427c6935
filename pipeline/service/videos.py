"""Finds a gallery's video: in a replay's recordings where those are at hand, or in a recorder's folder."""

import logging
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import read_batches
from pipeline.gallery.store import Store, row
from pipeline.messages import Batch, FileMark
from pipeline.service.footage import batch_frames, file_marks, files_of, open_batch
from pipeline.settings.values import time_zone
from stages.files import decode_jpeg
from stages.reading.decoding import SourceError
from stages.reading.frame import Frame, View
from stages.reading.listing import list_files
from stages.reading.recorder import files_between
from stages.reading.recording import Bookmark, Recording

log = logging.getLogger(__name__)


class Videos:
    """Every frame that it gives has its camera's crop and privacy masks. It serves one thread."""

    def __init__(self, store: Store) -> None:
        self._store, self._cameras = store, read_profile(store).cameras
        self._listings: dict[Path, dict[Path, FileMark]] = {}
        self._opened: dict[str, Recording | None] = {}

    @cached_property
    def _batches(self) -> dict[str, Batch]:
        return {batch.key: batch for batch in self._store.read(read_batches)}

    def first_frame(self, camera: str) -> Frame | None:
        own = (batch for batch in self._batches.values() if batch.camera == camera)
        return next(chain.from_iterable(map(self.frames, own)), None)

    def backdrop(self, camera: str) -> Frame | None:
        """The scene with nobody in it."""
        jpeg = row(self._store, tables.BACKDROPS, camera)
        return Frame.from_array(0, 0, decode_jpeg(jpeg), self.view(camera)) if jpeg else None

    def view(self, camera: str, rotate: int = 0) -> View:
        facts = self._cameras.get(camera, {})
        return View(facts.get("crop", (0, 0, 1, 1)), tuple(facts.get("privacy_masks", ())), rotate)

    def frames(self, batch: Batch) -> Iterator[Frame]:
        """Gives a batch's frames, or none if its files are gone or changed."""
        recording = self._recording(batch)
        return batch_frames(batch, recording) if recording else iter(())

    def between(self, camera: str, sighting: str, since: float, until: float) -> Iterator[tuple[Frame, Path]]:
        """A sighting's video from a little before `since`, each frame with its file. It may have gaps."""
        if batch := self._batches.get(sighting.partition("-")[0]):
            if recording := self._recording(batch):
                earlier = bisect_right(
                    batch.bookmarks, since - batch.start, key=lambda m: Bookmark(*m).elapsed
                )
                frames = batch_frames(
                    batch, recording, batch.bookmarks[earlier - 1] if earlier else None, since
                )
                yield from ((frame, recording.latest_file) for frame in frames)
        elif recorder := self._cameras.get(camera, {}).get("recorder"):
            yield from _recorded(recorder, self.view(camera, recorder["rotate"]), since, until)

    def _recording(self, batch: Batch) -> Recording | None:
        if batch.key not in self._opened:
            # A mask that was drawn later hides the earlier footage too.
            masks = *batch.footage["privacy_masks"], *self.view(batch.camera).privacy_masks
            self._opened[batch.key] = self._open(
                replace(batch, footage=batch.footage | {"privacy_masks": masks})
            )
        return self._opened[batch.key]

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
            if self._store.file and each.relative_source:
                yield self._store.file.parent / each.relative_source
            yield Path(each.footage["source"])


def _recorded(
    recorder: dict[str, Any], view: View, since: float, until: float
) -> Iterator[tuple[Frame, Path]]:
    offset, naming = recorder["clock_offset"], (recorder["start_pattern"], time_zone(recorder["timezone"]))
    try:
        files = files_between(Path(recorder["folder"]), since - offset, until - offset, *naming)
    except SourceError as error:
        log.warning("There is no recorded video to play: %s.", error)
        return
    for start, file in files:
        # The latest may still be being written, and so be unreadable.
        with suppress(SourceError):
            frames = Recording(file, view, start, offset=offset, stamped=False).frames(since=since)
            yield from ((frame, file) for frame in frames)
