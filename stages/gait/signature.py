"""A walk as a short vector that can be compared across views, from a network trained on invented walkers."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from stages.gait.silhouettes import HEIGHT, WIDTH, mirror
from stages.vectors import unit

WEIGHTS = Path(__file__).with_name("signature.safetensors")
# The stride of each 3 × 3 convolution.
STRIDES = 1, 2, 1, 2, 1, 2
LENGTH = 64
_STEP_SECONDS = 0.11
# Each pixel's part in how far the legs are apart.
LEG_SPREAD = ((np.arange(HEIGHT)[:, None] > 0.7 * HEIGHT) * np.linspace(-1, 1, WIDTH) ** 2).astype(np.float32)


def energy_images(silhouettes: Any, leg_spread: Any = LEG_SPREAD) -> list[Any]:
    """The GEI, the AEI and the GEI of the widest strides, of ... × T × 64 × 44 arrays or tensors."""
    wide = ((silhouettes * leg_spread).sum((-2, -1)) + 1e-3)[..., None, None] ** 4
    changes = abs(silhouettes[..., 1:, :, :] - silhouettes[..., :-1, :, :])
    return [silhouettes.mean(-3), 2 * changes.mean(-3), (wide * silhouettes).sum(-3) / wide.sum(-3)]


def signature(silhouettes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The unit vector of a run of normalised silhouettes."""
    wanted = np.linspace(times[0], times[-1], 2 + int((times[-1] - times[0]) / _STEP_SECONDS))
    chosen = np.unique(np.interp(wanted, times, np.arange(len(times))).round().astype(int))
    images = np.stack(energy_images(silhouettes[chosen]))
    return unit(unit(forward(np.stack([images, mirror(images)]), _weights())).sum(axis=0))


def forward(images: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    """N × 3 × 64 × 44 images to N vectors. It runs so seldom that NumPy is fast enough."""
    maps = images.transpose(0, 2, 3, 1)
    for layer, stride in enumerate(STRIDES):
        padded = np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
        patches = sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride].transpose(
            0, 1, 2, 4, 5, 3
        )
        maps = np.maximum(np.tensordot(patches, weights[f"{layer}.weight"], 3) + weights[f"{layer}.bias"], 0)
    rows = maps.mean(axis=2).reshape(len(maps), -1)
    hidden = np.maximum(rows @ weights["hidden.weight"] + weights["hidden.bias"], 0)
    return hidden @ weights["last.weight"] + weights["last.bias"]


@cache
def _weights() -> dict[str, np.ndarray]:
    return {name: value.astype(np.float32) for name, value in load_file(WEIGHTS).items()}
