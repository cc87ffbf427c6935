"""Momentum descent with orthogonalised steps (the idea of Muon), for low-rank factors.

Every direction of a factor moves at the same rate, which learns more from each batch than Adam does.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM = 0.9


class OrthogonalDescent(torch.optim.Optimizer):
    """`torch.optim.Muon` works in bfloat16, which many CPUs emulate. The exact way suits thin matrices."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for factor in group["params"]:
                momentum = self.state[factor].setdefault("momentum", torch.zeros_like(factor))
                ahead = factor.grad.lerp(momentum.lerp_(factor.grad, 1 - _MOMENTUM), _MOMENTUM)
                is_wide = ahead.shape[0] < ahead.shape[1]
                factor.sub_(_whitened(ahead) if is_wide else _whitened(ahead.T).T, alpha=group["lr"])


def _whitened(wide: torch.Tensor) -> torch.Tensor:
    """With orthogonal rows and entries of size 1, except in directions that hold next to nothing."""
    powers, directions = torch.linalg.eigh(wide @ wide.T)
    scales = (powers.clamp_min(0) + 1e-4 * powers[-1] + 1e-30).rsqrt() * wide.shape[1] ** 0.5
    return (directions * scales) @ directions.T @ wide
