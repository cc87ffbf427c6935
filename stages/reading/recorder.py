"""Finds a stretch of time in a recorder's folder, which may hold weeks, without opening its other files."""

from bisect import bisect_right
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from pathlib import Path

from stages.files import IMAGE_SUFFIXES
from stages.reading.decoding import SourceError
from stages.reading.listing import list_files
from stages.reading.names import date_in_folders, time_in_name, usual_time_in_name

# A file that began before midnight lies in the folder of the day before.
_LONGEST_FILE_SECONDS = 3 * 3600


def files_between(
    folder: Path, since: float, until: float, pattern: str | None, zone: tzinfo | None
) -> list[tuple[float, Path]]:
    """The files that may show that stretch, each with the start that its name gives, in order."""
    moments = since - _LONGEST_FILE_SECONDS, until
    days = [datetime.fromtimestamp(moment, own).date() for moment in moments for own in (zone, UTC)]

    def worth_entering(each: Path) -> bool:
        return each == folder or (day := date_in_folders(each)) is None or min(days) <= day <= max(days)

    videos = (
        each for each in list_files(folder, worth_entering) if each.suffix.lower() not in IMAGE_SUFFIXES
    )
    dated = sorted((start, each) for each in videos if (start := _start_of(each, pattern, zone)) is not None)
    if not dated:
        raise SourceError(f"no file's name in {folder} holds a time; set start_pattern")
    first, last = (bisect_right(dated, moment, key=lambda each: each[0]) for moment in (since, until))
    return dated[max(0, first - 1) : last]


@lru_cache(1 << 17)
def _start_of(file: Path, pattern: str | None, zone: tzinfo | None) -> float | None:
    with suppress(SourceError):
        if pattern:
            return time_in_name(file, pattern, zone)
        if found := usual_time_in_name(file, zone):
            return found[0]
    return None
