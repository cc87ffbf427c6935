"""Finds the footage in a recorder's folders."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from stages.files import IMAGE_SUFFIXES, natural_order, visible_entries
from stages.reading.decoding import SourceError
from stages.reading.names import DATE_AND_TIME


def _suffixes(text: str) -> frozenset[str]:
    return frozenset(f".{each}" for each in text.split())


# A file with one of these should be video, so it is an error if it cannot be read.
VIDEO_SUFFIXES = _suffixes(
    "264 265 3gp asf avi dav flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts ps ts webm wmv"
)
# These are never footage, though some can be decoded: playlists, previews, and files still being written.
_SIDE_SUFFIXES = _suffixes(
    "bak crdownload csv dav_ db dll doc docx exe ffconcat htm html ico idx ini json lnk log lrf lrv m3u m3u8 "
    "md mpd nfo part partial pdf smi srt svg temp thm tmp txt xls xlsx xml yaml yml zip"
)
_DATED_FOLDER = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}([-_T ]?\d\d){0,3}")
_PART_OF_DATE = re.compile(r"[\d_.-]+")
_STILLS_FOLDER = re.compile("thumb|snap|still|preview|picture|photo|cache|clips", re.IGNORECASE)
_MOST_DEPTH = 12
# Fewer pictures beside folders are a cover or a few snapshots.
_LEAST_SEQUENCE = 10


def list_files(source: Path, worth_entering: Callable[[Path], bool] = bool) -> list[Path]:
    """A file, or the files in a folder or a glob that may be footage, in natural order."""
    try:
        if source.is_file():
            return [source]
        # The folder above a pattern may itself hold brackets, so what exists is taken literally.
        literal = next(folder for folder in (source, *source.absolute().parents) if folder.is_dir())
        pattern = str(source.absolute().relative_to(literal.absolute()))
        # Unlike Path.glob, it passes over hidden files.
        names = [""] if literal == source else glob.glob(pattern, root_dir=literal, recursive=True)  # noqa: PTH207
        matches = [literal / name for name in names]
        # A pattern that matches files means those, and one that matches only folders means what is in them.
        direct = [each for each in matches if _may_be_footage(each)]
        folders = (each for each in matches if each.is_dir() and worth_entering(each))
        files = direct or [file for each in folders for file in _one_camera(each, worth_entering)]
    except OSError as error:
        raise SourceError(f"cannot read {source}: {error.strerror}") from error
    if not files:
        raise SourceError(f"{source} holds no video or images" if matches else f"{source} does not exist")
    return sorted(set(files), key=natural_order)


def _may_be_footage(path: Path) -> bool:
    return path.suffix.lower() not in _SIDE_SUFFIXES and path.is_file()


def _subfolders(folder: Path) -> list[Path]:
    """Leaves out a run's results, and links that lead back up."""
    folders = (each for each in visible_entries(folder) if each.is_dir() and not (each / ".run").exists())
    return [each for each in folders if not folder.resolve().is_relative_to(each.resolve())]


def _files(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if _may_be_footage(entry)]


def _everything(
    folder: Path, worth_entering: Callable[[Path], bool] = bool, depth: int = _MOST_DEPTH
) -> list[Path]:
    if not worth_entering(folder):
        return []
    below = _subfolders(folder) if depth else []
    return _files(folder) + [file for each in below for file in _everything(each, worth_entering, depth - 1)]


def _one_camera(folder: Path, worth_entering: Callable[[Path], bool]) -> list[Path]:
    """Beside footage, only dated folders hold more of it. The others hold copies, masks and the like."""
    own = _files(folder)
    pictures = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in own)
    has_footage = pictures >= _LEAST_SEQUENCE or any(file.suffix.lower() in VIDEO_SUFFIXES for file in own)
    below = (each for each in _subfolders(folder) if not has_footage or _DATED_FOLDER.fullmatch(each.name))
    return own + [file for each in below for file in _everything(each, worth_entering)]


def camera_sources(folder: Path) -> dict[str, str]:
    """Tells the cameras in a folder apart, and gives each one's source from there.

    A camera is named by the first thing on the way to its files that is no date or time.
    """
    try:
        files = _everything(folder)
    except OSError as error:
        raise SourceError(f"cannot read {folder}: {error.strerror}") from error
    videos, pictures = (
        Counter(
            _camera_of(f.relative_to(folder).parts, kind is VIDEO_SUFFIXES)
            for f in files
            if f.suffix.lower() in kind
        )
        for kind in (VIDEO_SUFFIXES, IMAGE_SUFFIXES)
    )
    sequences = [
        (name, source)
        for (name, source), count in pictures.items()
        if not videos or (name and count >= _LEAST_SEQUENCE and not _STILLS_FOLDER.search(name))
    ]
    sources: dict[str, set[str]] = defaultdict(set)
    for name, source in (*videos, *sequences):
        sources[name or folder.resolve().name].add(source)
    if not sources:
        raise SourceError(f"{folder} holds no video or images")
    for name, own in sources.items():
        if len(own) > 1:
            first, second, *_ = sorted(own)
            raise SourceError(f"both {first} and {second} in {folder} would be the camera '{name}'")
    return {name: own.pop() for name, own in sources.items()}


def _camera_of(parts: tuple[str, ...], video: bool) -> tuple[str, str]:
    *folders, file = parts
    for depth, name in enumerate(folders):
        # Dahua's channels, such as 001, lie under the date.
        dated = _DATED_FOLDER.fullmatch(name) or (depth and len(name) != 3 and _PART_OF_DATE.fullmatch(name))
        if not dated:
            return name, "*/" * depth + (glob.escape(name) if depth else name)
    stem, above = Path(file).stem, "*/" * len(folders)
    if not video:
        return "", above + "*"
    if dated := DATE_AND_TIME.search(stem):
        before, after = stem[: dated.start()], stem[dated.end() :]
        if name := before.strip(" -_."):
            return name, f"{above}{glob.escape(before)}[12][09][0-9][0-9]*"
        if (
            (name := after.strip(" -_."))
            and not _PART_OF_DATE.fullmatch(name)
            and not DATE_AND_TIME.search(name)
        ):
            return name, f"{above}[12][09]*[0-9]{glob.escape(after)}.*"
        return "", f"{above}[12][09][0-9][0-9]*"
    if folders:
        return ("", f"{above}[0-9]*") if stem[0].isdigit() else (stem, above + glob.escape(file))
    return stem, file
