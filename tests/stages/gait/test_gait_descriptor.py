"""What `describe_gait` promises, on drawn walkers."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from stages.errors import InputError
from stages.gait import (
    DEFAULT_METHOD,
    GAIT_METHODS,
    PAPER_METHOD,
    Walk,
    comparable_views,
    describe_gait,
    gait_method,
)
from stages.gait.cycles import find_rhythm
from stages.gait.silhouettes import mirror
from stages.gait.simulation import as_seen_live, with_bag, with_coat
from stages.gait.view import estimate_heading
from tests.stages.gait.drawn_walker import draw_frames, draw_walk

PEOPLE = range(8)


def vectors(walks, method=DEFAULT_METHOD):
    return np.stack([walk.describe(method).vector for walk in walks])


def test_a_clean_walk():
    gait = draw_walk().describe()
    assert (gait.vector.dtype, gait.vector.shape) == (np.float32, (1440,))
    assert np.linalg.norm(gait.vector) == pytest.approx(1)
    assert (gait.energy.dtype, gait.energy.shape, gait.energy.max()) == (np.uint8, (64, 44), 255)
    assert (gait.cycles, gait.quality) == (2, 1)
    assert abs(gait.view) < 5


@pytest.mark.parametrize("period", [0.9, 1.05, 1.2, 1.45])
@pytest.mark.parametrize("rate", [7, 12, 25])
def test_the_period_is_found_at_uneven_times(period, rate):
    times = 1.8e9 + np.cumsum(np.random.default_rng(0).uniform(0.7, 1.3, 3 * rate)) / rate
    silhouettes, times, _ = Walk.from_frames(draw_frames(0, times, period=period), times).normalised()
    assert find_rhythm(silhouettes, times).period == pytest.approx(period, abs=0.04)


def test_no_period_in_a_short_run_or_in_noise():
    assert draw_walk(seconds=0.9).describe().cycles == 0
    noise = np.random.default_rng(0).random((30, 64, 44))
    assert find_rhythm(noise, np.arange(30) / 10).cycles == 0


def test_people_match_across_direction_frame_rate_size_and_phase():
    gallery = vectors(draw_walk(person) for person in PEOPLE)
    motion = {"rate": 8, "seconds": 2.5, "velocity": (0.7, 0), "height": 100, "phase": 0.3}
    cosines = vectors(draw_walk(person, **motion) for person in PEOPLE) @ gallery.T
    assert cosines.argmax(axis=1).tolist() == list(PEOPLE)


def test_mirroring_keeps_the_median_column():
    silhouettes, _, _ = draw_walk(seconds=0.2).normalised()
    np.testing.assert_array_equal(mirror(silhouettes)[..., 22], silhouettes[..., 22])
    np.testing.assert_array_equal(mirror(silhouettes)[..., 17], silhouettes[..., 27])


@pytest.mark.parametrize(
    ("velocity", "view", "mirrored"),
    [
        ((-0.7, 0), 0, False),
        ((0.7, 0), 0, True),
        ((0.45, 0.15), 45, True),
        ((-0.45, -0.15), -45, False),
        ((0.03, 0.2), 87, False),
        ((0, -0.2), -90, False),
    ],
)
def test_the_view_survives_a_broken_box(velocity, view, mirrored):
    walk = draw_walk(rate=10, velocity=velocity)
    walk.boxes[-1] = 0, 0, 500, 500
    heading = estimate_heading(walk.times, walk.boxes)
    assert heading.view == pytest.approx(view, abs=6)
    assert heading.needs_mirroring == mirrored


def test_a_raised_camera_sees_an_approach_as_descent():
    times = np.arange(20) / 10
    boxes = np.array([0, 0, 30, 80]) + np.outer(times, [0, 20, 0, 20])
    assert estimate_heading(times, boxes).view == 90


def test_comparable_views_broadcast():
    assert comparable_views(np.array([[0], [80]]), [10, -85, 90]).tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("flaw", [{"seconds": 1}, {"rate": 4}, {"height": 35}, {"velocity": (0, 0)}])
def test_each_flaw_lowers_quality(flaw):
    assert draw_walk(**flaw).describe().quality < 0.5


def test_no_gait_without_enough_moving_silhouettes():
    silhouettes, times, boxes = draw_walk(seconds=1).normalised()
    assert describe_gait(silhouettes[:4], times[:4], boxes[:4]) is None
    assert describe_gait(silhouettes[[0] * len(times)], times, boxes) is None
    assert Walk.from_frames(np.zeros((9, 20, 20)), range(9)).describe() is None
    silhouettes[:, :24] = silhouettes[:, 25:] = 0
    assert describe_gait(silhouettes, times, boxes, replace(PAPER_METHOD, noise=None)) is None


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_times_in_the_wrong_unit_give_no_quality(scale):
    silhouettes, times, boxes = draw_walk().normalised()
    assert describe_gait(silhouettes, times * scale, boxes).quality == 0


def test_bad_input_is_named():
    silhouettes, times, boxes = draw_walk(seconds=1).normalised()
    with pytest.raises(InputError, match="shapes"):
        describe_gait(silhouettes, times[1:], boxes)
    with pytest.raises(InputError, match="rising"):
        describe_gait(silhouettes, times[::-1], boxes)
    with pytest.raises(InputError, match="boxes"):
        describe_gait(silhouettes, times, boxes * 0)
    with pytest.raises(InputError, match="Choose from: ismaei-plus"):
        gait_method("gaitset")


def test_fingerprints_follow_the_settings():
    methods = [*GAIT_METHODS.values(), replace(DEFAULT_METHOD, lag=0.2)]
    assert len({method.fingerprint for method in methods}) == len(methods)
    # Galleries record this: a change makes every stored gait vector unusable.
    assert DEFAULT_METHOD.fingerprint == "ismaei-plus-38589753"


def test_specks_are_dropped_but_a_loose_head_is_kept():
    frame = np.zeros((100, 100), np.uint8)
    frame[30:90, 40:60] = frame[15:25, 45:55] = frame[2:4, 90:92] = 255
    walk = Walk.from_frames([frame * 0, frame], [0.0, 0.5])
    assert (walk.boxes.tolist(), walk.times.tolist()) == ([[40, 15, 60, 90]], [0.5])


@pytest.mark.parametrize("outfit", [with_coat, with_bag])
def test_an_outfit_adds_to_the_body_and_spares_head_and_feet(outfit):
    walk = draw_walk(2, seconds=1)
    for before, after in zip(walk.masks, outfit(walk, np.random.default_rng(1)).masks, strict=True):
        added = after.sum(axis=1, dtype=int) - before.sum(axis=1, dtype=int)
        assert added.min() == 0 < added.sum()
        assert not added[:9].any() and not added[-12:].any()


def test_a_coat_misleads_the_default_less_than_gei():
    random = np.random.default_rng(0)
    walks = [draw_walk(person, rate=12) for person in range(16)]
    coated = [with_coat(walk, random) for walk in walks]
    default, gei = (
        np.sum((vectors(coated, method) @ vectors(walks, method).T).argmax(axis=1) == np.arange(16))
        for method in (DEFAULT_METHOD, gait_method("gei"))
    )
    assert default > gei


def test_the_live_view_is_short_slow_and_small():
    live = as_seen_live(draw_walk(seconds=4, height=150), np.random.default_rng(0))
    assert 1.7 < np.ptp(live.times) < 3.1
    assert 7.5 < 1 / np.diff(live.times).mean() < 10.5
    assert np.median([len(mask) for mask in live.masks]) == 75


def test_importing_gait_loads_no_heavy_library():
    script = (
        "import sys, stages.gait; sys.exit(bool({'torch', 'sklearn', 'scipy.signal'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
