"""Watches a camera for a moment, and measures what it shows."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pipeline.service.footage import Footage
from pipeline.service.models import camera_address, camera_trust, camera_view
from pipeline.settings import CameraSettings
from stages.boxes import NO_BOXES, sizes
from stages.detection.detections import Detector
from stages.detection.stills import people_in
from stages.reading.decoding import SourceError
from stages.reading.frame import Frame
from stages.reading.live import LiveCamera
from stages.reading.recording import Recording

_SAMPLES, _TURNED_SAMPLES = 6, 3
_UPRIGHT_SHAPE = 1.5
_LONGEST_CONNECTING, _LONGEST_BURST_SECONDS = 120, 5


@dataclass
class Watched:
    """What a camera gave.

    Attributes:
        samples, people: frames from across the watch, and the boxes of the people in each once it is upright.
        turn: the degrees clockwise by which people would be far easier to find, or 0.
        stamp_rate: a live stream's stamps against real time, if they were far off.
    """

    samples: list[Frame] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    recording: Recording | None = None
    stamp_rate: float | None = None
    people: list[np.ndarray] = field(default_factory=list)
    turn: int = 0

    @property
    def fps(self) -> float:
        """Neither a backlog at the start nor a gap in the footage counts."""
        if not len(steps := np.diff(self.times)):
            return 0.0
        usual = float(np.median(steps))
        return 1 / max(usual, float(steps[steps <= max(10 * usual, _LONGEST_BURST_SECONDS)].mean()), 1e-3)

    @property
    def person_sizes(self) -> np.ndarray:
        return sizes(np.concatenate([NO_BOXES, *self.people]))

    def find_people(self, detector: Detector) -> None:
        some = self.samples[:: max(1, len(self.samples) // _TURNED_SAMPLES)]
        support = {
            turn: sum(_upright_people(each, turn, detector) for each in some) for turn in (0, 90, 180, 270)
        }
        best = max(support, key=support.__getitem__)
        if support[best] > 2 * support[0] + 1:
            self.turn = best
        self.people = [people_in(turned(frame, self.turn), detector).boxes for frame in self.samples]


def watch(camera: CameraSettings, seconds: float) -> Watched:
    """A recording is watched from its beginning. Raises SourceError."""
    watched = Watched()
    if camera.live:
        _sample(watched, _live_frames(camera, seconds, watched), seconds)
    else:
        recording = watched.recording = Footage.of(camera).open()
        _sample(watched, _first_frames(recording, seconds), seconds)
        watched.counts = recording.counts
        if recording.problems:
            raise SourceError("; ".join(recording.problems[:3]))
    if not watched.samples:
        raise SourceError("it sends no video")
    return watched


def _sample(watched: Watched, frames: Iterable[Frame], seconds: float) -> None:
    for frame in frames:
        watched.times.append(frame.time)
        if not watched.samples or frame.time >= watched.samples[-1].time + seconds / _SAMPLES:
            watched.samples.append(frame)
    # A stream that is joined between key frames begins grey.
    watched.samples = [frame for frame in watched.samples if not frame.smeared] or watched.samples


def _first_frames(recording: Recording, seconds: float) -> Iterator[Frame]:
    """Gaps in the footage do not count."""
    shown, before = 0.0, np.inf
    for frame in recording.frames():
        yield frame
        shown, before = shown + min(max(frame.time - before, 0), 1), frame.time
        if shown >= seconds:
            return


def _live_frames(camera: CameraSettings, seconds: float, watched: Watched) -> Iterator[Frame]:
    changes: list[str | None] = []
    live = LiveCamera(camera_address(camera), camera_view(camera), changes.append, camera_trust(camera))
    stop, end = threading.Event(), time.monotonic() + _LONGEST_CONNECTING
    try:
        for frame in live.frames(stop):
            if any(changes):
                # The pause before a run's next try is nothing to a check.
                raise SourceError(next(filter(None, changes)).partition(". So that")[0])
            if frame:
                end = min(end, time.monotonic() + seconds)
                yield frame
            if time.monotonic() > end:
                break
    finally:
        stop.set()
    watched.counts, watched.stamp_rate = live.counts, None if live.clock.trusts_stamps else live.clock.rate


def turned(frame: Frame, degrees: int) -> np.ndarray:
    """The frame's image, turned clockwise."""
    return np.ascontiguousarray(np.rot90(frame.image, -degrees // 90))


def _upright_people(frame: Frame, degrees: int, detector: Detector) -> float:
    found = people_in(turned(frame, degrees), detector, zooms=1)
    width, height = sizes(found.boxes).T
    return float(found.scores[height > _UPRIGHT_SHAPE * width].sum())
