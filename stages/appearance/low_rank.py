"""Training a convolution as a low-rank change, which is what keeps a checkpoint small."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize


class LowRankChange(nn.Module):
    """weight + scale × up @ down. The scale lets one learning rate suit weights of any size."""

    scale: Tensor

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.zeros(weight.shape[0], rank))
        self.down = nn.Parameter(torch.randn(rank, weight[0].numel()))
        self.register_buffer("scale", weight.detach().std() / rank**0.5, persistent=False)

    def forward(self, weight: Tensor) -> Tensor:
        # Channels come last in `down`, as in the memory layout that convolutions are fastest with.
        rows = weight.permute(0, 2, 3, 1)
        return (
            torch.addmm(rows.flatten(1), self.scale * self.up, self.down).view(rows.shape).permute(0, 3, 1, 2)
        )


def add_low_rank_changes(network: nn.Module, rank: int) -> None:
    """Freezes every 2-D convolution and gives it a change to train instead."""
    for layer in list(network.modules()):
        if isinstance(layer, nn.Conv2d):
            layer.weight.requires_grad_(False)
            parametrize.register_parametrization(layer, "weight", LowRankChange(layer.weight, rank))


def merge_low_rank_changes(network: nn.Module) -> None:
    """Leaves ordinary convolutions that compute the same."""
    for layer in list(network.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
