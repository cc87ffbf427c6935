"""What a network is trained towards: telling people apart, or giving a teacher's vectors."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.training.augment import invent_people
from pipeline.training.batches import Batches, TrainingBatch
from pipeline.training.losses import batch_hard_triplet, in_batch_contrast, smoothed_cross_entropy

# From N × T × 3 × H × W clips of values from 0 to 1 to N unit vectors.
Describe = Callable[[Tensor], Tensor]

_LOGIT_SCALE = 20.0
# Plain SGD from zero at this rate for each clip sets a class to about its mean vector on first sight.
# Adam would take many epochs over it, since each person is in few batches.
_CLASSIFIER_RATE = 0.006


class Identification(nn.Module):
    source_of: Tensor

    def __init__(self, batches: Batches, vector_length: int) -> None:
        super().__init__()
        self.recipe = batches.recipe
        self.register_buffer("source_of", torch.from_numpy(batches.source_of), persistent=False)
        self.classifier = nn.Parameter(torch.zeros(len(self.source_of), vector_length + batches.gait_length))

    def learn(self, describe: Describe, clips: Tensor, batch: TrainingBatch) -> Tensor:
        """Gives the loss, and leaves its gradient in the network behind `describe`."""
        recipe = self.recipe
        fused = torch.cat([describe(clips), recipe.theta * batch.gait], dim=1)
        sources = self.source_of[batch.people][:, None]
        triplet = batch_hard_triplet(fused, batch.people, sources == sources.T, recipe.margin)
        logits = _LOGIT_SCALE * fused @ self.classifier.T
        identity = smoothed_cross_entropy(logits, batch.people, sources == self.source_of, recipe.smoothing)
        contrast = in_batch_contrast(fused, batch.people, _LOGIT_SCALE)
        loss = recipe.alpha * triplet + recipe.beta * identity + recipe.gamma * contrast
        loss.backward()
        with torch.no_grad():
            assert self.classifier.grad is not None
            moved = self.classifier - _CLASSIFIER_RATE * len(clips) * self.classifier.grad
            # Bounded classes keep the logits cosines, which is how vectors are compared in use.
            self.classifier.copy_(moved.renorm(2, 0, 1))
        self.classifier.grad = None
        return loss.detach()


class Imitation(nn.Module):
    """The objective of giving some teachers' vectors.

    The target is their joint vector along its main axes, which `examples` of clips determine.

    The teachers see each clip unspoilt, so the pupil also learns to look past a poor camera or box.
    """

    centre: Tensor
    axes: Tensor

    @torch.no_grad()
    def __init__(
        self, teachers: Sequence[Describe], examples: Iterable[Tensor], vector_length: int, views: int
    ) -> None:
        super().__init__()
        self._teachers, self._views = teachers, views
        vectors = torch.cat([self._joint(invent_people(clips)) for clips in examples])
        self.register_buffer("centre", vectors.mean(0))
        self.register_buffer("axes", torch.linalg.eigh(vectors.T.cov())[1][:, -vector_length:].contiguous())

    def _joint(self, clips: Tensor) -> Tensor:
        return torch.cat([teacher(clips) for teacher in self._teachers], 1)

    def targets(self, clips: Tensor) -> Tensor:
        return functional.normalize((self._joint(clips) - self.centre) @ self.axes)

    def learn(self, describe: Describe, clips: Tensor, _batch: TrainingBatch) -> Tensor:
        with torch.no_grad():
            clips = invent_people(clips)
            targets = self.targets(clips).repeat(self._views, 1)
        loss = 1 - (describe(torch.cat([clips] * self._views)) * targets).sum(1).mean()
        loss.backward()
        return loss.detach()
