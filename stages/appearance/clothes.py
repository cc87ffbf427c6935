"""The colours of a person's clothes, and whether they carry a bag, read off the default model's vector.

Each is a linear discriminant, fitted by `benchmarks.clothes` to Market-1501's labels (Lin et al., 2019).
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from stages.appearance.crops import IMAGENET_MEAN

UPPER = "black", "white", "grey", "red", "yellow", "green", "blue", "purple"
LOWER = "black", "white", "grey", "brown", "pink", "yellow", "green", "blue", "purple"
CHOICES = {"upper": UPPER, "lower": LOWER, "bag": (False, True)}
WEIGHTS = Path(__file__).with_name("clothes.safetensors")
# In levels of 255. JPEG alone moves a channel by less.
_JPEG_ERROR = 4


class Clothes(NamedTuple):
    """None is unknown or, in a filter, any."""

    upper: str | None = None
    lower: str | None = None
    bag: bool | None = None

    def fits(self, wanted: "Clothes") -> bool:
        return all(asked in (None, own) for own, asked in zip(self, wanted, strict=True))


@cache
def _discriminants() -> tuple[str, list[np.ndarray]]:
    with safe_open(WEIGHTS, "numpy") as file:
        return file.metadata()["model"], [file.get_tensor(name) for name in CHOICES]


def knows_clothes(model: str) -> bool:
    return model == _discriminants()[0]


def clothes_of(appearance: np.ndarray, picture: np.ndarray) -> Clothes:
    """From a track's vector. Its picture says whether colours and legs can be seen at all."""
    scores = (each @ np.append(appearance, 1) for each in _discriminants()[1])
    upper, lower, bag = (int(each.argmax()) for each in scores)
    some = picture[::4, ::4].astype(np.int16)
    coloured = np.ptp(some, axis=2)[np.abs(some - IMAGENET_MEAN).max(axis=2) > _JPEG_ERROR]
    if not (coloured > _JPEG_ERROR).sum() > 0.05 * coloured.size:
        return Clothes(bag=bool(bag))
    padded = np.abs(some[-len(some) // 4 :] - IMAGENET_MEAN).mean() < _JPEG_ERROR / 2
    return Clothes(UPPER[upper], None if padded else LOWER[lower], bool(bag))
