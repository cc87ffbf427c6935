"""Energy images: a run of N × 64 × 44 silhouettes as one picture."""

import numpy as np
import pywt

_WAVELET, _LEVELS, _BORDER = "db4", 2, "periodization"


def gait_energy(silhouettes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The GEI: the weighted mean silhouette."""
    return np.tensordot((weights / weights.sum()).astype(np.float32), silhouettes, 1)


def frame_differences(silhouettes: np.ndarray, times: np.ndarray, lag: float | None) -> np.ndarray:
    """How each silhouette differs from the one `lag` seconds before it, or from the previous one for None.

    Differences grow with the time between frames, so only a fixed lag makes frame rates comparable.
    The earlier silhouette is interpolated. The later is always a real one, which keeps edges sharp.
    """
    if lag is None:
        return np.abs(np.diff(silhouettes, axis=0))
    first = min(int(np.searchsorted(times, times[0] + lag)), len(times) - 1)
    positions = np.interp(times[first:] - lag, times, np.arange(len(times)))
    before = np.minimum(positions.astype(int), len(times) - 2)
    share = (positions - before).astype(np.float32)[:, None, None]
    earlier = (1 - share) * silhouettes[before] + share * silhouettes[before + 1]
    return np.abs(silhouettes[first:] - earlier)


def active_energy(
    silhouettes: np.ndarray, times: np.ndarray, weights: np.ndarray, lag: float | None, first_frame: bool
) -> np.ndarray:
    """The AEI: the weighted mean difference. `first_frame` counts the whole first silhouette as one."""
    differences = frame_differences(silhouettes, times, lag)
    if first_frame:
        differences = np.concatenate([silhouettes[:1], differences])
    return gait_energy(differences, weights[-len(differences) :])


def denoise(image: np.ndarray, noise_from_body: bool = False) -> np.ndarray:
    """Soft wavelet thresholding by the NormalShrink rule.

    Most of an energy image is exactly zero, so the noise level comes out near zero too, unless
    `noise_from_body` measures it only where the image is not.
    """
    approximation, *levels = pywt.wavedec2(image, _WAVELET, _BORDER, _LEVELS)
    finest = levels[-1][2]
    if noise_from_body and image.any():
        finest = finest[image.reshape(len(finest), 2, -1, 2).any(axis=(1, 3))]
    variance = (np.median(np.abs(finest)) / 0.6745) ** 2
    shrunk = [tuple(_shrink(band, variance) for band in bands) for bands in levels]
    return pywt.waverec2([approximation, *shrunk], _WAVELET, _BORDER).astype(np.float32)


def _shrink(band: np.ndarray, noise_variance: float) -> np.ndarray:
    spread = band.std()
    if not spread:
        return band
    threshold = np.sqrt(np.log(band.size / _LEVELS)) * noise_variance / spread
    return np.sign(band) * np.maximum(np.abs(band) - threshold, 0)
