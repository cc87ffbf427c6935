"""Image files to vectors, and vectors to a file, one batch at a time."""

import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from stages.errors import InputError
from stages.files import read_image

Describe = Callable[[Sequence[np.ndarray]], np.ndarray]

_CROPS_AT_ONCE = 16


def clip_vectors(describe: Describe, clips: Sequence[Sequence[Path]]) -> Iterator[np.ndarray]:
    """The mean of each clip's frame vectors. An image is a clip of one frame."""
    frame_vectors = _frame_vectors(describe, chain.from_iterable(clips))
    for clip in clips:
        yield sum(islice(frame_vectors, len(clip) - 1), start=next(frame_vectors)) / len(clip)


def _frame_vectors(describe: Describe, files: Iterator[Path]) -> Iterator[np.ndarray]:
    while batch := list(islice(files, _CROPS_AT_ONCE)):
        yield from describe([read_image(file) for file in batch])


def walk_vectors(folders: Iterable[Path], fps: float, method: str | None = None) -> Iterator[np.ndarray]:
    """The gait vector of each folder of whole-frame masks, whose names end in the frame's number."""
    from pipeline.datasets.gait_layouts import WalkFiles
    from stages.gait import DEFAULT_METHOD, gait_method

    chosen = gait_method(method) if method else DEFAULT_METHOD
    for folder in folders:
        gait = WalkFiles("", "", "", folder, fps).read().describe(chosen)
        if gait is None:
            raise InputError(
                f"{folder} holds no walk: that takes five or more differing masks, named like 001.png."
            )
        yield gait.vector


def write_vectors(path: Path, names: Sequence[str], vectors: Iterable[np.ndarray]) -> None:
    """Streams one vector for each name into an .npz file, which appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        unfinished = Path(scratch, path.name)
        with zipfile.ZipFile(unfinished, "w") as archive:
            with archive.open("names.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.array(names, str))
            with archive.open("vectors.npy", "w", force_zip64=True) as file:
                for index, vector in enumerate(vectors):
                    if index == 0:
                        header = {"descr": "<f4", "fortran_order": False, "shape": (len(names), len(vector))}
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(vector.astype("<f4").tobytes())
        unfinished.replace(path)
