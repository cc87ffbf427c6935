"""Sorts a recording's files into footage and the rest, and works out when each begins."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import av
from av.container import InputContainer

from stages.errors import InputError
from stages.files import IMAGE_SUFFIXES
from stages.reading.decoding import DRAWN_FORMATS, SourceError, frame_seconds, video_stream
from stages.reading.listing import VIDEO_SUFFIXES
from stages.reading.names import recorder_seconds, time_in_name, usual_time_in_name

# Playlists lead to files that are played anyway.
_NO_FOOTAGE = DRAWN_FORMATS | {"concat", "gif", "hls", "image2"}
_LARGE_BYTES = 1 << 24
_ZONE_STEP, _WIDEST_ZONES = 900, 14 * 3600


@dataclass(frozen=True)
class Segment:
    """One file.

    Attributes:
        created: the time in its metadata, which may be that of an export.
        recorder_stamp: its first frame's, in a format whose stamps are the recorder's clock.
    """

    path: Path
    frames: int = 1
    start: float | None = None
    created: float | None = None
    recorder_stamp: float | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Starts:
    """One account of when each file begins.

    Attributes:
        filmed: they are times of filming, which those of metadata need not be.
        resolution: in seconds. A smaller overlap of two files may be only rounding.
    """

    origin: str
    times: list[float]
    filmed: bool = True
    resolution: float = 1.0


@dataclass
class Survey:
    """The segments among some files. `problems` name footage that cannot be read."""

    segments: list[Segment] = field(default_factory=list)
    images: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, files: Sequence[Path]) -> "Survey":
        """Pictures are footage only where there is no video."""
        survey, failed = cls(), {}
        pictures = [Segment(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        for file in (file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES):
            try:
                survey.segments.append(_video_segment(file, alone=len(files) == 1))
            except (av.FFmpegError, SourceError) as error:
                failed[file] = unreadable(file, error)
        expected = VIDEO_SUFFIXES | {each.path.suffix.lower() for each in survey.segments} - {""}
        nothing_else = not survey.segments and not pictures
        for file, problem in failed.items():
            size = file.stat().st_size if file.exists() else 1
            if nothing_else or (size and file.suffix.lower() in expected):
                survey.problems.append(problem)
            elif file.suffix.lower() in expected:
                survey.notes.append(f"{file.name} is empty")
            elif size > _LARGE_BYTES:
                survey.notes.append(f"{file.name} is large, but is no video that can be read")
        if pictures and not survey.segments and not survey.problems:
            survey.segments, survey.images = pictures, True
        return survey

    def find_starts(
        self, pattern: str | None, zone: tzinfo | None, stamp: float | None = None
    ) -> Starts | None:
        """Gives the segments their starts and that order, if something tells them.

        `stamp` prefers the account by which the first file begins then.
        """
        accounts = [self._by_pattern(pattern, zone)] if pattern else list(self._accounts(zone))
        if not accounts or not self.segments:
            return None
        starts = next((each for each in accounts if min(each.times) == stamp), accounts[0])
        timed = (replace(each, start=time) for each, time in zip(self.segments, starts.times, strict=True))
        self.segments = sorted(timed, key=lambda segment: segment.start or 0)
        return starts

    def _by_pattern(self, pattern: str, zone: tzinfo | None) -> Starts:
        times = {}
        for segment in self.segments:
            try:
                times[segment] = time_in_name(segment.path, pattern, zone)
            except SourceError as error:
                self.problems.append(unreadable(segment.path, error))
        self.segments = list(times)
        return Starts(
            "the file's name", list(times.values()), resolution=1 if "%s" in pattern.lower() else 60
        )

    def _accounts(self, zone: tzinfo | None) -> Iterator[Starts]:
        """Those that give each file a start of its own, the most reliable first."""
        segments, named, clocked = self.segments, [], []
        try:
            clocked = [
                recorder_seconds(each.recorder_stamp, zone) for each in segments if each.recorder_stamp
            ]
            named = [found for each in segments if (found := usual_time_in_name(each.path, zone))]
        except SourceError as error:
            self.notes.append(str(error))
        resolution = 1 if all(has_seconds for _, has_seconds in named) else 60
        by_name = Starts("the file's name", [time for time, _ in named], resolution=resolution)
        by_metadata = Starts(
            "the file's metadata", [each.created for each in segments if each.created], False
        )
        order = [by_name, by_metadata]
        if zone is None and len(by_name.times) == len(by_metadata.times) and _differ_by_zone(*order):
            order = [replace(by_metadata, filmed=True), by_name]
        # Copies made at one moment all carry that moment, which says nothing of when they were filmed.
        usable = [
            each
            for each in (Starts("the recorder's clock in the file", clocked), *order)
            if len(set(each.times)) == len(segments)
        ]
        if named and not usable:
            self.notes.append(
                "some names hold no time, so the files are played one after another"
                if len(named) < len(segments)
                else "some names hold the same time. If these are several cameras, give each its own source"
            )
        yield from usable


def _differ_by_zone(by_name: Starts, by_metadata: Starts) -> bool:
    """If so they tell one time, and only the metadata knows its zone."""
    gaps = (abs(one - other) for one, other in zip(by_name.times, by_metadata.times, strict=True))
    return all(gap <= _WIDEST_ZONES and (gap + 2) % _ZONE_STEP <= 4 for gap in gaps)


def unreadable(path: Path, error: Exception) -> str:
    named = isinstance(error, InputError)
    return str(error) if named else f"cannot read {path}: {getattr(error, 'strerror', error)}"


def open_video(path: Path) -> InputContainer:
    # A playlist in a recording must not lead anywhere but to other files.
    return av.open(path.absolute(), options={"protocol_whitelist": "file"})


def _video_segment(path: Path, alone: bool) -> Segment:
    with open_video(path) as container:
        stream, kind = video_stream(container), container.format.name
        no_footage = kind in _NO_FOOTAGE or kind.endswith("_pipe")
        if no_footage and not alone and path.suffix.lower() not in VIDEO_SUFFIXES:
            raise SourceError("it is no recording")
        seconds = (container.duration or 0) / av.time_base
        frames = stream.frames or round(seconds / frame_seconds(stream))
        stamp = container.start_time / av.time_base if kind == "dhav" and container.start_time else None
        created = _creation_time(container.metadata.get("creation_time", ""))
        return Segment(path, frames, None, created, stamp, seconds)


def _creation_time(text: str) -> float | None:
    with suppress(ValueError):
        # Writers without a clock leave 1904 or 1970.
        if (moment := datetime.fromisoformat(text)).year > 1990:
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
