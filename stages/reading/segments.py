"""The files of a recording, and when each begins."""

import glob
import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from stages.files import natural_order, visible_entries
from stages.reading.decoding import SourceError

# Recorders put these beside their exports. Any other file is tried as video, whatever it is called.
_SIDE_FILES = frozenset(
    ".csv .db .dll .exe .htm .html .idx .ini .json .log .md .pdf .smi .srt .txt .xml .yaml .yml .zip".split()  # noqa: SIM905
)
_FIELDS = {"Y": r"\d{4}", "f": r"\d{1,6}", "z": r"(?:Z|[+-]\d\d:?\d\d)", "s": r"\d{10}"}
_FIELDS |= dict.fromkeys("ymdHMS", r"\d\d")


def list_files(source: Path) -> list[Path]:
    """A file, or the files of a folder or a glob in natural order."""
    try:
        if source.is_file():
            return [source]
        # The folder above a pattern may itself hold brackets, so what exists is taken literally.
        literal = next(folder for folder in (source, *source.absolute().parents) if folder.is_dir())
        pattern = str(source.absolute().relative_to(literal.absolute()))
        if literal == source:
            entries = visible_entries(source)
        else:
            # Unlike Path.glob, it passes over hidden files.
            names = glob.glob(pattern, root_dir=literal, recursive=True)  # noqa: PTH207
            entries = sorted((literal / name for name in names), key=natural_order)
    except OSError as error:
        raise SourceError(f"cannot read {source}: {error.strerror}") from error
    files = [entry for entry in entries if entry.is_file() and entry.suffix.lower() not in _SIDE_FILES]
    if not files:
        raise SourceError(
            f"{source} holds no video or images" if source.is_dir() else f"{source} does not exist"
        )
    return files


def name_pattern(pattern: str) -> re.Pattern[str]:
    """What a pattern such as %Y%m%d_%H%M%S looks like in a path. Raises ValueError."""
    parts = re.split(r"%(.?)", pattern)
    fields = parts[1::2]
    dated = {"m", "d", "H", "M"} <= set(fields) and {"Y", "y"} & set(fields)
    if not (dated or pattern == "%s") or not set(fields) <= _FIELDS.keys() or len(set(fields)) < len(fields):
        raise ValueError(
            "give the date and time once each with %Y %m %d %H %M %S (and %f or %z), as in %Y%m%d_%H%M%S, "
            "or %s for seconds since 1970"
        )
    pieces = (_FIELDS[part] if index % 2 else re.escape(part) for index, part in enumerate(parts))
    return re.compile(r"(?<!\d)" + "".join(pieces))


def time_in_name(path: Path, pattern: str, zone: tzinfo | None) -> float:
    """The first time in the file's name, or in as many folders above it as the pattern has."""
    name = "/".join(path.absolute().parts[-1 - pattern.count("/") :])
    for text in name_pattern(pattern).findall(name):
        try:
            moment = (
                datetime.fromtimestamp(int(text), UTC)
                if pattern == "%s"
                else datetime.strptime(text, pattern)
            )
        except ValueError:
            continue
        return wall_clock_seconds(moment, zone)
    raise SourceError(f"its name holds no time like {pattern}")


def wall_clock_seconds(moment: datetime, zone: tzinfo | None) -> float:
    """A time without a zone is in `zone` or else this machine's, as on a recorder's screen."""
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    if moment.replace(fold=1).timestamp() != moment.timestamp():
        raise SourceError(
            f"the clocks changed around {moment:%Y-%m-%d %H:%M}, so that time is ambiguous; "
            "give its offset from UTC, such as +01:00, in start_time or timezone"
        )
    return moment.timestamp()


def creation_time(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Writers without a clock leave 1904 or 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1990 else None
