"""Follows people from frame to frame. Ages and speeds are in seconds, and distances in body heights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from stages.boxes import NO_BOXES, centres, covered, from_centres, sizes
from stages.detection.detections import Detections
from stages.tracking import links
from stages.vectors import unit

_POSITION_VARIANCE = 0.045**2
_ACCELERATION_VARIANCE = 0.3**2
_FIRST_SPEED_VARIANCE = 0.8**2
# Someone who is hidden may have stopped, so their speed fades over this time.
_COASTING_SECONDS = 2.0
# Doubtful detections bridge an occlusion. For longer, they are a post or a bush that the track has jumped to.
_DOUBTFUL_SECONDS = 5.0
_CONFIRMING_HITS = 2
LOST_SECONDS = 1.5
# Someone who stood still is more likely hidden than gone.
_LOST_STANDING_SECONDS = 6.0
_STANDING_SPEED = 0.12
_CROWDED_SHARE = 0.25
# In log odds. Appearance is asked about a link that leads its rival, or no link, by less than this.
CLEAR_LEAD, _HOPELESS = 2.0, -1.0
# The matcher can join a track that was cut, but cannot cut one. So a link must be more than just likely.
_UPHELD = 0.75
_LOOK_MEMORY = 0.7

# The appearance vectors of the detections with these indices.
Describe = Callable[[Sequence[int]], np.ndarray]


class Track:
    """A constant-velocity Kalman filter on the centre, with a smoothed size and a running appearance."""

    def __init__(self, number: int, box: np.ndarray, time: float) -> None:
        self.number, self.hits, self.standing = number, 1, False
        self.centre, self.size, self.velocity = centres(box), sizes(box), np.zeros(2, np.float32)
        self.look: np.ndarray | None = None
        self.detected_at = self.confident_at = time
        # When the detector first failed to find it, if it has not been found since.
        self.missed_since: float | None = None
        self._time = time
        self._variance = _POSITION_VARIANCE, 0.0, _FIRST_SPEED_VARIANCE

    @property
    def confirmed(self) -> bool:
        return self.hits >= _CONFIRMING_HITS

    @property
    def restless(self) -> bool:
        """It has to be looked for even if nothing moves where it should be."""
        return not self.standing or self.missed_since is not None

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity.tolist()) / float(self.size[1])

    @property
    def deviation(self) -> float:
        return math.sqrt(self._variance[0] + _POSITION_VARIANCE)

    def advance(self, time: float) -> None:
        step, self._time = time - self._time, time
        if self.standing and self.detected_at < time - 0.5:
            return
        place, both, speed = self._variance
        self.centre = self.centre + step * self.velocity
        if self.missed_since is not None:
            self.velocity = self.velocity * math.exp(-step / _COASTING_SECONDS)
        self._variance = (
            place + 2 * step * both + step**2 * speed + _ACCELERATION_VARIANCE * step**3 / 3,
            both + step * speed + _ACCELERATION_VARIANCE * step**2 / 2,
            speed + _ACCELERATION_VARIANCE * step,
        )

    def correct(self, box: np.ndarray, crowded: bool) -> np.ndarray:
        """Takes a detection, and gives the box of the whole person.

        A box in a crowd may hold only a head or a shoulder. It counts for less, and is filled out to the
        track's size: downwards, and sideways as near to the prediction as it can be.
        """
        centre, size = centres(box), sizes(box)
        if crowded:
            across, down = np.maximum(self.size - size, 0) / 2
            centre = centre + np.array([min(max(self.centre[0] - centre[0], -across), across), down])
            box = from_centres(np.concatenate([centre, np.maximum(size, self.size)]))
        place, both, speed = self._variance
        total, error = place + _POSITION_VARIANCE * (4 if crowded else 1), centre - self.centre
        self.centre, self.velocity = self.centre + place / total * error, self.velocity + both / total * error
        self._variance = place * (1 - place / total), both * (1 - place / total), speed - both**2 / total
        kept = (0.85 if crowded else 0.6) ** min(max(1, (self._time - self.detected_at) / 0.15), 2)
        self.size = size + kept * (self.size - size)
        self.hits, self.detected_at, self.missed_since = self.hits + 1, self._time, None
        self.standing = self.hits > 5 and self.speed < _STANDING_SPEED
        return box

    def remember(self, vector: np.ndarray, quality: float) -> None:
        self.look = quality * vector + (0 if self.look is None else _LOOK_MEMORY * self.look)


@dataclass(frozen=True)
class TrackLink:
    """A track and the index of its detection.

    Attributes:
        box: the whole person, of whom the detection may show a part.
        lead: the log odds of this link over its best rival, or over no link.
    """

    track: Track
    detection: int
    box: np.ndarray
    lead: float = math.inf


@dataclass(frozen=True)
class Update:
    links: list[TrackLink]
    ended: list[Track]


class Tracker:
    """Links one camera's detections into tracks.

    Call `predict` for a frame, and then `update` if the detector ran on it.

    A detection starts a track from `confident_score`. `threshold` is the appearance model's.
    """

    def __init__(self, confident_score: float, threshold: float) -> None:
        self.tracks: list[Track] = []
        self._confident_score, self._threshold, self._started, self._time = confident_score, threshold, 0, 0.0
        self._expected, self._weights = NO_BOXES, np.array(list(links.WEIGHTS.values()), np.float32)

    def predict(self, time: float) -> np.ndarray:
        """Where each of `tracks` should be."""
        self._time = time
        for track in self.tracks:
            track.advance(time)
        states = [(*track.centre.tolist(), *track.size.tolist()) for track in self.tracks]
        self._expected = from_centres(np.array(states, np.float32).reshape(-1, 4))
        return self._expected

    def update(
        self, detections: Detections, seen: np.ndarray, shape: tuple[int, ...], describe: Describe
    ) -> Update:
        """Links a frame's detections to the tracks.

        `seen` marks the tracks whose places were looked at. The others are not missed.
        """
        boxes, confident = detections.boxes, detections.scores >= self._confident_score
        found, odds = [], self._log_odds(detections, describe)
        pairs, overlapped = _assign(odds), covered(boxes, self._expected) > _CROWDED_SHARE
        for (row, column), lead in zip(pairs.items(), _leads(odds, pairs), strict=True):
            track = self.tracks[row]
            crowded = bool(overlapped[column].sum() > overlapped[column, row])
            found.append(TrackLink(track, column, track.correct(boxes[column], crowded), lead))
            if confident[column]:
                track.confident_at = self._time

        ended = [
            t for row, t in enumerate(self.tracks) if row not in pairs and seen[row] and self._lost(t, shape)
        ]
        self.tracks = [track for track in self.tracks if track not in ended]
        taken = list(pairs.values())
        for column in np.flatnonzero(confident).tolist():
            # A box inside a tracked one is usually a second detection of the same person.
            if column not in taken and covered(boxes[[column]], boxes[taken]).max(initial=0) < 0.8:
                self._started += 1
                self.tracks.append(Track(self._started, boxes[column], self._time))
                found.append(TrackLink(self.tracks[-1], column, boxes[column]))
                taken.append(column)
        return Update(found, ended)

    def terms(self, detections: Detections) -> np.ndarray:
        states = np.array([(t.deviation, t.hits < 3, t.missed_since is not None) for t in self.tracks])
        return links.motion_terms(self._expected, states, detections.boxes, detections.scores)

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        """Tracks × vectors: 0 at the model's threshold, 1 if identical, and NaN without a track's look."""
        unknown = np.full(vectors.shape[1], np.nan)
        looks = unit(np.array([unknown if track.look is None else track.look for track in self.tracks]))
        return self._scaled(looks @ vectors.T)

    def _scaled(self, cosines: np.ndarray) -> np.ndarray:
        return (cosines - self._threshold) / (1 - self._threshold)

    def upholds(self, lead: float, cosine: float) -> bool:
        """Whether a link stands, given the cosine between the crops before it and one after."""
        return bool(min(lead, CLEAR_LEAD) + self._weights[-1, 1] * self._scaled(np.array(cosine)) > _UPHELD)

    def _log_odds(self, detections: Detections, describe: Describe) -> np.ndarray:
        if not self.tracks or not len(detections):
            return np.zeros((len(self.tracks), len(detections)))
        both, confident = self.terms(detections) @ self._weights, detections.scores >= self._confident_score
        stale = np.array([track.confident_at < self._time - _DOUBTFUL_SECONDS for track in self.tracks])
        both[np.outer(stale, ~confident)] = -np.inf
        odds = both[..., 0]
        # A crop costs nearly as much as a look, so none is spent on a track that has no appearance yet,
        # or that stands in plain view.
        comparable = np.array(
            [[t.look is not None and not (t.standing and t.missed_since is None)] for t in self.tracks]
        )
        if unclear := np.flatnonzero(_unclear(odds, comparable, confident)).tolist():
            informed = both[:, unclear, 1] + self._weights[-1, 1] * self.likeness(describe(unclear))
            odds[:, unclear] = np.where(np.isnan(informed), odds[:, unclear], informed)
        return odds

    def _lost(self, track: Track, shape: tuple[int, ...]) -> bool:
        if track.missed_since is None:
            track.missed_since = self._time
        if not track.confirmed:
            return self._time > track.missed_since
        if not (0 < track.centre[0] < shape[1] and 0 < track.centre[1] < shape[0]):
            return True
        return self._time - track.missed_since > (_LOST_STANDING_SECONDS if track.standing else LOST_SECONDS)


def _assign(odds: np.ndarray) -> dict[int, int]:
    """The likeliest set of links, from rows to columns."""
    rows, columns = linear_sum_assignment(np.maximum(odds, 0), maximize=True)
    return {
        row: column
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if odds[row, column] > 0
    }


def _leads(odds: np.ndarray, pairs: dict[int, int]) -> list[float]:
    rows, columns, rivals = list(pairs), list(pairs.values()), odds.copy()
    rivals[rows, columns] = 0
    best = np.maximum(rivals.max(axis=1, initial=0)[rows], rivals.max(axis=0, initial=0)[columns])
    return (odds[rows, columns] - best).tolist()


def _unclear(odds: np.ndarray, comparable: np.ndarray, confident: np.ndarray) -> np.ndarray:
    """The detections that two tracks contend for, or that are only just likely to continue one."""
    pairs, chosen = _assign(odds), np.zeros(odds.shape, bool)
    chosen[list(pairs), list(pairs.values())] = True
    held = np.where(chosen, odds, 0)
    to_beat = np.maximum(held.max(axis=1, keepdims=True), held.max(axis=0)) - CLEAR_LEAD
    rivals = ~chosen & chosen.any(axis=0) & comparable & (odds > np.maximum(to_beat, _HOPELESS))
    weak = confident & (odds == odds.max(axis=0)) & (np.abs(odds) < -_HOPELESS)
    return (comparable & (weak | rivals | (chosen & rivals.any(axis=1, keepdims=True)))).any(axis=0)
