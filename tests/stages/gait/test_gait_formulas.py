"""The array code against the plain formulas."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import pywt
from scipy import ndimage

from stages.errors import InputError
from stages.gait import GAIT_METHODS, PAPER_METHOD, describe_gait, normalise_silhouette
from stages.gait.cycles import Rhythm, find_rhythm, leg_autocorrelation
from stages.gait.energy import active_energy, denoise, frame_differences
from stages.gait.features import direction_histograms
from stages.gait.method import Cells
from tests.stages.gait.drawn_walker import draw_frames, draw_walk


def plain_normalise(mask):
    rows = np.flatnonzero(mask.any(axis=1))
    cut = mask[rows[0] : rows[-1] + 1]
    scaled = cv2.resize(cut, (int(64 * cut.shape[1] / len(cut)), 64), interpolation=cv2.INTER_CUBIC)
    centre = next(c for c in range(scaled.shape[1]) if scaled[:, : c + 1].sum() > scaled.sum() / 2)
    result = np.zeros((64, 44))
    for column, source in enumerate(range(centre - 22, centre + 22)):
        if 0 <= source < scaled.shape[1]:
            result[:, column] = scaled[:, source] / 255
    return result


def plain_denoise(image, from_body=False):
    coarse, fine = pywt.dwt2(image, "db4", "periodization")
    approximation, middle = pywt.dwt2(coarse, "db4", "periodization")
    blocks = itertools.product(range(32), range(22))
    noise = [
        abs(fine[2][y, x])
        for y, x in blocks
        if not from_body or image[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].any()
    ]
    sigma = np.median(noise) / 0.6745

    def shrink(bands):
        return [
            pywt.threshold(b, math.sqrt(math.log(b.size / 2)) * sigma**2 / b.std(), "soft") for b in bands
        ]

    coarse = pywt.idwt2((approximation, shrink(middle)), "db4", "periodization")
    return pywt.idwt2((coarse, shrink(fine)), "db4", "periodization")


@pytest.mark.parametrize("height", [40, 64, 150])
@pytest.mark.parametrize("tight", [False, True])
def test_normalising_follows_the_formula(height, tight):
    mask = draw_frames(1, np.array([0.0]), height=height, phase=0.1)[0]
    mask = mask[:, mask.any(axis=0)] if tight else mask
    for given in (mask, mask > 0):
        silhouette = normalise_silhouette(given)
        assert silhouette.dtype == np.float32
        np.testing.assert_allclose(silhouette, plain_normalise(mask), atol=1e-6)


def test_a_mask_needs_forty_pixels_and_two_dimensions():
    assert normalise_silhouette(np.ones((39, 1), bool)) is None
    assert normalise_silhouette(np.zeros((0, 0), bool)) is None
    assert normalise_silhouette(np.ones((400, 1), bool)).shape == (64, 44)
    with pytest.raises(InputError, match="two dimensions"):
        normalise_silhouette(np.ones((64, 44, 3)))


@pytest.mark.parametrize("name", [name for name in GAIT_METHODS if name != "ismaei-plus"])
def test_paper_methods_follow_the_formula(name):
    silhouettes, times, boxes = draw_walk().normalised()
    frames = silhouettes.astype(float)
    if name.startswith("ismaei"):
        frames = frames[: find_rhythm(silhouettes, times).frames]
        assert len(frames) in (54, 55, 56)
    differences = [abs(now - before) for before, now in itertools.pairwise(frames)]
    first = [] if name == "ismaei-no-first-frame" else [frames[0]]
    image = np.mean(frames if name == "gei" else first + differences, axis=0)
    if name.startswith("ismaei"):
        image = plain_denoise(image, name == "ismaei-body-noise")
        if name != "ismaei-no-sobel":
            image = np.hypot(*(ndimage.sobel(image, axis, mode="nearest") for axis in (0, 1)))
        if name != "ismaei-no-mask":
            image = np.delete(image, range(8, 40), axis=0)
    expected = (image - image.mean()).ravel()
    gait = describe_gait(silhouettes, times, boxes, GAIT_METHODS[name])
    np.testing.assert_allclose(gait.vector, expected / np.linalg.norm(expected), atol=1e-5)


@pytest.mark.parametrize("from_body", [False, True])
def test_denoising_follows_the_formula_and_removes_noise(from_body):
    clean = np.zeros((64, 44), np.float32)
    clean[:, 8:36] = np.outer(np.hanning(64), np.hanning(28))
    noisy = (clean + (clean > 0) * np.random.default_rng(0).normal(0, 0.1, clean.shape)).astype(np.float32)
    result = denoise(noisy, from_body)
    np.testing.assert_allclose(result, plain_denoise(noisy, from_body), atol=1e-5)
    assert np.std(result - clean) < 0.8 * np.std(noisy - clean)
    assert not denoise(np.zeros_like(clean), from_body).any()


def test_a_fixed_lag_gives_one_difference_at_any_frame_rate():
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.2, 20))
    fading = np.ones((20, 64, 44), np.float32) * times[:, None, None] / 4
    np.testing.assert_allclose(frame_differences(fading, times, 0.12), 0.03, atol=1e-6)
    np.testing.assert_allclose(active_energy(fading, times, times, 0.12, first_frame=False), 0.03, atol=1e-6)


def test_direction_histograms_follow_the_formula():
    random = np.random.default_rng(0)
    magnitudes, angles = random.random((64, 44)), random.uniform(-np.pi, np.pi, (64, 44))
    angles[0, :3] = -np.pi, 0, np.pi
    expected = np.zeros((9, 16, 4))
    for (y, x), magnitude in np.ndenumerate(magnitudes):
        lower, share = divmod(math.degrees(angles[y, x]) % 180 / 20, 1)
        expected[int(lower) % 9, y // 4, x // 11] += (1 - share) * magnitude / 44
        expected[int(lower + 1) % 9, y // 4, x // 11] += share * magnitude / 44
    np.testing.assert_allclose(direction_histograms(magnitudes, angles, Cells(16, 4, 9)), expected, atol=1e-6)


def test_leg_autocorrelation_equals_that_of_resampled_pixels():
    silhouettes, times, _ = draw_walk(rate=9).normalised()
    legs = silhouettes[:, 32:].reshape(len(times), -1)
    even = np.array(
        [np.interp(np.arange(0, times[-1], 0.04), times, pixel - pixel.mean()) for pixel in legs.T]
    )
    expected = np.array([np.mean(even[:, lag:] * even[:, : even.shape[1] - lag]) for lag in range(41)])
    np.testing.assert_allclose(leg_autocorrelation(silhouettes, times), expected / expected[0], atol=1e-4)


def test_phase_weights_count_every_phase_alike():
    weights = Rhythm(16, 2, 1.0).phase_weights(5 + np.arange(21) / 8)
    np.testing.assert_allclose(np.bincount(np.arange(21) % 8, weights), 1)


def test_a_method_rejects_settings_that_cannot_work():
    with pytest.raises(InputError, match="needs edges"):
        replace(PAPER_METHOD, edges=False, cells=Cells(4, 4, 4))
    with pytest.raises(InputError, match="lag"):
        replace(PAPER_METHOD, lag=0)
