"""A tracker of the ByteTrack family. Ages and speeds are in seconds, and distances in body heights."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from stages.boxes import NO_BOXES, centres, covered, from_centres, iou, sizes, window
from stages.detection.detections import Detections

_POSITION_VARIANCE = 0.045**2
_ACCELERATION_VARIANCE = 0.5**2
_FIRST_SPEED_VARIANCE = 0.8**2
_LOG_HEIGHT_SPREAD = 0.16
_COLOUR_SPREAD = 22.0
_GATE = 14.0
_DOUBTFUL_IOU = 0.3
# Doubtful detections bridge an occlusion. For longer, they are a post or a bush that the track has jumped to.
_DOUBTFUL_SECONDS = 5.0
_CONFIRMING_HITS = 2
LOST_SECONDS = 1.5
# Someone who stood still is more likely hidden than gone.
_LOST_STANDING_SECONDS = 6.0
_STANDING_SPEED = 0.12


class Track:
    """A constant-velocity Kalman filter on the centre, with a smoothed size and a rough colour."""

    def __init__(self, number: int, box: np.ndarray, colour: np.ndarray, time: float) -> None:
        self.number, self.hits, self.colour = number, 1, colour
        self.centre, self.size, self.velocity = centres(box), sizes(box), np.zeros(2, np.float32)
        self.detected_at = self.sure_at = time
        # When the detector first failed to find it, if it has not been found since.
        self.missed_since: float | None = None
        self._time = time
        self._variance = _POSITION_VARIANCE, 0.0, _FIRST_SPEED_VARIANCE

    @property
    def confirmed(self) -> bool:
        return self.hits >= _CONFIRMING_HITS

    @property
    def speed(self) -> float:
        return float(np.hypot(*self.velocity) / self.size[1])

    @property
    def standing(self) -> bool:
        return self.hits > 5 and self.speed < _STANDING_SPEED

    @property
    def uncertainty(self) -> float:
        return self._variance[0] + _POSITION_VARIANCE

    def advance(self, time: float) -> None:
        step, self._time = time - self._time, time
        if self.standing and self.detected_at < time - 0.5:
            return
        place, both, speed = self._variance
        self.centre = self.centre + step * self.velocity
        self._variance = (
            place + 2 * step * both + step**2 * speed + _ACCELERATION_VARIANCE * step**3 / 3,
            both + step * speed + _ACCELERATION_VARIANCE * step**2 / 2,
            speed + _ACCELERATION_VARIANCE * step,
        )

    def correct(self, box: np.ndarray, colour: np.ndarray, crowded: bool) -> None:
        """A box in a crowd may cover two people or half of one, so it counts for less."""
        place, both, speed = self._variance
        total = place + _POSITION_VARIANCE * (4 if crowded else 1)
        error = centres(box) - self.centre
        self.centre, self.velocity = self.centre + place / total * error, self.velocity + both / total * error
        self._variance = place * (1 - place / total), both * (1 - place / total), speed - both**2 / total
        self.size = self.size + (0.15 if crowded else 0.4) * (sizes(box) - self.size)
        if not crowded:
            self.colour = self.colour + 0.3 * (colour - self.colour)
        self.hits, self.detected_at, self.missed_since = self.hits + 1, self._time, None


@dataclass(frozen=True)
class Update:
    """`matched` pairs tracks with the indices of their detections."""

    matched: list[tuple[Track, int]]
    ended: list[Track]


class Tracker:
    """Call `predict` for a frame, and then `update` if the detector ran on it."""

    def __init__(self, sure: float) -> None:
        self.tracks: list[Track] = []
        self._sure, self._started, self._time = sure, 0, 0.0
        self._expected = NO_BOXES

    def predict(self, time: float) -> np.ndarray:
        """Where each of `tracks` should be."""
        self._time = time
        for track in self.tracks:
            track.advance(time)
        states = [(*track.centre.tolist(), *track.size.tolist()) for track in self.tracks]
        self._expected = from_centres(np.array(states, np.float32).reshape(-1, 4))
        return self._expected

    def update(self, detections: Detections, seen: np.ndarray, image: np.ndarray) -> Update:
        """`seen` marks the tracks whose places were looked at. The others are not missed."""
        boxes, sure = detections.boxes, detections.scores >= self._sure
        colours = np.array([_colour(image, box) for box in boxes], np.float32).reshape(-1, 9)
        pairs = self._associate(boxes, sure, colours)
        crowded = (covered(boxes, self._expected) > 0.25).sum(axis=1) > 1
        matched = [(self.tracks[row], column) for row, column in pairs.items()]
        for track, column in matched:
            track.correct(boxes[column], colours[column], bool(crowded[column]))
            if sure[column]:
                track.sure_at = self._time

        ended = [
            t
            for row, t in enumerate(self.tracks)
            if row not in pairs and seen[row] and self._lost(t, image.shape)
        ]
        self.tracks = [track for track in self.tracks if track not in ended]
        taken = list(pairs.values())
        for column in np.flatnonzero(sure).tolist():
            # A box inside a tracked one is usually a second detection of the same person.
            if column not in taken and covered(boxes[[column]], boxes[taken]).max(initial=0) < 0.75:
                self._started += 1
                self.tracks.append(Track(self._started, boxes[column], colours[column], self._time))
                matched.append((self.tracks[-1], column))
                taken.append(column)
        return Update(matched, ended)

    def _lost(self, track: Track, shape: tuple[int, ...]) -> bool:
        if track.missed_since is None:
            track.missed_since = self._time
        if not track.confirmed:
            return self._time > track.missed_since
        if not (0 < track.centre[0] < shape[1] and 0 < track.centre[1] < shape[0]):
            return True
        return self._time - track.missed_since > (_LOST_STANDING_SECONDS if track.standing else LOST_SECONDS)

    def _associate(self, boxes: np.ndarray, sure: np.ndarray, colours: np.ndarray) -> dict[int, int]:
        """Sure detections are assigned first, and doubtful ones only to what is left."""
        if not self.tracks or not len(boxes):
            return {}
        expected, heights = self._expected, sizes(self._expected)[:, 1:]
        uncertainty = np.array([[track.uncertainty] for track in self.tracks])
        distance = (((centres(boxes) - centres(expected)[:, None]) / heights[..., None]) ** 2).sum(axis=2)
        height_change = (np.log(sizes(boxes)[:, 1] / heights) / _LOG_HEIGHT_SPREAD) ** 2
        colour_change = ((colours - np.array([track.colour for track in self.tracks])[:, None]) ** 2).mean(
            axis=2
        )
        # Occlusion can change height and colour wholly, so neither may rule a pair out alone.
        surprise = (
            distance / uncertainty
            + np.minimum(height_change, 7)
            + np.minimum(colour_change / _COLOUR_SPREAD**2, 6)
        )
        overlap = iou(expected, boxes)
        possible = (surprise < _GATE) | (overlap > 0.45)
        # A vague prediction fits everything a little, and must not outbid a sharp one.
        cost = surprise + 2 * np.log(uncertainty / _POSITION_VARIANCE)
        pairs = _assign(cost, possible & sure)
        possible[list(pairs)] = False
        possible[[track.sure_at < self._time - _DOUBTFUL_SECONDS for track in self.tracks]] = False
        return pairs | _assign(cost, possible & ~sure & (overlap > _DOUBTFUL_IOU))


def _assign(cost: np.ndarray, allowed: np.ndarray) -> dict[int, int]:
    rows, columns = linear_sum_assignment(np.where(allowed, np.minimum(cost, 24), 25))
    return {
        row: column
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if allowed[row, column]
    }


def _colour(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The mean colour of the chest, hips and legs."""
    width, height = sizes(box).tolist()
    body = image[
        window(box + np.array([0.28 * width, 0.16 * height, -0.28 * width, -0.12 * height]), image.shape)
    ]
    return cv2.resize(cv2.resize(body, (6, 18)), (1, 3), interpolation=cv2.INTER_AREA).ravel()
