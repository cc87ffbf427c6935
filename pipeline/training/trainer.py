"""The optimisation loop and its resumable state."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pipeline.training.augment import shift_and_flip, vary_camera, vary_detector
from pipeline.training.batches import Batches, TrainingBatch
from pipeline.training.objectives import Identification, Imitation
from pipeline.training.orthogonal import OrthogonalDescent
from pipeline.training.recipe import Recipe
from pipeline.training.styles import mixed_styles
from pipeline.training.teacher import Teacher
from stages.appearance.checkpoint import own_weights
from stages.appearance.crops import IMAGENET_DEVIATION, IMAGENET_MEAN, resize_crop
from stages.appearance.resnet50tp import ResNet50TP

Learner = ResNet50TP | Teacher

# Low-rank factors and batch-norm values are of size 1, where other weights are nearer 0.05.
_FACTOR_RATE_GAIN = 15.0
_NORM_RATE_GAIN = 4.0
_RELATIVE_RATE_GAIN = 8.0


def rate_factor(decay: str, done: float) -> float:
    """The share of the learning rate that applies when the fraction `done` of the run is over."""
    if decay == "step":
        return 1.0 if done < 0.5 else 0.1
    return min(0.1 + done / 0.03, 1.0, (1 - done) / 0.7)


def _optimisers(network: Learner, recipe: Recipe, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    def adam(groups: list[dict]) -> torch.optim.Optimizer:
        return torch.optim.Adam(groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True)

    if isinstance(network, Teacher):
        return [adam(network.rate_groups())]
    trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
    factors = [trained.pop(name) for name in list(trained) if name.endswith((".up", ".down"))]
    filters = [trained.pop(name) for name in list(trained) if recipe.orthogonal and trained[name].ndim == 4]
    norms = [trained.pop(name) for name in list(trained) if trained[name].ndim == 1]
    others = [
        {"params": list(trained.values()), "gain": 1.0},
        {"params": norms, "gain": _NORM_RATE_GAIN if recipe.rank else 1.0},
    ]
    matrices = [
        {"params": factors, "gain": _FACTOR_RATE_GAIN},
        {"params": filters, "gain": _RELATIVE_RATE_GAIN, "relative": True},
    ]
    return [adam(others), OrthogonalDescent(matrices, dtype)]


class Trainer:
    def __init__(
        self, network: Learner, objective: Identification | Imitation, batches: Batches, device: str
    ) -> None:
        self.network, self.objective = network.to(device), objective.to(device)
        self.batches, self.recipe, self.device = batches, batches.recipe, device
        self.step, self.steps = 0, max(1, round(self.recipe.epochs * batches.steps_per_epoch))
        # Emulated bfloat16 is slower than float32.
        self._halved = device != "cpu" or torch.cpu._is_avx512_bf16_supported()
        self._mean, self._deviation = (
            torch.tensor(each, device=device).view(3, 1, 1) / 255
            for each in (IMAGENET_MEAN, IMAGENET_DEVIATION)
        )
        if self.recipe.freeze_early and isinstance(network, ResNet50TP):
            network.early_layers().requires_grad_(False)
        self.optimisers = _optimisers(network, self.recipe, torch.bfloat16 if self._halved else torch.float32)

    def run(self) -> Iterator[Tensor]:
        """Trains from the current step to the last, and yields each step's loss."""
        self.network.train(not self.recipe.keep_statistics)
        if self.recipe.freeze_early and isinstance(self.network, ResNet50TP):
            self.network.early_layers().eval()
        for clips, batch in self.load(range(self.step, self.steps)):
            loss = self.objective.learn(self._describe_spoilt, clips, batch)
            factor = rate_factor(self.recipe.decay, self.step / self.steps)
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = factor * group["gain"] * self.recipe.learning_rate
                optimiser.step()
                optimiser.zero_grad()
            self.step += 1
            yield loss

    def load(self, steps: range) -> Iterator[tuple[Tensor, TrainingBatch]]:
        """Each step's batch on the device, and its clips after shifts and flips."""
        cuda = self.device != "cpu"
        workers = min(12, torch.get_num_threads()) if cuda else 0
        loader = torch.utils.data.DataLoader(
            self.batches, None, sampler=steps, num_workers=workers, pin_memory=cuda
        )
        for step, parts in zip(steps, loader, strict=True):
            torch.manual_seed(self.recipe.seed << 32 | step)
            batch = TrainingBatch(*(part.to(self.device, non_blocking=True) for part in parts))
            yield shift_and_flip(batch.clips.movedim(-1, 2).contiguous() / 255), batch

    def spoilt(self, clips: Tensor) -> Tensor:
        return vary_camera(vary_detector(clips)) if self.recipe.vary_cameras else clips

    def standardised(self, clips: Tensor) -> Tensor:
        return (clips - self._mean) / self._deviation

    def halved(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self._halved)

    def describe(self, clips: Tensor) -> Tensor:
        with self.halved():
            return self.network.clips(self.standardised(clips))

    def as_clips(self, crops: Sequence[np.ndarray]) -> Tensor:
        shape = self.recipe.architecture
        frames = torch.from_numpy(np.stack([resize_crop(crop, shape.height, shape.width) for crop in crops]))
        return frames.to(self.device).movedim(-1, 1)[:, None] / 255

    @torch.no_grad()
    def describe_crops(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        self.network.eval()
        return self.describe(self.as_clips(crops)).cpu().numpy()

    def _describe_spoilt(self, clips: Tensor) -> Tensor:
        rng = np.random.default_rng([self.recipe.seed, self.step, 1])
        mixing = self.recipe.mix_styles and rng.random() < 0.5
        with mixed_styles(self.network.trunk.layer1, rng) if mixing else nullcontext():
            return self.describe(self.spoilt(clips))

    def freeze(self) -> None:
        """Leaves the network fit only to `describe`, which is then faster."""
        self.optimisers.clear()
        self.network.eval().trunk.to(torch.bfloat16 if self._halved else torch.float32)

    def save_state(self, path: Path, run_key: str) -> None:
        state = {
            "run": run_key,
            "step": self.step,
            "network": own_weights(self.network),
            "objective": self.objective.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        partial = path.with_name(path.name + ".part")
        torch.save(state, partial)
        partial.replace(path)

    def load_state(self, path: Path, run_key: str) -> bool:
        """Resumes from a saved state. False, with nothing changed, if it belongs to another run."""
        state = torch.load(path, map_location=self.device, weights_only=True)
        if state["run"] != run_key:
            return False
        self.step = state["step"]
        self.network.load_state_dict(state["network"], strict=False)
        self.objective.load_state_dict(state["objective"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        return True
