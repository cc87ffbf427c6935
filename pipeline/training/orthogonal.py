"""Momentum descent with orthogonalised steps (the idea of Muon).

Every direction of a matrix moves at the same rate, which learns more from each batch than Adam does.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9


class OrthogonalDescent(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon` it takes convolutions, and needs no bfloat16, which many CPUs emulate.

    A step's entries have about the size of the rate. In a group marked `relative`, that is a share of the
    size that each matrix had at first.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "relative": False})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Matrices of one shape go together, as a GPU would mostly wait between single ones.
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                by_shape[matrix.shape].append(matrix)
            for matrices in by_shape.values():
                self._step_alike(matrices, group["lr"], group["relative"])

    def _step_alike(self, matrices: list[Tensor], rate: float, relative: bool) -> None:
        gradients = torch.stack([matrix.grad for matrix in matrices if matrix.grad is not None]).flatten(2)
        if not (state := self.state[matrices[0]]):
            sizes = torch.stack(matrices).flatten(2).square().mean((1, 2), keepdim=True).sqrt()
            state.update(momentum=torch.zeros_like(gradients), sizes=sizes if relative else sizes**0)
        ahead = gradients.lerp(state["momentum"].lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM)
        steps = orthogonalised(ahead, self._dtype) * (rate * state["sizes"])
        for matrix, step in zip(matrices, steps, strict=True):
            matrix.sub_(step.view(matrix.shape))


def orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Each with singular values near one another and entries of size 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, dtype).mT
    wide = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = wide.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.float() * wide.shape[2] ** 0.5
