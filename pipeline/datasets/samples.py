"""The record that every data set is read into."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    """One image or one tracklet of a person, with the tracklet's silhouettes if it has any."""

    frames: tuple[Path, ...]
    person: str
    camera: str
    silhouettes: tuple[Path, ...] = ()
