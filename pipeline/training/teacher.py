"""A vision transformer that learns who is who. It is too slow for use, but carries over far better to
other sites than a ResNet does, and a ResNet that imitates it keeps much of that."""

import json
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn
from torch.nn import functional

from stages.appearance.crops import IMAGENET_DEVIATION, IMAGENET_MEAN
from stages.hub import hub_folder

_PATCHES = 14, 7
_STRIPES = 4
_WHOLE_WEIGHT = 1.5
# Earlier layers hold what is general, so each learns more slowly than the next.
_LAYER_DECAY = 0.88


class Teacher(nn.Module):
    """A vision transformer to distil from. `backbone` is one of timm's on the Hugging Face hub."""

    trunk: Any
    gain: Tensor
    shift: Tensor

    def __init__(self, backbone: str, models: Path | None) -> None:
        super().__init__()
        folder = hub_folder(backbone, models)
        config = json.loads((folder / "config.json").read_bytes())
        options = config.get("model_args", {}) | {"num_classes": 0, "drop_path_rate": 0.1}
        self.trunk = timm.create_model(config["architecture"], **options)
        weights = checkpoint_filter_fn(load_file(min(folder.glob("*.safetensors"))), self.trunk)
        self.trunk.load_state_dict({name: weights[name] for name in self.trunk.state_dict()})
        self._size = [count * self.trunk.patch_embed.patch_size[0] for count in _PATCHES]
        self.trunk.set_input_size(self._size)
        # Frames come standardised as for ImageNet.
        mean, deviation = (255 * torch.tensor(config["pretrained_cfg"][each]) for each in ("mean", "std"))
        self.register_buffer("gain", (torch.tensor(IMAGENET_DEVIATION) / deviation).view(3, 1, 1))
        self.register_buffer("shift", ((torch.tensor(IMAGENET_MEAN) - mean) / deviation).view(3, 1, 1))
        self.trunk.requires_grad_(False)
        for layer in self._trained_layers():
            layer.requires_grad_(True)
        self.vector_length = (1 + _STRIPES) * self.trunk.embed_dim
        self.standardise = nn.BatchNorm1d(self.vector_length, affine=False)

    def _trained_layers(self) -> list[nn.Module]:
        """From the last to the first."""
        ending = nn.ModuleList([self.trunk.norm, self.trunk.attn_pool or nn.Identity()])
        return [ending, *reversed(self.trunk.blocks)]

    def rate_groups(self) -> list[dict]:
        return [
            {"params": list(layer.parameters()), "gain": _LAYER_DECAY ** max(0, depth - 1)}
            for depth, layer in enumerate(self._trained_layers())
        ]

    def clips(self, clips: Tensor) -> Tensor:
        """N × T × 3 × H × W clips to N unit vectors: the whole picture's, and four overlapping stripes'."""
        frames = functional.interpolate(
            clips.flatten(0, 1) * self.gain + self.shift, self._size, mode="bilinear"
        )
        tokens = self.trunk.forward_features(frames)
        patches = tokens[:, self.trunk.num_prefix_tokens :].unflatten(1, _PATCHES)
        rows = patches[:, :, 1:-1].mean(2, dtype=torch.float32)
        parts = torch.cat([self.trunk.pool(tokens)[:, None].float(), rows.unfold(1, 5, 3).mean(3)], 1)
        parts = self.standardise(parts.flatten(1)).view_as(parts)
        vectors = torch.cat([_WHOLE_WEIGHT * parts[:, 0], parts[:, 1:].flatten(1)], 1)
        return functional.normalize(vectors.unflatten(0, clips.shape[:2]).mean(1))
