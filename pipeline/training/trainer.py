"""The optimisation loop and its resumable state."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.training.batches import Batch, Batches
from pipeline.training.losses import batch_hard_triplet, in_batch_contrast, smoothed_cross_entropy
from pipeline.training.orthogonal import OrthogonalDescent
from pipeline.training.recipe import Recipe
from pipeline.training.styles import mixed_styles
from stages.appearance.checkpoint import own_weights
from stages.appearance.resnet50tp import ResNet50TP

_LOGIT_SCALE = 20.0
# Plain SGD from zero at this rate sets a class to about its mean vector on first sight. Adam would take
# many epochs over it, since each person is in few batches.
_CLASSIFIER_RATE = 0.4
# Low-rank factors and batch-norm values are of size 1, where other weights are nearer 0.05.
_FACTOR_RATE_GAIN = 15.0
_NORM_RATE_GAIN = 4.0


def rate_factor(decay: str, done: float) -> float:
    """The share of the learning rate that applies when the fraction `done` of the run is over."""
    if decay == "step":
        return 1.0 if done < 0.5 else 0.1
    return min(0.1 + done / 0.03, 1.0, (1 - done) / 0.7)


def _optimisers(network: ResNet50TP, recipe: Recipe) -> list[torch.optim.Optimizer]:
    trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
    factors = [trained.pop(name) for name in list(trained) if name.endswith((".up", ".down"))]
    norms = [trained.pop(name) for name in list(trained) if trained[name].ndim == 1]
    groups = [
        {"params": list(trained.values()), "gain": 1.0},
        {"params": norms, "gain": _NORM_RATE_GAIN if recipe.rank else 1.0},
    ]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True)
    return [adam, OrthogonalDescent([{"params": factors, "gain": _FACTOR_RATE_GAIN}])]


class Trainer:
    def __init__(self, network: ResNet50TP, batches: Batches, recipe: Recipe, device: str) -> None:
        self.network, self.batches, self.recipe, self.device = network.to(device), batches, recipe, device
        self.step, self.steps = 0, max(1, round(recipe.epochs * batches.steps_per_epoch))
        self.source_of = torch.from_numpy(batches.source_of).to(device)
        length = recipe.architecture.vector_length + batches.gait_length
        self.classifier = nn.Parameter(torch.zeros(len(self.source_of), length, device=device))
        if recipe.freeze_early:
            network.early_layers().requires_grad_(False)
        self.optimisers = _optimisers(network, recipe)

    def run(self) -> Iterator[float]:
        """Trains from the current step to the last, and yields each step's loss."""
        workers = 0 if self.device == "cpu" else min(12, torch.get_num_threads())
        steps = range(self.step, self.steps)
        for batch in torch.utils.data.DataLoader(self.batches, None, sampler=steps, num_workers=workers):
            self.network.train()
            if self.recipe.keep_statistics:
                self.network.trunk.eval()
            elif self.recipe.freeze_early:
                self.network.early_layers().eval()
            loss = self._loss(Batch(*(part.to(self.device) for part in batch)))
            loss.backward()
            self._descend(rate_factor(self.recipe.decay, self.step / self.steps))
            self.step += 1
            yield loss.item()

    def _loss(self, batch: Batch) -> Tensor:
        recipe = self.recipe
        # Emulated bfloat16 is slower than float32.
        halved = self.device != "cpu" or torch.cpu._is_avx512_bf16_supported()
        rng = np.random.default_rng([recipe.seed, self.step, 1])
        mixing = recipe.mix_styles and rng.random() < 0.5
        with (
            torch.autocast(self.device, torch.bfloat16, enabled=halved),
            mixed_styles(self.network.trunk.layer1, rng) if mixing else nullcontext(),
        ):
            appearance = self.network.clips(batch.clips)
        fused = torch.cat([appearance, recipe.theta * batch.gait], dim=1)
        sources = self.source_of[batch.people][:, None]
        triplet = batch_hard_triplet(fused, batch.people, sources == sources.T, recipe.margin)
        logits = _LOGIT_SCALE * fused @ self.classifier.T
        identity = smoothed_cross_entropy(logits, batch.people, sources == self.source_of, recipe.smoothing)
        contrast = in_batch_contrast(fused, batch.people, _LOGIT_SCALE)
        return recipe.alpha * triplet + recipe.beta * identity + recipe.gamma * contrast

    @torch.no_grad()
    def _descend(self, factor: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = factor * group["gain"] * self.recipe.learning_rate
            optimiser.step()
            optimiser.zero_grad()
        if self.classifier.grad is not None:
            self.classifier.sub_(self.classifier.grad, alpha=_CLASSIFIER_RATE)
            # Bounded classes keep the logits cosines, which is how vectors are compared in use.
            self.classifier.copy_(self.classifier.renorm(2, 0, 1))
            self.classifier.grad = None

    def save_state(self, path: Path, run_key: str) -> None:
        state = {
            "run": run_key,
            "step": self.step,
            "network": own_weights(self.network),
            "classifier": self.classifier.data,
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
        self.step, self.classifier.data = state["step"], state["classifier"]
        self.network.load_state_dict(state["network"], strict=False)
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        return True
