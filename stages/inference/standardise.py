"""The first step of a network that was trained on standardised pixels."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


class Standardised(nn.Module):
    """Gives `network` (pixel − mean) / deviation, and returns what `select` picks from its result."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float],
        deviation: Sequence[float],
        select: Callable[..., tuple[Tensor, ...]],
    ) -> None:
        super().__init__()
        self.network, self.select = network, select
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation, dtype=torch.float32).view(1, 3, 1, 1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.select(self.network((pixels - self.mean) / self.deviation))
