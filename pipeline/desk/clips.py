"""Pictures and clips from a replay's recordings, where those are still at hand."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, dropwhile, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.gallery import tables
from pipeline.gallery.reading import json_row, json_rows
from pipeline.gallery.store import Store
from pipeline.run.footage import Footage, content_key
from pipeline.run.mosaic import Mosaic
from stages.reading.decoding import SourceError
from stages.reading.frame import Frame
from stages.reading.recording import Bookmark, Recording
from stages.records import Sighting

_MARGIN_SECONDS, _LONGEST_SECONDS = 1.0, 30.0
_BOX_SECONDS = 0.15
_FPS = 10


def _open(where: dict[str, Any], cropped: bool = True) -> Recording | None:
    """None if the files are gone, or are no longer the ones that were played."""
    try:
        recording = Footage(**where["footage"]).open(cropped)
    except SourceError:
        return None
    return recording if content_key(recording) == where["content"] else None


def first_frame(store: Store, camera: str) -> Frame | None:
    played = (where for where in json_rows(store, tables.RECORDINGS).values() if where["camera"] == camera)
    return next(chain.from_iterable(each.frames() for each in map(_open, played) if each), None)


class Clips:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened: dict[str, tuple[Any, Recording | None]] = {}

    def write(self, sighting: Sighting, identity: int, path: Path) -> bool:
        """False without the recording. The person is boxed in the frames that their pictures come from."""
        frames = self._frames(sighting)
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

    def _frames(self, sighting: Sighting) -> Iterator[Frame]:
        key = sighting.id.partition("-")[0]
        if key not in self._opened:
            where = json_row(self._store, tables.RECORDINGS, key)
            self._opened[key] = where, where and _open(where)
        where, recording = self._opened[key]
        if recording is None:
            return iter(())
        first = sighting.start - _MARGIN_SECONDS
        last = min(sighting.end + _MARGIN_SECONDS, first + _LONGEST_SECONDS)
        marks = [Bookmark(*mark) for mark in where["bookmarks"]]
        earlier = bisect_right(marks, first - where["start"], key=lambda mark: mark.elapsed)
        frames = recording.frames(where["start"], marks[earlier - 1] if earlier else None)
        return takewhile(
            lambda frame: frame.time <= last, dropwhile(lambda frame: frame.time < first, frames)
        )
