"""Reads tables of boxes: MOTChallenge files, and CSV files with a header as spreadsheets save them."""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from stages.detection.detections import Detections
from stages.errors import InputError

BOX = "left", "top", "width", "height"
MOT_COLUMNS = "frame", "person", *BOX, "counts", "class", "visibility", "z"
MOST_BOXES = 1000
# Riders, people who stand still, dummies and reflections. Finding one is neither right nor wrong.
_MOT_DISTRACTORS = {2, 7, 8, 12}
_PERSON_NAMES = {"person", "pedestrian", "people"}
_DELIMITERS = "\t;, "
_MOST_TITLE_LINES = 10


@dataclass(frozen=True)
class BoxTable:
    """Rows of frame, person, left, top, width, height and counts, with each row's camera if it has one.

    Only people are kept. In a file of detections, `counts` is the score.
    """

    rows: np.ndarray
    cameras: list[str | None]

    @classmethod
    def read(cls, path: Path) -> "BoxTable":
        """A file without a header is MOTChallenge's, whose pixels count from 1. Ours count from 0."""
        rows, cameras, classes, headed = [], [], [], False
        for line, record, headed in _records(path):
            rows.append([_number(path, line, record, name) for name in MOT_COLUMNS[:7]])
            cameras.append(record.get("camera"))
            # With ten columns, the last three are a place in the world.
            classes.append(record.get("class", "").lower() if headed or not record.get("z") else "")
        table = np.array(rows).reshape(-1, 7)
        table[:, 2:4] -= not headed
        people, distractors = _people_and_distractors(path, classes)
        table[distractors, 6] = 0
        kept = np.flatnonzero(people | distractors)
        return cls(table[kept], [cameras[index] for index in kept])


class DetectionFile:
    """Someone else's detections for a recording, whose frames count from 1."""

    def __init__(self, path: Path) -> None:
        rows = BoxTable.read(path).rows
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        if not len(rows) or rows[0, 0] < 1:
            raise InputError(f"{path} must hold detections of people, in frames that count from 1.")
        if np.unique(rows[:, 0], return_counts=True)[1].max() > MOST_BOXES:
            raise InputError(f"{path} has more than {MOST_BOXES} boxes in a frame, the limit.")
        if rows[:, 2:6].max() <= 1:
            raise InputError(f"The boxes in {path} look like fractions of the frame. Give them in pixels.")
        self._frames, self._scores = rows[:, 0].copy(), _probabilities(rows[:, 6]).astype(np.float32)
        self._boxes = np.column_stack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]).astype(np.float32)

    def at(self, frame: int) -> Detections:
        own = slice(*np.searchsorted(self._frames, (frame, frame + 1)).tolist())
        return Detections(self._boxes[own], self._scores[own])


def _probabilities(scores: np.ndarray) -> np.ndarray:
    """Files also hold no scores (-1), percentages, and margins whose threshold is 0."""
    if scores.min() == scores.max():
        return np.ones(len(scores))
    if scores.min() >= 0 and (scores.max() <= 1 or 50 < scores.max() <= 100):
        return scores / (1 if scores.max() <= 1 else 100)
    return np.asarray(expit(scores))


def _records(path: Path) -> Iterator[tuple[int, dict[str, str], bool]]:
    """Each row's line, its cells by column, and whether the file has a header."""
    columns: Sequence[str] | None = None
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            opening = [line for _, line in zip(range(_MOST_TITLE_LINES), file, strict=False)]
            delimiter = next((d for d in _DELIMITERS if any(line.count(d) >= 5 for line in opening)), ",")
            file.seek(0)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for row in reader:
                cells = [cell.strip() for cell in row]
                columns = columns or _columns(path, cells)
                if columns and any(cells) and [cell.lower() for cell in cells] != columns:
                    yield reader.line_num, dict(zip(columns, cells, strict=False)), columns is not MOT_COLUMNS
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as UTF-8 CSV: {error}") from error
    if columns is None and "".join(opening).strip():
        raise _no_column(path, "frame")


def _columns(path: Path, cells: list[str]) -> Sequence[str] | None:
    """None for a title or an empty line."""
    names = [cell.lower() for cell in cells]
    if sum(map(bool, names)) < 5:
        return None
    if names[0].replace(".", "").replace(",", "").replace("e+", "").isdecimal():
        return MOT_COLUMNS
    if missing := [name for name in MOT_COLUMNS[:6] if name not in names]:
        raise _no_column(path, missing[0])
    if twice := [name for name in (*MOT_COLUMNS, "camera") if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named '{twice[0]}'.")
    return names


def _no_column(path: Path, name: str) -> InputError:
    return InputError(
        f"{path} has no column '{name}'. It must be a MOTChallenge file, or have a header that names "
        "frame, person, left, top, width, height, and optionally camera, counts and class."
    )


def _number(path: Path, line: int, record: dict[str, str], name: str) -> float:
    text = record.get(name) or ("1" if name == "counts" else "")
    try:
        value = float({"true": "1", "false": "0"}.get(text.lower(), text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (name in ("frame", "person") and not value.is_integer()):
        kind = "a whole number" if name in ("frame", "person") else "a number"
        raise InputError(f"{path}, line {line}: {name} should be {kind}, not '{text[:20]}'.")
    return value


def _people_and_distractors(path: Path, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Numbers are MOTChallenge's, unless CVAT has left their names beside the file."""
    numbers = {text: round(float(text)) for text in set(classes) if _is_number(text)}
    people, distractors = {1 if 1 in numbers.values() or 0 not in numbers.values() else 0}, _MOT_DISTRACTORS
    if (legend := path.with_name("labels.txt")) != path and legend.is_file():
        names = legend.read_text("utf-8-sig", "replace").lower().splitlines()
        if named := {number for number, name in enumerate(names, 1) if name.strip() in _PERSON_NAMES}:
            people, distractors = named, set()
    is_person = {
        text: text in {"", *_PERSON_NAMES} or numbers.get(text) in {-1, *people} for text in set(classes)
    }
    if classes and not any(is_person.values()):
        raise InputError(
            f"{path} holds no people: its class column has {', '.join(sorted(is_person)[:5])}, not 1."
        )
    return np.array([is_person[text] for text in classes], bool), np.array(
        [numbers.get(text) in distractors for text in classes], bool
    )


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
