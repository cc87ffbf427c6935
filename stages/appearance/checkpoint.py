"""ResNet50TP weights in a safetensors file, whole or as a low-rank change to the ImageNet weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from stages.appearance.architecture import Architecture
from stages.appearance.checkpoint_info import CheckpointInfo, read_checkpoint_info
from stages.appearance.low_rank import add_low_rank_changes
from stages.appearance.resnet50tp import ResNet50TP
from stages.errors import InputError

# A matrix in 8 bits has a step for each row, under its own name with this ending.
_STEP = ":step"
_LARGE = 1 << 15


def new_network(architecture: Architecture, rank: int, models: Path | None = None) -> ResNet50TP:
    """A network with ImageNet weights, ready to train in full (rank 0) or as a low-rank change."""
    network = ResNet50TP(architecture)
    network.load_imagenet(models)
    network.to(memory_format=torch.channels_last)
    if rank:
        add_low_rank_changes(network, rank)
    return network


def own_weights(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Everything but the frozen ImageNet weights under low-rank changes."""
    return {name: value for name, value in network.state_dict().items() if not name.endswith(".original")}


def save_checkpoint(path: Path, network: ResNet50TP, info: CheckpointInfo, compact: bool = False) -> None:
    """Matrices, which are nearly all of the size, take 16 bits. If `compact`, the large ones take 8."""
    weights: dict[str, torch.Tensor] = {}
    for name, value in own_weights(network).items():
        value = value.cpu().contiguous()
        if compact and value.ndim > 1 and value.numel() >= _LARGE:
            step = value.abs().amax(tuple(range(1, value.ndim)), keepdim=True).clamp_min(1e-20) / 127
            weights |= {name: (value / step).round().to(torch.int8), name + _STEP: step}
        else:
            # Variances would overflow or vanish in half precision.
            weights[name] = value.half() if value.ndim > 1 else value
    partial = path.with_name(f"{path.name}.part")
    partial.write_bytes(save(weights, info.as_metadata()))
    partial.replace(path)


def load_checkpoint(path: Path, models: Path | None = None) -> ResNet50TP:
    info = read_checkpoint_info(path)
    network = (
        new_network(info.architecture, info.rank, models) if info.rank else ResNet50TP(info.architecture)
    )
    stored = load_file(path)
    weights = {
        name: value * stored.get(name + _STEP, 1)
        for name, value in stored.items()
        if not name.endswith(_STEP)
    }
    if weights.keys() != own_weights(network).keys():
        raise InputError(f"{path} does not hold the weights of the network that it describes.")
    network.load_state_dict(weights, strict=False)
    return network.eval()
