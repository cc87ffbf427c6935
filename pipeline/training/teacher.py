"""A vision transformer that learns who is who. It is too slow for use, but carries over far better to
other sites than a ResNet does, and a ResNet that imitates it keeps much of that."""

from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from stages.hub import hub_folder

_PATCHES = 14, 7
_STRIPES = 4
_CLASS_TOKEN_WEIGHT = 1.5
# Earlier layers hold what is general, so each learns more slowly than the next.
_LAYER_DECAY = 0.88


class Teacher(nn.Module):
    """A vision transformer to distil from. `backbone` is a DINOv2 model on the Hugging Face hub."""

    def __init__(self, backbone: str, models: Path | None) -> None:
        super().__init__()
        self.trunk = transformers.Dinov2Model.from_pretrained(
            hub_folder(backbone, models), drop_path_rate=0.1
        )
        self.trunk.embeddings.requires_grad_(False)
        self.vector_length = (1 + _STRIPES) * self.trunk.config.hidden_size
        self.standardise = nn.BatchNorm1d(self.vector_length, affine=False)

    def rate_groups(self) -> list[dict]:
        layers = self.trunk.layernorm, *reversed(self.trunk.encoder.layer)
        return [
            {"params": list(layer.parameters()), "gain": _LAYER_DECAY ** max(0, depth - 1)}
            for depth, layer in enumerate(layers)
        ]

    def clips(self, clips: Tensor) -> Tensor:
        """N × T × 3 × H × W clips to N unit vectors: the class token, and four overlapping stripes."""
        size = [count * self.trunk.config.patch_size for count in _PATCHES]
        frames = functional.interpolate(clips.flatten(0, 1), size, mode="bilinear")
        tokens = self.trunk(frames).last_hidden_state.float()
        rows = tokens[:, 1:].unflatten(1, _PATCHES)[:, :, 1:-1].mean(2)
        parts = torch.cat([tokens[:, :1], rows.unfold(1, 5, 3).mean(3)], 1)
        parts = self.standardise(parts.flatten(1)).view_as(parts)
        vectors = torch.cat([_CLASS_TOKEN_WEIGHT * parts[:, 0], parts[:, 1:].flatten(1)], 1)
        return functional.normalize(vectors.unflatten(0, clips.shape[:2]).mean(1))
