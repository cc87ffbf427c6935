"""Ground truth for a site: who is where in each frame of each camera."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.box_files import BoxTable
from pipeline.mot import mot_path
from stages.boxes import areas, iou
from stages.errors import InputError

_LEAST_INSIDE = 0.6
# Labels on every third frame still name the person in the frames between.
_NEAR_FRAMES = 0, -1, 1, -2, 2


@dataclass(frozen=True)
class Labels:
    """One camera's rows, sorted by frame. Rows whose `counts` is False are neither missed nor false."""

    frames: np.ndarray
    people: np.ndarray
    boxes: np.ndarray
    counts: np.ndarray

    def at(self, frame: int) -> slice:
        return slice(*np.searchsorted(self.frames, (frame, frame + 1)).tolist())

    def person_at(self, frame: int, box: Sequence[float]) -> int | None:
        rows = next(
            (rows for step in _NEAR_FRAMES if (rows := self.at(frame + step)).stop > rows.start), slice(0)
        )
        overlaps = iou(np.array([box]), self.boxes[rows])[0]
        return int(self.people[rows][overlaps.argmax()]) if overlaps.max(initial=0) >= 0.5 else None


def labels_from_rows(rows: np.ndarray, view: Sequence[float] | None = None) -> Labels:
    """Makes labels of MOTChallenge rows, clipped to the `view`. A box with too little inside is ignored."""
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    whole = np.column_stack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    boxes = whole if view is None else np.clip(whole, np.tile(view[:2], 2), np.tile(view[2:], 2))
    inside = areas(boxes) / np.maximum(areas(whole), 1e-9)
    counts = (rows[:, 6] != 0) & (inside >= _LEAST_INSIDE)
    return Labels(
        *(column[inside > 0] for column in (rows[:, 0].astype(int), rows[:, 1].astype(int), boxes, counts))
    )


def read_labels(path: Path, views: Mapping[str, Sequence[float]]) -> dict[str, Labels]:
    """Reads a folder with a file for each camera, or one file.

    A file without a `camera` column labels footage that all the cameras are crops of.
    """
    if path.is_dir():
        return {
            name: labels_from_rows(BoxTable.read(_file_of(name, path)).rows, view)
            for name, view in views.items()
        }
    table = BoxTable.read(path)
    if unknown := sorted(set(table.cameras) - {None, *views}, key=str):
        raise InputError(f"{path} labels a camera '{unknown[0]}', but the replay has: {', '.join(views)}.")
    return {
        name: labels_from_rows(
            table.rows[np.array([each in (None, name) for each in table.cameras], bool)], view
        )
        for name, view in views.items()
    }


def _file_of(camera: str, folder: Path) -> Path:
    flat = folder / mot_path(folder, camera).name
    places = flat, flat.with_suffix(".csv"), folder / flat.stem / "gt" / "gt.txt"
    return next((place for place in places if place.is_file()), flat)
