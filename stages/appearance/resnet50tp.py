"""ResNet50 with temporal average pooling."""

from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from stages.appearance.architecture import Architecture
from stages.hub import hub_folder

IMAGENET_WEIGHTS = "timm/resnet50.a1_in1k"


class StripeHead(nn.Module):
    """Pools stages 3 and 4 in horizontal stripes. Stage 3 still holds the colours that stage 4 discards."""

    def __init__(self, stripes: int, stripe_length: int) -> None:
        super().__init__()
        self.stripes = stripes
        channels = stripes * (1024 + 2048)
        self.norm = nn.BatchNorm1d(channels, affine=False)
        self.project = nn.Conv1d(channels, stripes * stripe_length, 1, groups=stripes, bias=False)

    def forward(self, stage3: Tensor, stage4: Tensor) -> Tensor:
        pooled = torch.cat([functional.adaptive_avg_pool2d(m, (self.stripes, 1)) for m in (stage3, stage4)], 1)
        return self.project(self.norm(pooled.transpose(1, 2).flatten(1))[..., None])[..., 0]


class ResNet50TP(nn.Module):
    """Maps N × 3 × H × W frames to N vectors. `clips` averages them over time."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.trunk = torchvision.models.resnet50()
        self.trunk.fc = nn.Identity()
        reducing = self.trunk.layer4[0]
        reducing.conv2.stride = reducing.downsample[0].stride = (architecture.last_stride,) * 2
        self.style = nn.InstanceNorm2d(512, affine=True) if architecture.instance_norm else nn.Identity()
        self.head = StripeHead(architecture.stripes, architecture.stripe_length) if architecture.stripes else None
        self.neck = nn.BatchNorm1d(architecture.vector_length, affine=False)

    def load_imagenet(self, models: Path | None = None) -> None:
        weights = load_file(hub_folder(IMAGENET_WEIGHTS, models) / "model.safetensors")
        self.trunk.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})

    def early_layers(self) -> nn.Sequential:
        trunk = self.trunk
        return nn.Sequential(trunk.conv1, trunk.bn1, trunk.relu, trunk.maxpool, trunk.layer1)

    def forward(self, frames: Tensor) -> Tensor:
        stage2 = self.style(self.trunk.layer2(self.early_layers()(frames)))
        stage3 = self.trunk.layer3(stage2.contiguous(memory_format=torch.channels_last))
        stage4 = self.trunk.layer4(stage3)
        return self.neck(self.head(stage3, stage4) if self.head else stage4.mean((2, 3)))

    def clips(self, clips: Tensor) -> Tensor:
        """N × T × 3 × H × W clips to N unit vectors."""
        frames = clips.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        return functional.normalize(self(frames).unflatten(0, clips.shape[:2]).mean(1).float())
