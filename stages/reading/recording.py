"""Recorded footage: one file, or a folder or glob of consecutive files or images."""

import glob
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import av

from stages.errors import InputError
from stages.files import IMAGE_SUFFIXES, natural_order, read_image, visible_entries
from stages.reading.decoding import SourceError, decode, frame_seconds, video_stream
from stages.reading.frame import Frame, View

IMAGE_FPS = 10.0
# Recorders put these beside their exports. Any other file is tried as video, whatever it is called.
_SIDE_FILES = frozenset(
    ".csv .db .dll .exe .htm .html .idx .ini .json .log .md .pdf .smi .srt .txt .xml .yaml .yml .zip".split()  # noqa: SIM905
)
# A longer step between two frames is a broken timestamp rather than a pause in recording.
_LONGEST_PAUSE = 12 * 3600
# A playlist in a recording must not lead anywhere but to other files.
_FILES_ONLY = {"protocol_whitelist": "file"}


@dataclass(frozen=True)
class Segment:
    path: Path
    start: float | None
    frames: int


class Recording:
    """Attributes:
    start: when the first frame was taken, if known, and `start_origin` says how it is known.
    problems: files that could not be read, each with the reason.
    notes: assumptions that the user should know of.
    """

    def __init__(
        self, source: Path, view: View | None = None, start: float | None = None, fps: float | None = None
    ) -> None:
        self.view, self.fps = view or View(), fps
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        self.notes: list[str] = []
        files = _files(source)
        videos = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
        self.files = videos or files
        self._segments = [segment for file in videos if (segment := self._probe(file))]
        if videos and not self._segments:
            raise SourceError("; ".join(self.problems[:3]))
        if not videos and fps is None:
            self.notes.append(f"images carry no times, so {IMAGE_FPS:g} a second are assumed; set fps")
        self.expected_frames = sum(segment.frames for segment in self._segments) or len(self.files)
        # Copies made at one moment all carry that moment, which says nothing of when they were filmed.
        self._stamped = len({segment.start for segment in self._segments} - {None}) == len(self._segments) > 0
        if self._stamped:
            self._segments.sort(key=lambda segment: segment.start or 0)
        self.start = self._segments[0].start if start is None and self._stamped else start
        self.start_origin = "start_time" if start is not None else "the file's metadata"

    def frames(self, start: float = 0.0, threads: int = 1) -> Iterator[Frame]:
        """Every frame in order. `start` is the time of the first where the recording's own is unknown."""
        start = start if self.start is None else self.start
        return self._video_frames(start, threads) if self._segments else self._image_frames(start)

    def _probe(self, path: Path) -> Segment | None:
        try:
            with av.open(path, options=_FILES_ONLY, metadata_errors="replace") as container:
                stream = video_stream(container)
                frames = stream.frames or round(
                    (container.duration or 0) / av.time_base / frame_seconds(stream)
                )
                return Segment(path, _creation_time(container.metadata.get("creation_time", "")), frames)
        except (av.FFmpegError, SourceError) as error:
            self._unreadable(path, error)
            return None

    def _unreadable(self, path: Path, error: Exception) -> None:
        self.problems.append(f"cannot read {path}: {getattr(error, 'strerror', error)}")

    def _image_frames(self, start: float) -> Iterator[Frame]:
        for index, path in enumerate(self.files):
            try:
                pixels = read_image(path)
            except InputError as error:
                self.problems.append(str(error))
                continue
            yield Frame.from_array(index + 1, start + index / (self.fps or IMAGE_FPS), pixels, self.view)

    def _video_frames(self, start: float, threads: int) -> Iterator[Frame]:
        number, following = 0, 0.0
        for segment in self._segments:
            if self._stamped:
                following = max(following, (segment.start or 0) - (self._segments[0].start or 0))
            number_before = number
            try:
                with av.open(segment.path, options=_FILES_ONLY, metadata_errors="replace") as container:
                    usual = 1 / self.fps if self.fps else frame_seconds(video_stream(container))
                    last_stamp, elapsed = None, following
                    for decoded in decode(container, self.counts, threads):
                        stamp = None if self.fps else decoded.frame.time
                        if number > number_before:
                            elapsed += _step(last_stamp, stamp, usual)
                        elif stamp is None and not self.fps:
                            self.notes.append(
                                f"{segment.path.name} has no timestamps, so {1 / usual:g} fps is assumed; set fps"
                            )
                        number, last_stamp, following = number + 1, stamp, elapsed + usual
                        yield Frame(
                            number,
                            start + elapsed,
                            decoded.frame,
                            self.view,
                            decoded.pixel_aspect,
                            decoded.smeared,
                        )
                if number == number_before:
                    raise SourceError("no frame of it can be decoded")
            except (av.FFmpegError, SourceError) as error:
                self._unreadable(segment.path, error)


def _step(before: float | None, now: float | None, usual: float) -> float:
    return (
        now - before
        if before is not None and now is not None and 0 < now - before < _LONGEST_PAUSE
        else usual
    )


def _creation_time(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Writers without a clock leave 1904 or 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1990 else None


def _files(source: Path) -> list[Path]:
    try:
        if source.is_file():
            return [source]
        # The folder above a pattern may itself hold brackets, so what exists is taken literally.
        literal = next(folder for folder in (source, *source.absolute().parents) if folder.is_dir())
        pattern = str(source.absolute().relative_to(literal.absolute()))
        if literal == source:
            entries = visible_entries(source)
        else:
            entries = sorted(
                (literal / name for name in glob.glob(pattern, root_dir=literal)), key=natural_order
            )
    except OSError as error:
        raise SourceError(f"cannot read {source}: {error.strerror}") from error
    files = [entry for entry in entries if entry.is_file() and entry.suffix.lower() not in _SIDE_FILES]
    if not files:
        raise SourceError(
            f"{source} holds no video or images" if source.is_dir() else f"{source} does not exist"
        )
    return files
