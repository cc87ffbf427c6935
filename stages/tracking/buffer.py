"""The bounded evidence from one track: a few varied crops, one walk, and where it went."""

from array import array
from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from stages.boxes import NO_BOXES, centres, sizes
from stages.files import encode_jpeg
from stages.records import Box, Shot, Sighting, Trail
from stages.tracking.quality import CLEAN
from stages.tracking.steadying import REACH_SECONDS, steadied
from stages.tracking.walk import WalkCollector
from stages.vectors import unit

MOST_SHOTS = 10
# Seconds from each shot to the next: quick at first for an early alert, then slow for variety.
_SHOT_GAPS = (0.19, 0.29, 0.49, 0.69, 0.99, 0.99, 1.49, 1.99)
_POOR_SHOT_SECONDS = 0.9
_USABLE = 0.2
_BLURRED, _LONGEST_BLUR_SECONDS = 0.55, 1.0
# Half a body's height sideways, or a change of size, which no mannequin's box shows.
_MOVED_HEIGHTS = 0.4
_MOVED_SIZE_RATIO = 1.3
# Less is enough for someone who comes in from the side of the picture.
_ENTERED_HEIGHTS = 0.15
_PICTURE_HEIGHT = 192


@dataclass(eq=False)
class Crop:
    """`steady` says that the shot's box has been averaged with all those around it."""

    shot: Shot
    vector: np.ndarray
    picture: bytes
    steady: bool = False


def as_jpeg(rgb: np.ndarray) -> bytes:
    if len(rgb) > _PICTURE_HEIGHT:
        width = max(1, round(rgb.shape[1] * _PICTURE_HEIGHT / len(rgb)))
        rgb = cv2.resize(rgb, (width, _PICTURE_HEIGHT), interpolation=cv2.INTER_AREA)
    return encode_jpeg(rgb)


@dataclass(frozen=True)
class Scene:
    """What all of one camera's sightings say of it."""

    camera: str
    timed: bool
    frame_size: tuple[int, int]


class TrackBuffer:
    def __init__(self, sighting_id: str, scene: Scene, time: float, keep_trail: bool) -> None:
        self.id, self._scene, self._keep_trail = sighting_id, scene, keep_trail
        self.start = self.end = time
        self.crops: list[Crop] = []
        self.walk = WalkCollector()
        self.alongside: set[str] = set()
        self.moved = False
        self.tallest = 0.0
        self.revision = 0
        # The last moment at which this track could have jumped to someone else, until a crop settles it.
        self.confused_at: float | None = None
        self.confused_with: set[TrackBuffer] = set()
        self._trail = array("d")
        self._recent: deque[tuple[float, ...]] = deque()
        self._origin: np.ndarray | None = None
        self._first_box: Box | None = None
        self._sharpness, self._blurred_since = 0.0, np.inf
        self._far_boxes = 0
        self._at_side_first: bool | None = None
        self._shot_at, self._shots_taken = time, 0
        self._reported: tuple[int, int] | None = None

    @property
    def appearance(self) -> np.ndarray:
        return unit(
            sum(
                (crop.shot.quality * crop.vector for crop in self.crops[1:]),
                self.crops[0].shot.quality * self.crops[0].vector,
            )
        )

    def observe(self, time: float, frame: int, box: np.ndarray, quality: float, at_side: bool) -> None:
        """`box` is in the uncropped frame. `at_side` says that the picture's left or right edge cuts it."""
        self.end, self.tallest = time, max(self.tallest, float(box[3] - box[1]))
        self._last_box: Box = tuple(box.tolist())
        self._first_box = self._first_box or self._last_box
        if self.confused_at == time:
            self._confused_box = self._last_box
        if self._keep_trail:
            self._trail.extend((time, frame, *box.tolist()))
        self._recent.append((time, *self._last_box))
        self._steady_shots(before=time - REACH_SECONDS)
        while len(self._recent) > 1 and self._recent[1][0] < time - 2 * REACH_SECONDS:
            self._recent.popleft()
        if self._at_side_first is None:
            self._at_side_first, self._origin = at_side, box if at_side else None
        if not self.moved and quality >= _USABLE:
            self._note_movement(box)

    def _steady_shots(self, before: float) -> None:
        for crop in self.crops:
            if not crop.steady and crop.shot.time <= before:
                recent = np.array(self._recent)
                box = steadied(recent[:, 0], recent[:, 1:], np.array([crop.shot.time]))[0]
                crop.shot = replace(crop.shot, box=tuple(box.tolist()))
                crop.steady = crop.shot.time <= self.end - REACH_SECONDS

    def _note_movement(self, box: np.ndarray) -> None:
        if self._origin is None:
            self._origin = box
        height, first_height = sizes(box)[1], sizes(self._origin)[1]
        shift = np.hypot(*(centres(box) - centres(self._origin))) / max(height, first_height)
        resized = (np.abs(np.log(sizes(box) / sizes(self._origin))) > np.log(_MOVED_SIZE_RATIO)).all()
        entered = self._at_side_first and np.abs(box - self._origin)[::2].max() > _ENTERED_HEIGHTS * height
        far = shift > _MOVED_HEIGHTS or (resized and shift > 0.15) or entered
        self._far_boxes = self._far_boxes + 1 if far else 0
        self.moved = self._far_boxes >= 2

    def wants_shot(self, time: float, quality: float, standing: bool) -> bool:
        waited = time - self._shot_at
        if quality < CLEAN:
            # Poor crops are better than none for someone who is never seen whole or alone.
            lacking = sum(crop.shot.quality for crop in self.crops) < 1.5
            return lacking and quality >= _USABLE and waited >= _POOR_SHOT_SECONDS
        if not self.crops or self.confused_at is not None:
            return True
        gap = _SHOT_GAPS[min(self._shots_taken, len(_SHOT_GAPS)) - 1]
        return waited >= (10 * gap if standing and self._shots_taken >= 3 else gap)

    def passes_over(self, time: float, sharpness: float) -> bool:
        """A crop far more blurred than the last is not taken, unless the blur lasts."""
        if sharpness >= _BLURRED * self._sharpness or time - self._blurred_since > _LONGEST_BLUR_SECONDS:
            self._sharpness, self._blurred_since = sharpness, np.inf
            return False
        self._blurred_since = min(self._blurred_since, time)
        return True

    def add_crop(self, crop: Crop) -> None:
        self.crops.append(crop)
        self._shot_at, self._shots_taken = crop.shot.time, self._shots_taken + 1
        if len(self.crops) > MOST_SHOTS:
            # The crop that adds least: the poorer of those most like another.
            vectors = np.array([each.vector for each in self.crops])
            likeness = (vectors @ vectors.T - 2 * np.eye(len(vectors))).max(axis=1)
            del self.crops[int(np.argmax(likeness - [each.shot.quality for each in self.crops]))]

    def split(self, sighting_id: str, time: float) -> "TrackBuffer":
        """Ends this track at `time`, and gives what came after as a new one."""
        rest = TrackBuffer(sighting_id, self._scene, time, self._keep_trail)
        rest.end, rest.moved, rest.tallest = self.end, self.moved, self.tallest
        rest._first_box, rest._last_box, self._last_box = (
            self._confused_box,
            self._last_box,
            self._confused_box,
        )
        rest._recent = deque(self._recent)
        cut = 6 * int(np.searchsorted(self._trail[::6], time))
        self._trail, rest._trail, self.end = self._trail[:cut], self._trail[cut:], time
        return rest

    def revise(self, final: bool) -> Sighting | None:
        """The next revision, if the track has shown enough, and something new since the last."""
        if final:
            self.walk.end_run()
        state = self._shots_taken, id(self.walk.gait)
        if not self.crops or not self.moved or (state == self._reported and not final):
            return None
        self._reported, self.revision = state, self.revision + 1
        self._steady_shots(before=self.end)
        return Sighting(
            self.id,
            self.revision,
            self._scene.camera,
            self.start,
            self.end,
            final,
            self._scene.timed,
            tuple(crop.shot for crop in self.crops),
            np.array([crop.vector for crop in self.crops]),
            tuple(crop.picture for crop in self.crops),
            self.walk.gait,
            frozenset(self.alongside),
            self._scene.frame_size,
            (self._first_box or self._last_box, self._last_box),
        )

    def trail(self) -> Trail:
        rows = np.array(self._trail).reshape(-1, 6)
        boxes = steadied(rows[:, 0], rows[:, 2:], rows[:, 0]) if len(rows) else NO_BOXES
        return Trail(self.id, rows[:, 1].astype(np.int32), boxes.astype(np.float32))
