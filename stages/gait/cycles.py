"""The gait period, and the whole cycles in a run of silhouettes."""

from dataclasses import dataclass

import numpy as np

from stages.gait.silhouettes import HEIGHT

_SIGNAL_RATE = 25  # samples a second
_SHORTEST_STEP, _LONGEST_STEP = 0.35, 0.8  # seconds
_WEAKEST_PEAK = 0.3


@dataclass(frozen=True)
class Rhythm:
    """A run's first `frames` silhouettes hold `cycles` whole cycles of `period` seconds, two steps each.

    `regularity` is the autocorrelation at one step. With no period, all frames are kept and the rest is 0.
    """

    frames: int
    cycles: int = 0
    period: float = 0.0
    regularity: float = 0.0


def find_rhythm(silhouettes: np.ndarray, times: np.ndarray) -> Rhythm:
    """Reads the step from the area of the legs, which peaks whenever they are apart."""
    area = silhouettes[:, HEIGHT // 2 :].sum(axis=(1, 2))
    elapsed = times - times[0]
    correlation = _autocorrelation(area, elapsed)
    before, here, after = correlation[:-2], correlation[1:-1], correlation[2:]
    lags = np.arange(1, len(correlation) - 1) / _SIGNAL_RATE
    plausible = (lags >= _SHORTEST_STEP) & (lags <= _LONGEST_STEP)
    peaks = np.flatnonzero(plausible & (here > before) & (here >= after) & (here > _WEAKEST_PEAK))
    if not len(peaks):
        return Rhythm(len(times))
    peak = peaks[here[peaks].argmax()]
    # A parabola through the peak places it between samples.
    shift = (before[peak] - after[peak]) / (2 * (before[peak] - 2 * here[peak] + after[peak]))
    period = 2 * float(lags[peak] + shift / _SIGNAL_RATE)
    interval = elapsed[-1] / (len(times) - 1)
    cycles = int((elapsed[-1] + interval) / period)
    if not cycles:
        return Rhythm(len(times))
    frames = int(np.searchsorted(elapsed, cycles * period - interval / 2))
    return Rhythm(frames, cycles, period, float(here[peak]))


def _autocorrelation(signal: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """Of the evenly resampled, detrended and smoothed signal; 1 at lag 0, or all 0 for a flat signal."""
    grid = np.arange(0, elapsed[-1], 1 / _SIGNAL_RATE)
    if len(grid) < _SHORTEST_STEP * _SIGNAL_RATE:
        return np.zeros(len(grid))
    even = np.interp(grid, elapsed, signal)
    smooth = np.convolve(even - np.polyval(np.polyfit(grid, even, 1), grid), np.ones(3) / 3, "same")
    products = np.correlate(smooth, smooth, "full")[len(smooth) - 1 :]
    return products / max(products[0], 1e-3)
