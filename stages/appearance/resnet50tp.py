"""ResNet50 with temporal average pooling."""

from itertools import pairwise
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from stages.appearance.architecture import STAGE_CHANNELS, Architecture
from stages.hub import hub_folder

IMAGENET_WEIGHTS = "timm/resnet50.a1_in1k"


class StripeHead(nn.Module):
    """Standardises each stripe's features and projects them: N × stripes × channels to N vectors."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, stripes: int, channels: int, length: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(stripes * channels))
        self.register_buffer("deviation", torch.ones(stripes * channels))
        self.project = nn.Conv1d(stripes * channels, stripes * length, 1, groups=stripes)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.project(((pooled.flatten(1) - self.mean) / self.deviation)[..., None])[..., 0]


class AttentionHead(nn.Module):
    """Pools the stages' maps where each part of the body seems to be, and projects all parts together."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        stride = 2 ** (shape.last_stage + 1)
        rows, columns = shape.height // stride, shape.width // stride
        self.relevance = nn.Linear(STAGE_CHANNELS[shape.last_stage], shape.stripes, bias=False)
        nn.init.zeros_(self.relevance.weight)
        # Each part starts as the middle of its stripe.
        down = (torch.arange(rows) + 0.5) * shape.stripes / rows - 0.5 - torch.arange(shape.stripes)[:, None]
        across = torch.linspace(-1, 1, columns)
        self.prior = nn.Parameter((-2 * down[..., None].square() - across.square()).flatten())
        # The large epsilon keeps a channel that was silent in training from drowning the rest elsewhere.
        self.standardise = nn.BatchNorm1d(shape.stripes * shape.channels, eps=0.01, affine=False)
        self.project = nn.Linear(shape.stripes * shape.channels, shape.vector_length)

    def forward(self, maps: list[Tensor]) -> Tensor:
        shrunk = [functional.avg_pool2d(each, 2 ** (len(maps) - 1 - n)) for n, each in enumerate(maps[:-1])]
        places = torch.cat([*shrunk, maps[-1]], 1).flatten(2).transpose(1, 2)
        relevance = self.relevance(maps[-1].flatten(2).transpose(1, 2)).transpose(1, 2)
        weights = (relevance + self.prior.view(self.relevance.out_features, -1)).softmax(2)
        return self.project(self.standardise((weights @ places).flatten(1).float()))


class ResNet50TP(nn.Module):
    """Maps N × 3 × H × W frames to N vectors. `clips` averages them over time."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.trunk = torchvision.models.resnet50()
        reducing = self.trunk.layer4[0]
        reducing.conv2.stride = reducing.downsample[0].stride = (architecture.last_stride,) * 2
        for unused in ("fc", *(f"layer{stage}" for stage in range(architecture.last_stage + 1, 5))):
            delattr(self.trunk, unused)
        self.head: nn.Module = nn.Sequential(
            nn.Flatten(), nn.BatchNorm1d(architecture.channels, affine=False)
        )
        if architecture.attention:
            self.head = AttentionHead(architecture)
        elif architecture.stripes:
            self.head = StripeHead(architecture.stripes, architecture.channels, architecture.stripe_length)

    def load_imagenet(self, models: Path | None = None) -> None:
        weights = load_file(hub_folder(IMAGENET_WEIGHTS, models) / "model.safetensors")
        self.trunk.load_state_dict({name: weights[name] for name in self.trunk.state_dict()})

    def fold_batch_norms(self) -> None:
        """Folds each batch norm into the convolution before it, for inference."""
        for parent in list(self.trunk.eval().modules()):
            for (name, layer), (next_name, following) in pairwise(list(parent.named_children())):
                if isinstance(layer, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                    setattr(parent, name, nn.utils.fuse_conv_bn_eval(layer, following))
                    setattr(parent, next_name, nn.Identity())

    def early_layers(self) -> nn.Sequential:
        trunk = self.trunk
        return nn.Sequential(trunk.conv1, trunk.bn1, trunk.relu, trunk.maxpool, trunk.layer1)

    def maps(self, frames: Tensor) -> list[Tensor]:
        """The output of each stage that is pooled."""
        maps = [self.early_layers()(frames)]
        for stage in range(2, self.architecture.last_stage + 1):
            maps.append(getattr(self.trunk, f"layer{stage}")(maps[-1]))
        return maps[self.architecture.first_stage - 1 :]

    def pooled(self, frames: Tensor) -> Tensor:
        """N × stripes × channels, with one stripe if there are none."""
        shape, parts = self.architecture, []
        for stage, each in enumerate(self.maps(frames), shape.first_stage):
            # The outer quarters of a stripe are mostly background.
            margin = shape.width // 2 ** (stage + 3) if shape.stripes else 0
            parts.append(
                functional.adaptive_avg_pool2d(each[..., margin : -margin or None], (shape.stripes or 1, 1))
            )
        return torch.cat(parts, 1)[..., 0].transpose(1, 2)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.maps(frames) if self.architecture.attention else self.pooled(frames))

    def clips(self, clips: Tensor) -> Tensor:
        """N × T × 3 × H × W clips to N unit vectors."""
        frames = clips.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        return functional.normalize(self(frames).unflatten(0, clips.shape[:2]).mean(1).float())
