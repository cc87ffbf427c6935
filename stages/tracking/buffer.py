"""The bounded evidence from one track: a few varied crops, its gait, and where it went."""

import math
from array import array
from dataclasses import dataclass, replace

import cv2
import numpy as np

from stages.boxes import centres, sizes
from stages.files import encode_jpeg
from stages.records import Shot, Sighting, Trail
from stages.tracking.quality import CLEAN, USABLE
from stages.tracking.steadying import REACH_SECONDS, steadied
from stages.tracking.walk import WalkCollector
from stages.vectors import unit

MOST_SHOTS = 10
# Seconds from each shot to the next: quick at first for an early alert, then slow for variety.
_SHOT_GAPS = (0.19, 0.29, 0.49, 0.69, 0.99, 0.99, 1.49, 1.99, 1.99, 2.99)
# Poor crops are taken this often, until they add up to this many clean ones.
_POOR_SHOT_SECONDS, _POOR_WEIGHT = 0.6, 2.5
_REVISION_SECONDS = 2.0
# A track is revised this long after it has crossed a zone's edge, when its steadied path shows that too.
_CROSSING_SECONDS = 0.28
# A path has a point this often near its end, and as many again for all that came before.
_PATH_SECONDS, _PATH_POINTS = 0.3, 48
_MOST_LIVE_ROWS = 1024
SHORTEST_STILL_SECONDS = 1.0
_BLURRED, _LONGEST_BLUR_SECONDS = 0.55, 1.0
# Half a body's height sideways, or a change of size, which no mannequin's box shows.
_MOVED_HEIGHTS = 0.4
_MOVED_SIZE_RATIO = 1.3
# Less is enough for someone who comes in from the side of the picture.
_ENTERED_HEIGHTS = 0.15
_PICTURE_HEIGHT = 192


@dataclass(eq=False)
class Crop:
    """One picture of a track, with its vector.

    `steady` says that the shot's box has been averaged with all those around it.
    """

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
    """Gathers one sighting.

    Attributes:
        weakest: the lead and the time of the weakest link since the last clean crop.
        doubt: it has crossed someone, or been lost, since then. So the next crop is wanted soon.
        confused_with: the tracks that it has crossed.
        outlined_at: when it was last seen whole and alone, as a silhouette needs.
    """

    def __init__(self, sighting_id: str, scene: Scene, time: float, keep_trail: bool) -> None:
        self.id, self._scene, self._keep_trail = sighting_id, scene, keep_trail
        self.start = self.end = time
        self.crops: list[Crop] = []
        self.walk = WalkCollector()
        self.alongside: set[str] = set()
        self.tallest = 0.0
        self.revision = 0
        self.weakest, self.doubt, self.outlined_at = (math.inf, time), False, -math.inf
        self.confused_with: set[TrackBuffer] = set()
        # A time, a frame and a box for each detection.
        self._rows = array("d")
        self._detections = self._confident_detections = 0
        self._origin: np.ndarray | None = None
        self._moved_at = np.inf
        self._sharpness, self._blurred_since = 0.0, np.inf
        self._far_boxes = 0
        self._at_side_first: bool | None = None
        self._shot_at, self._shots_taken = time, 0
        self._reported: tuple[int, int, bool] | None = None
        self._reported_at = time
        self._zones: object = None
        self._crossed_at = -math.inf

    @property
    def appearance(self) -> np.ndarray:
        return unit(np.sum([crop.shot.quality * crop.vector for crop in self.crops], axis=0))

    @property
    def moved(self) -> bool:
        return self._moved_at <= self.end

    @property
    def outlasts_its_path(self) -> bool:
        """Its path has become too sparse to draw a box by."""
        return self.end - self.start > 2 * _PATH_POINTS * _PATH_SECONDS

    def observe(
        self, time: float, frame: int, box: np.ndarray, quality: float, at_side: bool, confident: bool
    ) -> None:
        """Adds a detection.

        `box` is in the uncropped frame. `at_side` says that the picture's left or right edge cuts it.
        """
        self.tallest = max(self.tallest, float(box[3] - box[1]))
        self._detections, self._confident_detections = (
            self._detections + 1,
            self._confident_detections + confident,
        )
        self._add_row(time, frame, box.tolist())
        self.walk.follow(time, box)
        if self._at_side_first is None:
            self._at_side_first, self._origin = at_side, box if at_side else None
        if not self.moved and (confident or quality >= USABLE):
            self._note_movement(box)

    def note_zones(self, zones: object) -> None:
        """Takes whatever says which zones it is in. After a change, the next revision comes sooner."""
        told = self._reported_at >= self._crossed_at + _CROSSING_SECONDS
        if self._zones is not None and zones != self._zones and told:
            self._crossed_at = self.end
        self._zones = zones

    def stay(self, time: float, frame: int) -> None:
        """Extends the track to this frame. Nothing has moved where it stands, so it is still there."""
        if time > self.end:
            self._add_row(time, frame, self._rows[-4:].tolist())

    def _add_row(self, time: float, frame: int, box: list[float]) -> None:
        self.end = time
        self._rows.extend((time, frame, *box))
        if not self._keep_trail and len(self._rows) > 6 * _MOST_LIVE_ROWS:
            old, new = np.array_split(self._table(), 2)
            self._rows = array("d", np.concatenate([old[::2], new]).ravel())

    def _table(self) -> np.ndarray:
        return np.array(self._rows).reshape(-1, 6)

    def _note_movement(self, box: np.ndarray) -> None:
        if self._origin is None:
            self._origin = box
        height, first_height = sizes(box)[1], sizes(self._origin)[1]
        shift = np.hypot(*(centres(box) - centres(self._origin))) / max(height, first_height)
        resized = (np.abs(np.log(sizes(box) / sizes(self._origin))) > np.log(_MOVED_SIZE_RATIO)).all()
        entered = self._at_side_first and np.abs(box - self._origin)[::2].max() > _ENTERED_HEIGHTS * height
        far = shift > _MOVED_HEIGHTS or (resized and shift > 0.15) or entered
        self._far_boxes = self._far_boxes + 1 if far else 0
        if self._far_boxes >= 2:
            self._moved_at = self.end

    def wants_shot(self, time: float, quality: float, standing: bool) -> bool:
        waited = time - self._shot_at
        if quality < CLEAN:
            # Poor crops are better than none for someone who is never seen whole or alone.
            lacking = sum(crop.shot.quality for crop in self.crops) < _POOR_WEIGHT
            usable = quality >= USABLE or (quality > 0 and not self.crops)
            return lacking and usable and waited >= _POOR_SHOT_SECONDS
        if not self.crops or self.doubt:
            return waited >= _SHOT_GAPS[0] or not self.crops
        gap = _SHOT_GAPS[min(self._shots_taken, len(_SHOT_GAPS)) - 1]
        return waited >= (10 * gap if standing and self._shots_taken >= 3 else gap)

    def passes_over(self, time: float, sharpness: float) -> bool:
        """Whether to pass over a crop for being far more blurred than the last.

        A lasting blur is accepted.
        """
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
        """Ends this track just before `time`, which is after its start, and gives the rest as a new one."""
        rest, rows = TrackBuffer(sighting_id, self._scene, time, self._keep_trail), self._table()
        cut = int(np.searchsorted(rows[:, 0], time))
        for row in rows[cut:]:
            rest.observe(row[0], row[1], row[2:], quality=USABLE, at_side=False, confident=True)
        self._rows, self.end = self._rows[: 6 * cut], float(rows[cut - 1, 0])
        earlier = [crop for crop in self.crops if crop.shot.time < time]
        self.crops = earlier or self.crops
        return rest

    def revise(self, final: bool, standing: bool = False) -> Sighting | None:
        """The next revision, if the track has shown enough, and something new since the last."""
        if final:
            self.walk.end_run()
        state = self._shots_taken, id(self.walk.gait), self.moved
        usual = _REVISION_SECONDS * (10 if standing else 1)
        crossed = self._reported_at < self._crossed_at + _CROSSING_SECONDS <= self.end
        stale = crossed or self.end - self._reported_at >= usual
        due = final or stale or state != self._reported
        if not (due and self.crops and (self.revision or self.moved or self._stands_like_a_person())):
            return None
        self._reported, self._reported_at, self.revision = state, self.end, self.revision + 1
        rows = self._table()
        self._steady_shots(rows)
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
            self._path(rows),
            not self.moved,
        )

    def _stands_like_a_person(self) -> bool:
        """A post or a bush is detected too, but seldom with a high score."""
        lasting = self.end - self.start >= SHORTEST_STILL_SECONDS
        return lasting and self._confident_detections > max(2, self._detections / 2)

    def _steady_shots(self, rows: np.ndarray) -> None:
        if loose := [crop for crop in self.crops if not crop.steady]:
            boxes = steadied(rows[:, 0], rows[:, 2:], np.array([crop.shot.time for crop in loose]))
            for crop, box in zip(loose, boxes.tolist(), strict=True):
                crop.shot = replace(crop.shot, box=tuple(box))
                crop.steady = crop.shot.time <= self.end - REACH_SECONDS

    def _path(self, rows: np.ndarray) -> np.ndarray:
        middle = max(self.start, self.end - _PATH_POINTS * _PATH_SECONDS)
        early, late = (
            np.linspace(first, last, 1 + min(_PATH_POINTS, math.ceil((last - first) / _PATH_SECONDS)))
            for first, last in ((self.start, middle), (middle, self.end))
        )
        times = np.concatenate([early[:-1], late])
        return np.column_stack([times, steadied(rows[:, 0], rows[:, 2:], times)])

    def trail(self) -> Trail:
        rows = self._table()
        boxes = steadied(rows[:, 0], rows[:, 2:], rows[:, 0])
        return Trail(self.id, rows[:, 1].astype(np.int32), boxes.astype(np.float32), rows[:, 0].copy())
