"""The records that pass between stages. Times are seconds since 1970 in UTC."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stages.appearance.crops import WHOLE_SHAPE
from stages.boxes import sizes
from stages.gait import Gait
from stages.vectors import unit

Box = tuple[float, float, float, float]
NO_PATH = np.empty((0, 5))


@dataclass(frozen=True)
class Shot:
    """One crop of a track. The frame counts from 1, and the box is in pixels of the uncropped frame."""

    time: float
    frame: int
    box: Box
    quality: float


@dataclass(frozen=True, eq=False)
class Sighting:
    """The evidence from one track. A later revision replaces an earlier one of the same id.

    Attributes:
        final: the track has ended, so no revision follows.
        timed: the camera's clock is known, so times can be compared with other cameras'.
        vectors, pictures: the raw appearance vector and the JPEG of each shot.
        alongside: sightings seen in the same frame, which are therefore other people.
        frame_size: the width and height of the uncropped frame.
        path: N × 5: times from its start to its end, and its box at each.
        still: it has not moved, so it may be a mannequin.
    """

    id: str
    revision: int
    camera: str
    start: float
    end: float
    final: bool
    timed: bool
    shots: tuple[Shot, ...]
    vectors: np.ndarray
    pictures: tuple[bytes, ...]
    gait: Gait | None = None
    alongside: frozenset[str] = frozenset()
    frame_size: tuple[int, int] = (0, 0)
    path: np.ndarray = field(default_factory=NO_PATH.copy)
    still: bool = False

    @cached_property
    def appearance(self) -> np.ndarray:
        """Temporal pooling: the mean of the shots' vectors by quality, at unit length."""
        return unit(np.array([shot.quality for shot in self.shots], np.float32) @ self.vectors)

    @cached_property
    def best(self) -> int:
        """The index of the shot to show: a clean one that is typical of the track."""
        merits = self.vectors @ self.appearance + [shot.quality for shot in self.shots]
        # A box of unusual proportions holds part of a person, or more than one.
        boxes = np.array([shot.box for shot in self.shots])
        width, height = sizes(boxes).T
        merits -= 0.3 * np.abs(np.log(WHOLE_SHAPE * width / height))
        # Feet may be out of the picture although the box ends just inside it.
        merits -= 0.12 * (self.frame_size[1] - boxes[:, 3] < 0.05 * height)
        # The first is taken as the person comes into view, often not yet wholly.
        merits[0] -= 0.12
        # The box of one that has only just been taken cannot be steadied yet.
        merits[-1] -= 0.12 * (self.shots[-1].time == self.end)
        return int(np.argmax(merits))


@dataclass(frozen=True, eq=False)
class Trail:
    """Where a finished sighting was detected: N frame numbers, N boxes in the uncropped frame, N times.

    A trail from release 0.1.0 has no times.
    """

    sighting: str
    frames: np.ndarray
    boxes: np.ndarray
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
