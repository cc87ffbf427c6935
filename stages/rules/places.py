"""The site, its cameras and their zones, and when a track's feet are in each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from stages.boxes import feet
from stages.matching.tracklet import NO_CAMERA, Tracklet

SITE = "site"
# In body heights. Someone has left a zone only this far outside it, so standing on its edge is one stay.
_LEAVING_MARGIN = 0.25
# Steps of a path up to this long are cut in three, so that no narrow zone lies between two points.
_FINE_SECONDS = 0.5

# By camera, the polygon of each of its zones.
Zones = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Stay:
    """One track's time in a place.

    Attributes:
        crossed, left: it was seen outside before, and afterwards.
        precision: the seconds between the path's points at its start. A long track's early ones are sparse.
    """

    tracklet: Tracklet
    start: float
    end: float
    crossed: bool = False
    left: bool = False
    precision: float = 0.0


@dataclass(frozen=True, eq=False)
class Place:
    """The whole site, a camera, or a zone whose `corners` are in fractions of that camera's frame."""

    name: str
    camera: str | None = None
    corners: np.ndarray | None = None

    def stays(self, tracklet: Tracklet) -> list[Stay]:
        if tracklet.camera == NO_CAMERA or self.camera not in (None, tracklet.camera):
            return []
        if self.corners is None:
            return [Stay(tracklet, tracklet.start, tracklet.end)]
        return _zone_stays(tracklet, self.corners * tracklet.frame_size) if len(tracklet.path) else []


def places_of(zones: Zones) -> dict[str, Place]:
    """Every place by its name, each camera before its zones."""
    places = {SITE: Place(SITE)}
    for camera, own in zones.items():
        places.setdefault(camera, Place(camera, camera))
        for zone, corners in own.items():
            places.setdefault(f"{camera}/{zone}", Place(f"{camera}/{zone}", camera, np.array(corners, float)))
    return places


def depths(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each point's distance from a polygon's outline, which is negative outside it."""
    x, y = points[:, :1] - corners[:, 0], points[:, 1:] - corners[:, 1]
    across, down = (np.concatenate([corners[1:], corners[:1]]) - corners).T
    along = ((x * across + y * down) / np.maximum(across**2 + down**2, 1e-12)).clip(0, 1)
    distances = np.sqrt(((x - along * across) ** 2 + (y - along * down) ** 2).min(axis=1))
    # A ray to the right crosses the outline an odd number of times from inside.
    crossings = ((y >= 0) != (y >= down)) & ((x * down < y * across) == (down > 0))
    return np.where(crossings.sum(axis=1) % 2, distances, -distances)


def _zone_stays(tracklet: Tracklet, corners: np.ndarray) -> list[Stay]:
    times, boxes = tracklet.path[:, 0], tracklet.path[:, 1:]
    points = feet(boxes, tracklet.frame_size)
    if (points.max(axis=0) < corners.min(axis=0)).any() or (points.min(axis=0) > corners.max(axis=0)).any():
        return []
    steps = np.diff(times, prepend=times[0])
    short = np.flatnonzero(steps[1:] <= _FINE_SECONDS)
    at = np.sort(np.concatenate([np.arange(len(times)), short + 1 / 3, short + 2 / 3]))
    fine_times, x, y, heights = (
        np.interp(at, np.arange(len(times)), each) for each in (times, *points.T, boxes[:, 3] - boxes[:, 1])
    )
    depth = depths(np.column_stack([x, y]), corners)
    outside, inside = np.flatnonzero(depth < -_LEAVING_MARGIN * heights), np.flatnonzero(depth >= 0)
    # Each run of inside points between two that are clearly outside is a stay.
    runs, firsts = np.unique(np.searchsorted(outside, inside), return_index=True)
    stays = []
    for run, (first, stop) in zip(runs.tolist(), pairwise([*firsts.tolist(), len(inside)]), strict=True):
        entry, left = inside[first], run < len(outside)
        end = tracklet.end if inside[stop - 1] == len(at) - 1 else fine_times[inside[stop - 1]]
        precision = float(steps[int(np.ceil(at[entry]))])
        stays.append(Stay(tracklet, float(fine_times[entry]), float(end), run > 0, left, precision))
    return stays


def visits(stays: Iterable[Stay], unseen: float, outside: float) -> list[list[Stay]]:
    """Joins one person's stays across gaps: so many seconds out of sight, or so many seen outside."""
    joined: list[list[Stay]] = []
    last: Stay | None = None
    for stay in sorted(stays, key=lambda each: (each.start, each.tracklet.serial)):
        if last is None or stay.start - last.end > (outside if last.left or stay.crossed else unseen):
            joined.append([])
        joined[-1].append(stay)
        last = stay if last is None or stay.end >= last.end else last
    return joined
