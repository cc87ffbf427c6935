import numpy as np
import pytest

from stages.records import Shot
from stages.tracking.buffer import Crop, Scene, TrackBuffer
from stages.tracking.steadying import steadied


def walking(times):
    return np.array([10, 20, 40, 100]) + np.outer(times, [60, 5, 60, 5])


def test_an_even_walk_is_left_as_it_is_to_its_very_ends():
    times = np.cumsum(np.random.default_rng(0).uniform(0.04, 0.5, 30))
    assert steadied(times, walking(times), times) == pytest.approx(walking(times))


def test_shots_and_the_trail_lose_most_of_their_jitter():
    times, buffer = np.arange(40) / 10, TrackBuffer("a", Scene("west", True, (320, 200)), 0, keep_trail=True)
    for frame, (time, box) in enumerate(zip(times, walking(times), strict=True)):
        shaken = box + 4 * (-1) ** frame
        buffer.observe(time, frame, shaken, 1.0, at_side=False, confident=True)
        if frame in (5, 20, 37):
            buffer.add_crop(Crop(Shot(time, frame, tuple(shaken), 1.0), np.ones(2), b""))
    shots = np.array([shot.box for shot in buffer.revise(final=True).shots])
    assert shots == pytest.approx(walking(times)[[5, 20, 37]], abs=0.5)
    assert buffer.trail().boxes[4:-4] == pytest.approx(walking(times)[4:-4], abs=0.5)
