"""Trains the network of `stages/gait/signature.py` on invented walkers. No real person is used.

python -m benchmarks.fit_gait [--out FILE] [--steps N] [--people N] [--spoiling X]

Every batch has new people, each of whom walks a few times in any direction. It takes a GPU.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

from benchmarks.walker_silhouettes import film
from benchmarks.walkers import invent
from pipeline.training.losses import in_batch_contrast
from stages.gait import signature
from stages.gait.silhouettes import HEIGHT

_CHANNELS, _HIDDEN = (24, 48, 48, 96, 96, 160), 384
_WALKS, _LOGIT_SCALE = 4, 12.0
# Drawing takes longer than learning, so each batch is kept for some later steps.
_KEPT_BATCHES, _STEPS_A_BATCH = 200, 4


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        shapes = zip((3, *_CHANNELS[:-1]), _CHANNELS, signature.STRIDES, strict=True)
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(given, made, 3, stride, 1), nn.BatchNorm2d(made), nn.ReLU())
                for given, made, stride in shapes
            )
        )
        rows = HEIGHT // 2 ** signature.STRIDES.count(2)
        self.hidden = nn.Sequential(
            nn.Linear(rows * _CHANNELS[-1], _HIDDEN), nn.BatchNorm1d(_HIDDEN), nn.ReLU()
        )
        self.last = nn.Linear(_HIDDEN, signature.LENGTH)

    def forward(self, images):
        return self.last(self.hidden(self.layers(images).mean(3).mT.flatten(1)))

    def weights(self):
        """As `signature.forward` takes them."""
        self.eval()
        layers = {str(n): nn.utils.fuse_conv_bn_eval(*layer[:2]) for n, layer in enumerate(self.layers)}
        layers |= {"hidden": nn.utils.fuse_linear_bn_eval(*self.hidden[:2]), "last": self.last}
        weights = {}
        for name, layer in layers.items():
            matrix = layer.weight.permute(2, 3, 1, 0) if layer.weight.ndim == 4 else layer.weight.T
            weights |= {f"{name}.weight": matrix.half().contiguous(), f"{name}.bias": layer.bias}
        return {name: value.detach().cpu() for name, value in weights.items()}


def draw(people, spoiling, device):
    silhouettes = film(invent(people, _WALKS, device), spoiling)
    return torch.stack(
        signature.energy_images(silhouettes, torch.tensor(signature.LEG_SPREAD, device=device)), 1
    )


def train(steps, people, spoiling, device):
    torch.manual_seed(0)
    network = Network().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.1)
    labels, kept = torch.arange(people, device=device).repeat_interleave(_WALKS), []
    for step in range(steps):
        if step % _STEPS_A_BATCH == 0:
            kept = [draw(people, spoiling, device), *kept[: _KEPT_BATCHES - 1]]
        images = kept[torch.randint(len(kept), ())].contiguous(memory_format=torch.channels_last)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            vectors = network(images)
        loss = in_batch_contrast(functional.normalize(vectors.float()), labels, _LOGIT_SCALE)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 500 == 0 or step == steps - 1:
            print(f"step {step}, loss {loss.item():.3f}", flush=True)
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=signature.WEIGHTS)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--people", type=int, default=256, help="in a batch")
    parser.add_argument("--spoiling", type=float, default=1.0, help="how poor the silhouettes are")
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    save_file(train(options.steps, options.people, options.spoiling, device).weights(), options.out)


if __name__ == "__main__":
    main()
