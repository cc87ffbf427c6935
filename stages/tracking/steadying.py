"""A track's boxes without the detector's jitter and the swing of arms and legs."""

import numpy as np

# A box is averaged with those up to this long before and after it: about one step each way.
REACH_SECONDS = 0.4
_OFFSETS = np.linspace(-1, 1, 9)
_WEIGHTS = np.exp(-2 * _OFFSETS**2) / np.exp(-2 * _OFFSETS**2).sum()


def steadied(times: np.ndarray, boxes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The box at each time of `at`. Near the track's ends the reach shrinks, so that no box lags."""
    reach = np.minimum(at - times[0], times[-1] - at).clip(0, REACH_SECONDS)
    around = at[:, None] + reach[:, None] * _OFFSETS
    return np.column_stack([np.interp(around, times, side) @ _WEIGHTS for side in boxes.T])
