"""Tracks as MOTChallenge rows: frame, identity, left, top, width, height."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from stages.boxes import sizes
from stages.records import Trail

# Someone who is lost for longer than this has probably left the view.
_LONGEST_GAP_SECONDS = 3.0
_ROWS_AT_ONCE = 10_000


def file_name(camera: str) -> str:
    """Characters that a file's name cannot hold are written as in a URL."""
    return re.sub(r'[<>:"/\\|?*%]|^\.', lambda match: f"%{ord(match[0]):02X}", camera)


def mot_path(out: Path, camera: str) -> Path:
    return out / "mot" / f"{file_name(camera)}.txt"


def mot_rows(
    trails: Iterable[Trail], identity_of: Callable[[str], int | None], fps: float, cuts: Sequence[int] = ()
) -> np.ndarray:
    """A row for every frame of every trail, with boxes interpolated between detections.

    Two trails of one person are joined too if only a short gap parts them, and none of `cuts`, the
    frames that follow a gap in the footage.
    """
    by_person = defaultdict(list)
    for trail in trails:
        if len(trail.frames) and (identity := identity_of(trail.sighting)):
            by_person[identity].append(trail)
    blocks = [np.empty((0, 6), np.float32)]
    for identity, own in by_person.items():
        for visit in _visits(
            sorted(own, key=lambda trail: trail.frames[0]), _LONGEST_GAP_SECONDS * fps, cuts
        ):
            known, first = np.unique(np.concatenate([trail.frames for trail in visit]), return_index=True)
            frames = np.arange(known[0], known[-1] + 1)
            sides = np.concatenate([trail.boxes for trail in visit])[first].T
            boxes = np.column_stack([np.interp(frames, known, side) for side in sides])
            blocks.append(
                np.column_stack([frames, np.full(len(frames), identity), boxes[:, :2], sizes(boxes)])
            )
    rows = np.concatenate(blocks)
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]


def _visits(trails: list[Trail], longest_gap: float, cuts: Sequence[int]) -> list[list[Trail]]:
    visits: list[list[Trail]] = []
    last_frame = -np.inf
    for trail in trails:
        first = trail.frames[0]
        if first - last_frame > longest_gap or bisect_right(cuts, first) > bisect_right(cuts, last_frame):
            visits.append([])
        visits[-1].append(trail)
        last_frame = max(last_frame, trail.frames[-1])
    return visits


def write_mot(path: Path, rows: np.ndarray) -> None:
    """In the file, pixels count from 1."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(".tracks.part")
    with partial.open("w") as file:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE] + np.array([0, 0, 1, 1, 0, 0])
            file.write("%d,%d,%.1f,%.1f,%.1f,%.1f,1,-1,-1,-1\n" * len(some) % tuple(some.ravel().tolist()))
    partial.replace(path)
