"""Ground truth for a site: who is where in each frame of each camera."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.mot import mot_path
from stages.boxes import areas, iou
from stages.errors import InputError

_BOX = "left", "top", "width", "height"
_MOT_COLUMNS = "frame", "person", *_BOX, "counts"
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


def read_mot(path: Path) -> np.ndarray:
    return _numbers(path, _records(path, _MOT_COLUMNS))


def read_labels(path: Path, views: Mapping[str, Sequence[float]]) -> dict[str, Labels]:
    """Reads a folder of MOTChallenge files named after the cameras, or one CSV file with a header.

    A CSV file without a `camera` column labels footage that all the cameras are crops of.
    """
    if path.is_dir():
        return {
            name: labels_from_rows(read_mot(path / mot_path(path, name).name), view)
            for name, view in views.items()
        }
    by_camera = defaultdict(list)
    for line, record in _records(path, None):
        by_camera[record.get("camera")].append((line, record))
    if unknown := sorted(by_camera.keys() - {None, *views}, key=str):
        raise InputError(f"{path} labels a camera '{unknown[0]}', but the replay has: {', '.join(views)}.")
    return {
        name: labels_from_rows(_numbers(path, iter(by_camera[None] + by_camera[name])), view)
        for name, view in views.items()
    }


def _records(path: Path, columns: Sequence[str] | None) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, columns, skipinitialspace=True)
            reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
            if missing := [name for name in _MOT_COLUMNS[:6] if name not in reader.fieldnames]:
                raise InputError(
                    f"{path} has no column '{missing[0]}'. Its first line must name, between commas: "
                    "frame, person, left, top, width, height, and optionally camera and counts."
                )
            yield from ((reader.line_num, record) for record in reader if any(record.values()))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as UTF-8 CSV: {error}") from error


def _numbers(path: Path, records: Iterator[tuple[int, dict[str, str]]]) -> np.ndarray:
    rows = []
    for line, record in records:
        try:
            rows.append(
                [*(float(record[name]) for name in _MOT_COLUMNS[:6]), float(record.get("counts") or 1)]
            )
        except (TypeError, ValueError):
            raise InputError(
                f"{path}, line {line}: expected numbers for {', '.join(_MOT_COLUMNS[:6])}."
            ) from None
        if not np.isfinite(rows[-1]).all():
            raise InputError(f"{path}, line {line}: a value is not a finite number.")
    return np.array(rows).reshape(-1, 7)
