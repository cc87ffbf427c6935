"""Reads when a file begins from its name and the folders above it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path

from stages.reading.decoding import SourceError

_FIELDS = {"Y": r"\d{4}", "f": r"\d{1,6}", "z": r"Z|[+-]\d\d:?\d\d", "s": r"\d{10}", "j": r"\d{3}"}
_FIELDS |= dict.fromkeys("ymdHIMS", r"\d\d") | {"b": "[A-Za-z]{3}", "p": "[AaPp][Mm]"}
_MOST_WILDCARDS = 4

# Only dates that start with the year, since 01-03-2026 is two different days.
_DATE = r"(?<!\d)(?P<Y>(?:19|20)\d\d)[-_./]?(?P<m>0\d|1[0-2])[-_./]?(?P<d>[0-3]\d)"
_TIME = r"(?P<H>[0-2]\d)(?P<between>[-_.:h]?)(?P<M>[0-5]\d)"
_TIME += r"(?:(?:(?P=between)|m)(?P<S>[0-5]\d)(?:[.,]?(?P<f>\d{3}|\d{6}))?)?(?!\d)"
_TIME += r"(?: ?(?P<p>[AaPp][Mm])(?![A-Za-z]))?"
_ZONE = r"(?P<z>Z(?![A-Za-z])|[+-][01]\d:[0-5]\d(?![:\d])|\+[01]\d[034][05](?!\d))?"
DATE_AND_TIME = re.compile(rf"{_DATE}(?:[-_T @.]{{0,3}}| at ){_TIME}{_ZONE}")
# Here the seconds are required, since four digits may be any number.
_TIME_UNDER_DATE = re.compile(rf"{_DATE}(?:/[^/]+){{0,3}}?/(?:[^/]*?[-_ ])??{_TIME}(?(S)|(?!)){_ZONE}[^/]*$")
_FRIGATE = re.compile(rf"{_DATE}/(?P<H>[0-2]\d)/[^/]+/(?P<M>[0-5]\d)\.(?P<S>[0-5]\d)$")


@cache
def name_pattern(pattern: str) -> tuple[re.Pattern[str], list[tuple[str, int]]]:
    """What a pattern such as %Y%m%d_%H%M%S looks like in a path, and each group's field and folder depth.

    Raises ValueError.
    """
    pieces, fields = [], list[tuple[str, int]]()
    for token in re.finditer(r"%.?|\*+|.", pattern):
        text = token[0]
        if text[0] == "%" and text != "%%":
            fields.append((text[1:], pattern.count("/", 0, token.start())))
            pieces.append(f"({_FIELDS.get(text[1:])})")
        else:
            pieces.append({"*": "[^/]*?", "?": "[^/]"}.get(text[0], re.escape(text[0])))
    used = {field for field, _ in fields}
    day = used & {"Y", "y"} and ("j" in used or ("d" in used and used & {"m", "b"}))
    minute = "M" in used and ("H" in used or used >= {"I", "p"})
    if not ((day and minute) or used == {"s"}) or not used <= _FIELDS.keys():
        raise ValueError(
            "give the date and time with %Y %m %d %H %M %S (and %f or %z), as in %Y%m%d_%H%M%S, "
            "or %s for seconds since 1970. * skips part of a name"
        )
    if any(len(re.findall(r"\*+", part)) > _MOST_WILDCARDS for part in pattern.split("/")):
        raise ValueError(f"use * at most {_MOST_WILDCARDS} times for one name")
    return re.compile(r"(?<!\d)" + "".join(pieces)), fields


def time_in_name(path: Path, pattern: str, zone: tzinfo | None) -> float:
    """The first time in the file's name, or in as many folders above it as the pattern has.

    Of a field that is repeated, the first in the deepest name counts: the file's, and its start.
    """
    expression, fields = name_pattern(pattern)
    for found in expression.finditer("/".join(path.absolute().parts[-1 - pattern.count("/") :])):
        in_order = sorted(zip(fields, found.groups(), strict=True), key=lambda each: -each[0][1])
        with suppress(ValueError):
            return wall_clock_seconds(_moment({field: text for (field, _), text in reversed(in_order)}), zone)
    raise SourceError(f"its name holds no time like {pattern}")


def usual_time_in_name(path: Path, zone: tzinfo | None) -> tuple[float, bool] | None:
    """Reads Frigate's, Dahua's and plain dated names. Gives the time, and whether it has its seconds."""
    tail = "/".join([*path.absolute().parts[-6:-1], path.stem])
    if found := _FRIGATE.search(tail):
        # Frigate names by UTC since it began to put the whole date in one folder.
        zone = zone if "/" in tail[found.start() : found.end("d")] else UTC
    elif not (found := DATE_AND_TIME.search(path.stem)):
        found = _TIME_UNDER_DATE.search(tail)
        # 000012 is more likely a file's number than twelve seconds past midnight.
        if not found or tail.startswith("000", found.start("H")):
            return None
    fields = {field: text for field, text in found.groupdict().items() if text and field in _FIELDS}
    if "p" in fields:
        fields["I"] = fields.pop("H")
    try:
        return wall_clock_seconds(_moment(fields), zone), "S" in fields
    except ValueError:
        return None


def date_in_folders(folder: Path) -> date | None:
    """The day that a folder is for, if it or one just above it is named by a date."""
    found = list(re.finditer(rf"(?:^|/){_DATE}(?=/|$)", "/".join(folder.parts[-5:])))
    with suppress(ValueError, IndexError):
        return date(*(int(found[-1][field]) for field in "Ymd"))
    return None


def _moment(fields: dict[str, str]) -> datetime:
    if "s" in fields:
        return datetime.fromtimestamp(int(fields["s"]), UTC)
    return datetime.strptime(" ".join(fields.values()), " ".join(f"%{field}" for field in fields))


def recorder_seconds(stamp: float, zone: tzinfo | None) -> float:
    """The true time of a stamp that counts a recorder's wall clock as if it were UTC."""
    return wall_clock_seconds(datetime(1970, 1, 1) + timedelta(seconds=stamp), zone)


def wall_clock_seconds(moment: datetime, zone: tzinfo | None) -> float:
    """A time without a zone is in `zone` or else this machine's, as on a recorder's screen."""
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    if moment.replace(fold=1).timestamp() != moment.timestamp():
        raise SourceError(
            f"the clocks changed around {moment:%Y-%m-%d %H:%M}, so that time is ambiguous; "
            "give its offset from UTC, such as +01:00, in start_time or timezone"
        )
    return moment.timestamp()
