"""Crops of any size to the hand-crafted descriptors, with the blocks that each is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from stages.appearance.handcrafted.gog import gog
from stages.appearance.handcrafted.lomo import DEFAULT_MEAN_WEIGHT, wlomo
from stages.errors import InputError
from stages.metric.joint_space import Block

HEIGHT, WIDTH = 128, 48
WLOMO_BLOCKS = (Block(20_480), Block(3_240), Block(3_240))
GOG_BLOCKS = (*[Block(7_567, centred=True)] * 3, Block(4_921, centred=True))


def standard_size(crop: np.ndarray) -> np.ndarray:
    """Resizes with Pillow, whose bicubic filter is antialiased as the papers' is."""
    if crop.dtype != np.uint8 or crop.shape[2:] != (3,) or not crop.size:
        raise InputError(f"A crop must be a height × width × 3 uint8 array, not {crop.shape} {crop.dtype}.")
    return np.array(Image.fromarray(crop).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))


@dataclass(frozen=True)
class Descriptor:
    """wLOMO (26,960 values), GOG (27,622), or both in that order. `mean_weight` is wLOMO's a."""

    use_wlomo: bool = True
    use_gog: bool = True
    mean_weight: float = DEFAULT_MEAN_WEIGHT
    use_retinex: bool = True

    @property
    def blocks(self) -> tuple[Block, ...]:
        return WLOMO_BLOCKS * self.use_wlomo + GOG_BLOCKS * self.use_gog

    def __call__(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """RGB uint8 crops to float32 rows, ready for `JointSpace.fit` with `blocks`."""
        rows = np.empty((len(crops), sum(block.size for block in self.blocks)), np.float32)
        for row, crop in zip(rows, crops, strict=True):
            image = standard_size(crop)
            parts = [wlomo(image, self.mean_weight, self.use_retinex)] if self.use_wlomo else []
            np.concatenate([*parts, gog(image)] if self.use_gog else parts, out=row)
        return rows
