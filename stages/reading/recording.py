"""Recorded footage: one file, or a folder or glob of consecutive files or images."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from datetime import tzinfo
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from stages.cores import usable_cores
from stages.errors import InputError
from stages.files import IMAGE_SUFFIXES, read_image
from stages.reading.decoding import Decoded, SourceError, checksum, frame_seconds, video_stream
from stages.reading.frame import Frame, View
from stages.reading.leaps import Leap
from stages.reading.listing import list_files
from stages.reading.overlap import repeated_frames
from stages.reading.segments import Segment, Survey, open_video, unreadable
from stages.reading.skimming import skim
from stages.reading.vigil import Vigil

IMAGE_FPS = 10.0
# A longer step between two frames is a broken timestamp rather than a pause in recording.
_LONGEST_PAUSE = 12 * 3600
# Further than this it is quicker to seek than to read.
_FAR_SECONDS = 60
_REPEATED = "some files overlap in time, and what they repeat is played once"
_NOT_REPEATED = (
    "some files overlap by their times, but not in what they show, so they are played one after another. "
    "Their times may be wrong, or they may be from several cameras"
)


class Bookmark(NamedTuple):
    """A frame from which reading can go on.

    Attributes:
        segment, index_in_segment: its file, and its place in that file, from 0.
        elapsed: seconds since the recording's first frame.
        stamp, checksum: what tells it from other frames after a seek. With no checksum, stamps are trusted.
    """

    number: int
    segment: int
    index_in_segment: int
    elapsed: float
    stamp: int | None = None
    checksum: int | None = 0


class Recording:
    """Reads the frames of one camera's files in order, with their times.

    Args:
        start: when the first frame was taken. Otherwise the files or their names may say.
        pattern, zone: how the files' names give their starts.
        offset: seconds to add to all of its times.
        files: those of the source's files to read, if not all.
        stamped, stamp: whether each file begins at its own time, and the first one's. By default they do
            if all have different ones.
        played: the first and last times of stretches to leave out, in order.

    Attributes:
        start: when the first frame was taken, if known, and `start_origin` says how it is known.
        starts: what tells each file's start, if anything does.
        problems: files that could not be read, each with the reason.
        notes: assumptions that the user should know of.
        place: where the frame that was yielded last is.
        vigil: set it, and stretches in which nothing moves come as `still` frames.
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
        stamp: float | None = None,
        played: Sequence[Sequence[float]] = (),
    ) -> None:
        self.view, self.fps, self._played = view or View(), fps, played
        self.counts: Counter[str] = Counter()
        self.vigil: Callable[[], Vigil] | None = None
        files = files or list_files(source)
        survey = Survey.of(files)
        paced = survey.images and fps is not None and not pattern
        self.starts = None if stamped is False or paced else survey.find_starts(pattern, zone, stamp)
        self.segments, self.problems, self.notes = survey.segments, survey.problems, survey.notes
        if not self.segments:
            raise SourceError("; ".join(self.problems[:3]))
        self._images = survey.images
        self.files = [file for file in files if (file.suffix.lower() in IMAGE_SUFFIXES) == self._images]
        if self._images and fps is None and not self.starts:
            self.notes.append(f"images carry no times, so {IMAGE_FPS:g} a second are assumed; set fps")
        self.expected_frames = sum(segment.frames for segment in self.segments)
        first = self.segments[0].start if start is None else start
        self.start = None if first is None else first + offset
        origin = self.starts.origin if start is None and self.starts else "start_time"
        self.start_origin = origin + (" and clock_offset" if offset else "")

    def copy(self, kind: "type[Recording] | None" = None) -> "Recording":
        """Another reader of the same files, which need not be surveyed again."""
        other = object.__new__(kind or type(self))
        own = {
            "view": self.view.copy(),
            "counts": Counter(),
            "problems": [*self.problems],
            "notes": [*self.notes],
        }
        vars(other).update(vars(self) | own)
        return other

    def frames(
        self, start: float = 0.0, mark: Bookmark | None = None, since: float | None = None
    ) -> Generator[Frame, None, None]:
        """Every frame in order, from `mark` on. `start` stands in for an unknown start.

        With `since` it hurries to that time, and may leave out earlier frames. Numbers then mean nothing.
        """
        start = start if self.start is None else self.start
        number, following = (mark.number - 1, mark.elapsed) if mark else (0, 0.0)
        shown: tuple[Decoded, float, Segment] | None = None
        for place in range(mark.segment if mark else 0, len(self.segments)):
            segment = self.segments[place]
            begins = (segment.start or 0) - (self.segments[0].start or 0)
            following, first = max(following, begins), mark.index_in_segment if mark else 0
            try:
                repeated = self._repeated(segment, begins, *shown) if shown else 0
                ahead = None if since is None or repeated else since - start - following
                frames = _timed(
                    islice(self._read(segment, mark, self.counts, ahead), repeated, None), following, self.fps
                )
                for index, (decoded, elapsed, usual) in enumerate(frames, first + repeated):
                    following, shown = elapsed + usual, (decoded, elapsed, segment)
                    if not (self._played and self._was_played(start + elapsed, usual)):
                        number += 1
                        self.place = Bookmark(number, place, index, elapsed)
                        yield decoded.as_frame(number, start + elapsed, self.view)
            except (av.FFmpegError, SourceError, InputError) as error:
                self.problems.append(unreadable(segment.path, error))
                if self._images:
                    number, following = number + 1, following + 1 / (self.fps or IMAGE_FPS)
            mark = None

    @property
    def latest_file(self) -> Path:
        """The file of the frame that was yielded last."""
        return self.segments[self.place.segment].path

    def bookmark(self, frame: Frame) -> Bookmark:
        """Marks the frame that was yielded last."""
        return self.place._replace(stamp=frame.decoded.pts, checksum=checksum(frame.decoded))

    def _repeated(
        self, segment: Segment, begins: float, shown: Decoded, elapsed: float, before: Segment
    ) -> int:
        """How many of a segment's first frames come no later than the one that was `shown` last."""
        if self._images or not self.starts or elapsed - begins < self.starts.resolution:
            return 0
        # Files that share a start may be the parts of one export.
        rounding = self.starts.resolution
        doubtful = segment.start == before.start or shown.stamp is None
        certain = self.starts.filmed and rounding <= 1 and not doubtful
        with closing(self._read(segment, None, Counter())) as read:
            frames = ((seconds, decoded.frame) for decoded, seconds, _ in _timed(read, 0, self.fps))
            count = repeated_frames(shown.frame, frames, elapsed - begins, rounding + 0.5, certain)
        self._note(_REPEATED if count else _NOT_REPEATED)
        return count

    def _was_played(self, time: float, usual: float) -> bool:
        place = bisect_right(self._played, time + usual / 2, key=lambda stretch: stretch[0])
        if played := place > 0 and time - usual / 2 < self._played[place - 1][1]:
            self._note(_REPEATED)
        return played

    def _note(self, note: str) -> None:
        self.notes += [] if note in self.notes else [note]

    def _read(
        self, segment: Segment, mark: Bookmark | None, counts: Counter[str], ahead: float | None = None
    ) -> Generator[tuple[Decoded, float], None, None]:
        """Each frame, with the usual seconds from one to the next. After the first it may leap `ahead`."""
        if self._images:
            yield self._picture(segment), 1 / (self.fps or IMAGE_FPS)
            return
        ways = (
            (False,)
            if not mark or mark.stamp is None
            else (True,)
            if mark.checksum is None
            else (True, False)
        )
        for seeking in ways:
            with open_video(segment.path) as container:
                usual = 1 / self.fps if self.fps else frame_seconds(video_stream(container))
                leap = Leap(container)
                frames = self._decoded(
                    container, leap.packets(), counts, 1 if ahead is None else usable_cores()
                )
                if mark and seeking:
                    first = _seek(leap, frames, mark)
                else:
                    first = next(islice(frames, mark.index_in_segment if mark else 0, None), None)
                if first is None:
                    continue
                if first.stamp is None and not self.fps:
                    self._note(
                        f"{segment.path.name} has no timestamps, so {1 / usual:g} fps is assumed; set fps"
                    )
                yield first, usual
                if ahead and ahead > 0 and first.frame.pts is not None and not self.fps:
                    leap.to(first.frame.pts + leap.ticks(ahead), seeking=ahead > _FAR_SECONDS)
                yield from ((decoded, usual) for decoded in frames)
                return
        raise SourceError("no frame of it can be decoded")

    def _picture(self, segment: Segment) -> Decoded:
        return Decoded(Frame.from_array(0, 0, read_image(segment.path)).decoded)

    def _decoded(
        self, container: InputContainer, packets: Iterator[av.Packet], counts: Counter[str], threads: int
    ) -> Iterator[Decoded]:
        # The files that are read only to compare them have counts of their own.
        return skim(container, counts, packets, self.vigil if counts is self.counts else None, threads)


def _timed(
    frames: Iterator[tuple[Decoded, float]], elapsed: float, fps: float | None
) -> Iterator[tuple[Decoded, float, float]]:
    """Adds each frame's seconds, which start at `elapsed`. An `fps` replaces the stamps."""
    before = None
    for index, (decoded, usual) in enumerate(frames):
        stamp = None if fps else decoded.stamp
        if index:
            step = 0 if before is None or stamp is None else stamp - before
            elapsed += step if 0 < step < _LONGEST_PAUSE else usual
        before = stamp
        yield decoded, elapsed, usual


def _seek(leap: Leap, frames: Iterator[Decoded], mark: Bookmark) -> Decoded | None:
    """The marked frame, unless the file's stamps do not lead to it."""
    stamp = mark.stamp or 0
    with suppress(av.FFmpegError):
        leap.to(stamp, seeking=True)
        found = next((each for each in frames if (each.frame.pts or 0) >= stamp), None)
        if (
            found
            and found.frame.pts == stamp
            and (mark.checksum is None or mark.checksum == checksum(found.frame))
        ):
            return found
    return None
