"""The gait period, and the whole cycles in a run of silhouettes."""

from dataclasses import dataclass

import numpy as np

from stages.gait.silhouettes import HEIGHT

_RATE = 25  # samples a second
_SHORTEST_CYCLE, _LONGEST_CYCLE = 0.8, 1.6  # seconds
_LEAST_OVERLAP = 0.25  # seconds that must be seen twice
_LONGEST_SEARCH = 20  # seconds; memory grows with its square
_WEAKEST_PEAK = 0.25


@dataclass(frozen=True)
class Rhythm:
    """A run's first `frames` silhouettes hold `cycles` whole cycles of `period` seconds, two steps each.

    With no period, all frames are kept and the rest is 0.
    """

    frames: int
    cycles: int = 0
    period: float = 0.0

    def phase_weights(self, times: np.ndarray) -> np.ndarray:
        """One over the number of times that the run passes each frame's phase of the cycle."""
        if not self.cycles:
            return np.ones(len(times))
        return 1 / ((times - times[0]) // self.period + (times[-1] - times) // self.period + 1)


def find_rhythm(silhouettes: np.ndarray, times: np.ndarray) -> Rhythm:
    """Finds the lag at which the legs' pixels repeat.

    The usual signal, the legs' area, shows each step from the side, but not from an oblique view.
    """
    elapsed = times - times[0]
    correlation = leg_autocorrelation(silhouettes, elapsed)
    before, here, after = correlation[:-2], correlation[1:-1], correlation[2:]
    lags = np.arange(1, len(correlation) - 1) / _RATE
    is_peak = (here > before) & (here >= after) & (here > _WEAKEST_PEAK)
    peaks = np.flatnonzero(is_peak & (lags >= _SHORTEST_CYCLE))
    if not len(peaks):
        return Rhythm(len(times))
    peak = peaks[0]  # From the side, three steps repeat as well as two.
    # A parabola through the peak places it between samples.
    shift = (before[peak] - after[peak]) / (2 * (before[peak] - 2 * here[peak] + after[peak]))
    period = float(lags[peak] + shift / _RATE)
    interval = elapsed[-1] / (len(times) - 1)
    cycles = int((elapsed[-1] + interval) / period)
    frames = int(np.searchsorted(elapsed, cycles * period - interval / 2))
    return Rhythm(max(2, frames), cycles, period)


def leg_autocorrelation(silhouettes: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """Correlates the silhouettes' lower halves, less their mean, with themselves at 25 lags a second.

    It is 1 at lag 0 unless they are still.
    """
    legs = silhouettes[:, HEIGHT // 2 :].reshape(len(silhouettes), -1)
    legs = legs - legs.mean(axis=0)
    frames = np.arange(len(elapsed))
    seconds = min(elapsed[-1], _LONGEST_SEARCH)
    positions = np.interp(np.arange(0, seconds, 1 / _RATE), elapsed, frames)
    # Resampling is linear, so it can be done on the frames' products instead of on every pixel.
    resample = np.maximum(0, 1 - np.abs(positions[:, None] - frames))
    products = resample @ (legs @ legs.T) @ resample.T
    longest = min(seconds - _LEAST_OVERLAP, _LONGEST_CYCLE)
    lags = np.arange(max(1, int(longest * _RATE) + 1))
    means = np.array([products.trace(lag) for lag in lags]) / (len(products) - lags)
    return means / max(means[0], 1e-3)
