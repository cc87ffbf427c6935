"""Style mixing (the idea of MixStyle): a channel's mean and spread say more of the camera than the person."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor, nn

# Most draws are near 0 or 1: a frame keeps its own style or takes another's whole.
_CONCENTRATION = 0.1


def mixed_styles(layer: nn.Module, rng: np.random.Generator) -> AbstractContextManager:
    """Meanwhile, each of the layer's output maps takes on statistics between its own and another's."""

    def mix(_layer: nn.Module, _inputs: object, maps: Tensor) -> Tensor:
        mean = maps.detach().mean((2, 3), keepdim=True)
        spread = ((maps.detach() - mean).square().mean((2, 3), keepdim=True) + 1e-3).sqrt().to(maps)
        share = torch.from_numpy(rng.beta(_CONCENTRATION, _CONCENTRATION, (len(maps), 1, 1, 1))).to(maps)
        other = rng.permutation(len(maps))
        gain = spread.lerp(spread[other], share) / spread
        return torch.addcmul(mean.lerp(mean[other], share) - mean * gain, maps, gain)

    return layer.register_forward_hook(mix)
