"""The folders in which runs have left events, pictures and tracks, and what must be taken out of them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.gallery import tables
from pipeline.gallery.reading import Logged, json_rows
from pipeline.gallery.store import Snapshot

# In each folder: the key of its record, which tells it from another folder at the same path.
MARKER = ".gallery"


@dataclass(frozen=True)
class Folder:
    """One `--out`.

    Attributes:
        home, relative: where an embedded gallery lay when it last wrote there, and the way from there.
        marker: what its marker file holds. A folder of an earlier release has none.
        first, last: the numbers of the events that it may hold. The folder in use has no last.
        live: its events' times are those of their storing.
        batches: by camera, those that its MOT file covers.
    """

    path: str
    home: str | None
    relative: str | None
    marker: str | None
    first: int
    last: int | None = None
    live: bool = False
    batches: dict[str, list[str]] = field(default_factory=dict)

    def locate(self, gallery_file: Path | None) -> Path | None:
        """Finds the folder now.

        None if it is gone, on another machine, or the folder of the gallery that this one is a copy of.
        """
        path, places = Path(self.path), []
        if gallery_file and self.relative is not None:
            places.append((gallery_file.parent / self.relative).resolve())
        elsewhere = self.home != (gallery_file and str(gallery_file))
        copied = elsewhere and (Path(self.home).exists() if self.home else True)
        places = [place for place in (*places, path) if not (copied and place == path)]
        return next((place for place in places if place.is_dir() and marker_in(place) == self.marker), None)

    def holds(self, logged: Logged) -> bool:
        return self.first <= logged.number <= (logged.number if self.last is None else self.last)


@dataclass
class Retraction:
    """What has changed in the gallery and must change in a folder too.

    Attributes:
        dropped, unnamed: the ids of the events that are gone, and of those that have lost their name.
        cameras: those whose MOT files are out of date.
        expiry: it comes from retention, so whatever else is as old goes too.
    """

    dropped: list[str] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)
    cameras: list[str] = field(default_factory=list)
    expiry: bool = False

    @classmethod
    def of(
        cls,
        folder: Folder,
        dropped: Iterable[Logged],
        unnamed: Iterable[Logged],
        cameras: set[str],
        expiry: bool,
    ) -> "Retraction | None":
        """The part that concerns one folder."""
        gone, changed = (
            [each.event["id"] for each in own if folder.holds(each)] for own in (dropped, unnamed)
        )
        stale = sorted(cameras & folder.batches.keys())
        return cls(gone, changed, stale, expiry) if gone or changed or stale else None


def read_folders(snapshot: Snapshot) -> dict[str, Folder]:
    return {key: Folder(**facts) for key, facts in json_rows(snapshot, tables.FOLDERS).items()}


def folder_at(snapshot: Snapshot, gallery_file: Path | None, path: Path) -> tuple[str, Folder] | None:
    """Finds the key and record of the folder that lies there.

    A run that is pointed at a folder also finds one that was out of reach, as after a restore.
    """
    marker = marker_in(path)
    for key, folder in read_folders(snapshot).items():
        if folder.marker == marker:
            place = folder.locate(gallery_file)
            if place == path.resolve() or (marker and place is None):
                return key, folder
    return None


def whereabouts(path: Path, gallery_file: Path | None) -> tuple[str, str | None, str | None]:
    """A folder's `path`, `home` and `relative`."""
    if gallery_file is None:
        return str(path.resolve()), None, None
    return str(path.resolve()), str(gallery_file), os.path.relpath(path.resolve(), gallery_file.parent)


def marker_in(path: Path) -> str | None:
    return (path / MARKER).read_text() if os.access(path / MARKER, os.R_OK) else None
