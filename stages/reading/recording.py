"""Recorded footage: one file, or a folder or glob of consecutive files or images."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from stages.errors import InputError
from stages.files import IMAGE_SUFFIXES, read_image
from stages.reading.decoding import Decoded, SourceError, decode, frame_seconds, video_stream
from stages.reading.frame import Frame, View
from stages.reading.segments import creation_time, list_files, time_in_name

IMAGE_FPS = 10.0
# A longer step between two frames is a broken timestamp rather than a pause in recording.
_LONGEST_PAUSE = 12 * 3600
# Some containers seek to the key frame after the time asked for.
_SEEK_AHEAD_SECONDS = 10


@dataclass(frozen=True)
class Segment:
    path: Path
    start: float | None
    frames: int


class Bookmark(NamedTuple):
    """A frame from which reading can go on.

    Attributes:
        segment, index_in_segment: its file, and its place in that file, from 0.
        elapsed: seconds since the recording's first frame.
        stamp, checksum: what tells it from other frames after a seek.
    """

    number: int
    segment: int
    index_in_segment: int
    elapsed: float
    stamp: int | None = None
    checksum: int = 0


class Recording:
    """Reads the frames of one camera's files in order, with their times.

    Args:
        start: when the first frame was taken. Otherwise the files' names or metadata may say.
        pattern, zone: how the files' names give their starts.
        offset: seconds to add to all of its times.
        files: those of the source's files to read, if not all.
        stamped: whether each file begins at its own time. By default they do if all have different ones.

    Attributes:
        start: when the first frame was taken, if known, and `start_origin` says how it is known.
        problems: files that could not be read, each with the reason.
        notes: assumptions that the user should know of.
    """

    def __init__(
        self,
        source: Path,
        view: View | None = None,
        start: float | None = None,
        fps: float | None = None,
        pattern: str | None = None,
        zone: tzinfo | None = None,
        offset: float = 0,
        files: Sequence[Path] | None = None,
        stamped: bool | None = None,
    ) -> None:
        self.view, self.fps, self._pattern, self._zone = view or View(), fps, pattern, zone
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        self.notes: list[str] = []
        files = files or list_files(source)
        videos = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
        self.files, self._images = videos or list(files), not videos
        self.segments = [segment for file in self.files if (segment := self._probe(file))]
        if not self.segments:
            raise SourceError("; ".join(self.problems[:3]))
        if self._images and fps is None and not pattern:
            self.notes.append(f"images carry no times, so {IMAGE_FPS:g} a second are assumed; set fps")
        self.expected_frames = sum(segment.frames for segment in self.segments)
        # Copies made at one moment all carry that moment, which says nothing of when they were filmed.
        starts = {segment.start for segment in self.segments} - {None}
        self.stamped = (bool(pattern) or len(starts) == len(self.segments)) if stamped is None else stamped
        if self.stamped:
            self.segments.sort(key=lambda segment: segment.start or 0)
        first = self.segments[0].start if start is None and self.stamped else start
        self.start = None if first is None else first + offset
        origin = "the file's name" if pattern else "the file's metadata"
        self.start_origin = (origin if start is None else "start_time") + (
            " and clock_offset" if offset else ""
        )

    def frames(self, start: float = 0.0, mark: Bookmark | None = None) -> Iterator[Frame]:
        """Every frame in order, from `mark` on. `start` stands in for an unknown start."""
        start = start if self.start is None else self.start
        number, following = (mark.number - 1, mark.elapsed) if mark else (0, 0.0)
        for place in range(mark.segment if mark else 0, len(self.segments)):
            segment = self.segments[place]
            if self.stamped:
                following = max(following, (segment.start or 0) - (self.segments[0].start or 0))
            first, elapsed, last_stamp = mark.index_in_segment if mark else 0, following, None
            try:
                for index, (decoded, usual) in enumerate(self._read(segment, mark), first):
                    stamp = None if self.fps else decoded.frame.time
                    elapsed += _step(last_stamp, stamp, usual) if index > first else 0
                    number, last_stamp, following = number + 1, stamp, elapsed + usual
                    self._latest = Bookmark(number, place, index, elapsed)
                    yield decoded.as_frame(number, start + elapsed, self.view)
            except (av.FFmpegError, SourceError, InputError) as error:
                self._unreadable(segment.path, error)
                if self._images:
                    number, following = number + 1, following + 1 / (self.fps or IMAGE_FPS)
            mark = None

    def bookmark(self, frame: Frame) -> Bookmark:
        """Marks the frame that was yielded last."""
        return self._latest._replace(stamp=frame.decoded.pts, checksum=_checksum(frame.decoded))

    def _probe(self, path: Path) -> Segment | None:
        try:
            segment = Segment(path, None, 1) if self._images else _video_segment(path)
            if self._pattern:
                return replace(segment, start=time_in_name(path, self._pattern, self._zone))
            return segment
        except (av.FFmpegError, SourceError) as error:
            self._unreadable(path, error)
            return None

    def _unreadable(self, path: Path, error: Exception) -> None:
        named = isinstance(error, InputError)
        self.problems.append(
            str(error) if named else f"cannot read {path}: {getattr(error, 'strerror', error)}"
        )

    def _read(self, segment: Segment, mark: Bookmark | None) -> Iterator[tuple[Decoded, float]]:
        """Each frame, with the usual seconds from one to the next."""
        if self._images:
            picture = Frame.from_array(0, 0, read_image(segment.path)).decoded
            yield Decoded(picture, 1.0, False), 1 / (self.fps or IMAGE_FPS)
            return
        for seeking in (True, False) if mark and mark.stamp is not None else (False,):
            with _open(segment.path) as container:
                usual = 1 / self.fps if self.fps else frame_seconds(video_stream(container))
                frames = decode(container, self.counts)
                if mark and seeking:
                    first = _seek(container, frames, mark)
                else:
                    first = next(islice(frames, mark.index_in_segment if mark else 0, None), None)
                if first is None:
                    continue
                if first.frame.time is None and not self.fps:
                    assumed = f"{1 / usual:g} fps is assumed; set fps"
                    self.notes.append(f"{segment.path.name} has no timestamps, so {assumed}")
                yield first, usual
                yield from ((decoded, usual) for decoded in frames)
                return
        raise SourceError("no frame of it can be decoded")


def _open(path: Path) -> InputContainer:
    # A playlist in a recording must not lead anywhere but to other files.
    return av.open(path.absolute(), options={"protocol_whitelist": "file"}, metadata_errors="replace")


def _video_segment(path: Path) -> Segment:
    with _open(path) as container:
        stream = video_stream(container)
        frames = stream.frames or round((container.duration or 0) / av.time_base / frame_seconds(stream))
        return Segment(path, creation_time(container.metadata.get("creation_time", "")), frames)


def _seek(container: InputContainer, frames: Iterator[Decoded], mark: Bookmark) -> Decoded | None:
    """The marked frame, unless the file's stamps do not lead to it."""
    stream, stamp = video_stream(container), mark.stamp or 0
    with suppress(av.FFmpegError):
        container.seek(stamp - round(_SEEK_AHEAD_SECONDS / (stream.time_base or 1)), stream=stream)
        found = next((each for each in frames if (each.frame.pts or 0) >= stamp), None)
        if found and (found.frame.pts, _checksum(found.frame)) == (stamp, mark.checksum):
            return found
    return None


def _checksum(frame: av.VideoFrame) -> int:
    return zlib.crc32(frame.to_ndarray(width=64, height=64, format="gray", threads=1).tobytes())


def _step(before: float | None, now: float | None, usual: float) -> float:
    known = before is not None and now is not None and 0 < now - before < _LONGEST_PAUSE
    return (now or 0) - (before or 0) if known else usual
