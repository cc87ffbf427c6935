"""Chooses where the detector looks: at known people, at new motion, and now and then everywhere."""

from collections import deque
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from stages.boxes import NO_BOXES, centres, covered, from_centres, grown, sizes
from stages.detection.detections import Detections, Detector
from stages.detection.motion import Motion
from stages.detection.packing import Layout, cover, detect, tiles, total_pixels, whole_frame
from stages.reading.frame import Frame

# Whole looks find people who stand still. Nobody arrives without motion, so a still scene needs few.
_WHOLE_LOOK_SECONDS = 4.0
_STILL_WHOLE_LOOK_SECONDS = 60.0
_SEARCH_SECONDS = 0.19
_LARGEST_SCALE = 1.3
# Room around a person for the error of the prediction, and for context.
_MARGINS = 0.3, 0.16
# The whole frame serves for people who have this share of the height that suits the detector.
_LARGE_ENOUGH = 0.65
# In looks at the whole frame: what close looks may cost in its place if some people are small, and beside it.
_WORTH_FOR_SMALL, _MOST_COST = 2, 4
# A frame that a whole look shrinks more than the first is also swept, a tile at a time, at the second.
_SWEPT_BELOW, _SWEEP_SCALE = 0.3, 0.6


@dataclass(frozen=True)
class Look:
    """One run of the detector. `seen` marks the expected boxes that lay in what was looked at."""

    detections: Detections
    seen: np.ndarray


class GivenDetections:
    """Stands in for the scheduler where a program brings each frame's detections."""

    def __init__(self, first: Frame) -> None:
        self.motion, self.latest = Motion(first.thumbnail, first.shape, first.time), Detections()

    def look(self, frame: Frame, expected: np.ndarray, restless: np.ndarray, masks: bool) -> Look:
        self.motion.update(frame.thumbnail, frame.time)
        return Look(self.latest, np.ones(len(expected), bool))


class RegionScheduler:
    """Runs one camera's detector. With `everything`, each frame is looked at whole, as a reference."""

    def __init__(self, detector: Detector, first: Frame, everything: bool = False) -> None:
        self._detector, self._profile, self._everything = detector, detector.profile, everything
        self.motion = Motion(first.thumbnail, first.shape, first.time)
        # A crop keeps the scale that its whole frame would have, unless that leaves it very small.
        side = max(self._profile.side / first.magnification, self._profile.side / 2)
        self._whole = whole_frame(first.shape, side / max(first.shape), self._profile)
        self._whole_scale = side / max(first.shape)
        swept = self._profile.person_height and self._whole_scale < _SWEPT_BELOW
        self._tiles = tiles(first.shape, _SWEEP_SCALE, self._profile.side) if swept else []
        self._sweep = cycle(self._tiles)
        self._whole_time = self._search_time = self._motion_time = -np.inf
        self._cut = NO_BOXES
        self._heights: deque[float] = deque([min(first.shape[0], 1080) / 6], maxlen=25)

    def look(self, frame: Frame, expected: np.ndarray, restless: np.ndarray, masks: bool) -> Look | None:
        """Runs the detector if there is reason to.

        Args:
            expected: where known people should be.
            restless: which of them to look at even if nothing moves there.
        """
        self.motion.update(frame.thumbnail, frame.time)
        if self.motion.promising or restless.any():
            self._motion_time = frame.time
        due = restless | np.array([self.motion.within(box) for box in expected], bool)
        searching = frame.time - self._search_time >= _SEARCH_SECONDS
        layouts = self._layouts(frame, expected, due, searching)
        if not layouts:
            return None
        found, cut = detect(self._detector, frame.image, layouts, masks)
        confident = found.boxes[found.scores >= self._profile.confident_score]
        self._heights.extend(sizes(confident)[:, 1].tolist())
        cut_boxes = cut.boxes[cut.scores >= self._profile.confident_score]
        known = np.concatenate([found.boxes, expected])
        self._cut = cut_boxes[covered(cut_boxes, known).max(axis=1, initial=0) < 0.5]
        if searching:
            self._search_time = frame.time
            self.motion.looked_in_vain(grown(np.concatenate([known, cut_boxes]), *_MARGINS))
        if whole := layouts[0] is self._whole:
            self._whole_time = frame.time
        return Look(found, due | whole)

    def glance(self, frame: Frame, expected: np.ndarray, wanted: np.ndarray, masks: bool) -> Look:
        """Looks at the `wanted` ones of the expected people, and for nobody else."""
        layouts = self._close(*self._scaled(expected[wanted]), frame) or [self._whole]
        return Look(detect(self._detector, frame.image, layouts, masks)[0], wanted)

    def _layouts(self, frame: Frame, expected: np.ndarray, due: np.ndarray, searching: bool) -> list[Layout]:
        """The whole frame comes first, if it is among them."""
        stirred = self._motion_time > self._whole_time
        overdue = frame.time - self._whole_time >= (
            _WHOLE_LOOK_SECONDS if stirred else _STILL_WHOLE_LOOK_SECONDS
        )
        everywhere = self._everything or overdue or self.motion.upheaval
        blobs = self.motion.blobs(grown(expected, *_MARGINS)) if searching else NO_BOXES
        known = expected if everywhere else expected[due]
        people = np.concatenate([known, self._as_people(np.concatenate([blobs, self._cut]))])
        if self._profile.person_height is None:
            return [self._whole] if everywhere or len(people) else []
        regions, scales = self._scaled(people)
        # A blob may be a crowd rather than one large person.
        scales[len(known) :] = np.maximum(scales[len(known) :], min(self._whole_scale, 1.0))
        if not everywhere and (close := self._close(regions, scales, frame)) is not None:
            return close
        small = self._are_small(scales)
        # The first look sweeps all of the frame, since someone who sits there may never move.
        swept = len(self._tiles) if self._whole_time == -np.inf else int(overdue)
        return [self._whole, *self._closer(regions[small], scales[small], frame), *islice(self._sweep, swept)]

    def _scaled(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The region around each, and the scale at which it suits the detector."""
        scales = (self._profile.person_height or np.inf) / sizes(people)[:, 1]
        return grown(people, *_MARGINS), np.minimum(scales, _LARGEST_SCALE)

    def _are_small(self, scales: np.ndarray) -> np.ndarray:
        return _LARGE_ENOUGH * scales > self._whole_scale

    def _close(self, regions: np.ndarray, scales: np.ndarray, frame: Frame) -> list[Layout] | None:
        """None if a look at the whole frame is the better buy."""
        if self._profile.person_height is None:
            return None
        close = cover(regions, scales, frame.shape)
        worth = self._whole.pixels * (_WORTH_FOR_SMALL if self._are_small(scales).any() else 1)
        return close if total_pixels(close) < worth else None

    def _closer(self, regions: np.ndarray, scales: np.ndarray, frame: Frame) -> list[Layout]:
        layouts = cover(regions, scales, frame.shape)
        excess = total_pixels(layouts) / (_MOST_COST * self._whole.pixels)
        return cover(regions, scales / np.sqrt(excess), frame.shape) if excess > 1 else layouts

    def _as_people(self, parts: np.ndarray) -> np.ndarray:
        """Boxes large enough for the people that these may be parts of."""
        usual = float(np.median(self._heights)) if len(parts) else 0.0
        return from_centres(np.column_stack([centres(parts), np.maximum(sizes(parts), (0.3 * usual, usual))]))
