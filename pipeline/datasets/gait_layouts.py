"""Readers for the folder layouts of gait data sets: one folder of whole-frame masks for each walk."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np

from pipeline.datasets.layouts import wrong_layout
from stages.errors import InputError
from stages.files import image_files, read_image, subfolders
from stages.gait import Walk

_LAST_NUMBER = re.compile(r"(\d+)\D*$")


@dataclass(frozen=True)
class WalkFiles:
    """One walk past one camera. `colour` is its video or folder of frames, if the user has them."""

    person: str
    sequence: str
    view: str
    folder: Path
    rate: float
    colour: Path | None = None

    def read(self) -> Walk:
        """A frame's time comes from the number that ends its name, so missing frames leave gaps."""
        files = _numbered_images(self.folder)
        # Masks are either 0 and 1, or black and white with compression noise.
        images = (read_image(file, "L") for file in files.values())
        return Walk.from_frames(
            (image > image.max() // 2 for image in images), np.array([*files]) / self.rate
        )

    def crops(self, walk: Walk, count: int) -> list[np.ndarray]:
        """RGB crops of the walker at evenly spaced moments."""
        if self.colour is None or not self.colour.exists():
            raise InputError(f"The colour frames of {self.folder} are missing: expected {self.colour}.")
        chosen = np.unique(((np.arange(count) + 0.5) * len(walk.times) / count).astype(int))
        numbers = [round(time * self.rate) for time in walk.times[chosen]]
        frames = _colour_frames(self.colour, numbers)
        crops = []
        for number, (left, top, right, bottom) in zip(numbers, walk.boxes[chosen].astype(int), strict=True):
            if number not in frames or frames[number].shape[0] < bottom or frames[number].shape[1] < right:
                raise InputError(f"{self.colour} has no frame {number} of the size of its mask.")
            crops.append(frames[number][top:bottom, left:right])
        return crops


def casia_a(root: Path) -> list[WalkFiles]:
    """Wang, Tan, Ning and Hu, 2003: 20 people, three views, four walks in each."""
    found = _walk_folders(root, (r".+", r"(00|45|90)_([1-4])"), "fyc/00_1/fyc-00_1-001.png")
    return [WalkFiles(person[0], walk[2], walk[1], folder, 25) for folder, (person, walk) in found]


def casia_b(root: Path, videos: Path | None = None) -> list[WalkFiles]:
    """Yu, Tan and Tan, 2006: 124 people, ten walks, each from 11 views."""
    patterns = (r"\d{3}", r"(nm|bg|cl)-\d\d", r"\d{3}")
    recordings = []
    for folder, matches in _walk_folders(root, patterns, "001/nm-01/090/001-nm-01-090-045.png"):
        person, sequence, view = (match[0] for match in matches)
        video = videos / f"{person}-{sequence}-{view}.avi" if videos else None
        recordings.append(WalkFiles(person, sequence, view, folder, 25, video))
    return recordings


def tum_gaid(root: Path, frames: Path | None = None) -> list[WalkFiles]:
    """Hofmann et al., 2014: 305 people from the side, 32 of whom were recorded again months later."""
    found = _walk_folders(root, (r"p\d{3}", r"[nbs]\d\d"), "p001/n01/001.png")
    return [
        WalkFiles(person[0], walk[0], "090", folder, 30, frames / person[0] / walk[0] if frames else None)
        for folder, (person, walk) in found
    ]


def _walk_folders(root: Path, patterns: Sequence[str], example: str) -> list[tuple[Path, list[re.Match]]]:
    """The folders whose names, level by level, match the patterns."""

    def descend(folder: Path, matches: list[re.Match]) -> Iterator[tuple[Path, list[re.Match]]]:
        if len(matches) == len(patterns):
            yield folder, matches
            return
        for child in subfolders(folder):
            if match := re.fullmatch(patterns[len(matches)], child.name):
                yield from descend(child, [*matches, match])

    found = list(descend(root, [])) if root.is_dir() else []
    if not any(_numbered_images(folder) for folder, _ in found):
        raise wrong_layout(root, example)
    return found


def _numbered_images(folder: Path) -> dict[int, Path]:
    matches = ((_LAST_NUMBER.search(file.stem), file) for file in image_files(folder))
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


def _colour_frames(source: Path, numbers: Sequence[int]) -> dict[int, np.ndarray]:
    """Those of the numbered frames that exist. A video's frames count from 1."""
    if source.is_dir():
        return {n: read_image(file) for n, file in _numbered_images(source).items() if n in numbers}
    try:
        with av.open(source) as video:
            frames = enumerate(islice(video.decode(video=0), max(numbers)), start=1)
            return {n: frame.to_ndarray(format="rgb24") for n, frame in frames if n in numbers}
    except av.FFmpegError as error:
        raise InputError(f"Cannot read the video {source}: {error}") from error
