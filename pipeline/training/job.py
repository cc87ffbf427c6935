"""One `reid train` run, from data sets to a checkpoint."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pipeline.datasets.layouts import TRAINING_LAYOUTS
from pipeline.datasets.samples import Sample
from pipeline.evaluation.vectors import walk_vectors
from pipeline.terminal import console, progress_bar
from pipeline.training.batches import Batches
from pipeline.training.head import fit_head
from pipeline.training.held_out import HeldOutScores, hold_out, score_held_out
from pipeline.training.objectives import Identification, Imitation
from pipeline.training.recipe import Recipe
from pipeline.training.teacher import Teacher
from pipeline.training.trainer import Trainer
from stages.appearance.checkpoint import load_checkpoint, new_network, save_checkpoint
from stages.appearance.checkpoint_info import CheckpointInfo, read_checkpoint_info
from stages.appearance.resnet50tp import ResNet50TP, StripeHead
from stages.errors import InputError, ReidError

log = logging.getLogger(__name__)

_SAVE_SECONDS = 60
_EXAMPLE_BATCHES = 90
_SILHOUETTE_FPS = 25


@dataclass(frozen=True)
class Source:
    layout: str
    training: list[Sample]
    held_out: list[Sample]


def read_source(text: str) -> Source:
    """Reads the samples of LAYOUT=FOLDER, or of a folder of a user's own people."""
    layout, _, folder = text.partition("=")
    if Path(text).is_dir() or not folder:
        layout, folder = "folders", text
    if layout not in TRAINING_LAYOUTS:
        raise InputError(f"There is no layout '{layout}'. Choose from: {', '.join(TRAINING_LAYOUTS)}.")
    return Source(layout, *hold_out(folder, TRAINING_LAYOUTS[layout](Path(folder))))


def starting_network(
    recipe: Recipe, start: Path | None, models: Path | None
) -> tuple[ResNet50TP, Recipe, dict[str, list[str]]]:
    """Also gives the recipe as it suits that network, and the people that the network has seen."""
    torch.manual_seed(recipe.seed)
    # Tiny gradients would otherwise slow a CPU several times over.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    if not start:
        return new_network(recipe.architecture, recipe.rank, models), recipe, {}
    info = read_checkpoint_info(start)
    recipe = replace(recipe, architecture=info.architecture, rank=info.rank)
    return load_checkpoint(start, models), recipe, info.trained_on


def train(
    sources: Sequence[Source], recipe: Recipe, out: Path, device: str, start: Path | None, models: Path | None
) -> HeldOutScores:
    """Resumes from this run's states beside `out`, if any. `start` is a checkpoint to go on from."""
    network, recipe, trained_on = starting_network(recipe, start, models)
    out.parent.mkdir(parents=True, exist_ok=True)
    samples = [source.training for source in sources]
    endings = "state", *(f"teacher{number}.state" for number in range(len(recipe.teachers)))
    states = [out.with_name(f"{out.name}.{ending}") for ending in endings]
    teachers = [
        _taught(Batches(samples, replace(own, architecture=recipe.architecture), {}), state, device, models)
        for own, state in zip(recipe.teachers, states[1:], strict=True)
    ]
    batches = Batches(samples, recipe, {} if teachers else _gaits(samples))
    length, objective = recipe.architecture.vector_length, None
    if teachers:
        objective = Imitation(
            [each.describe for each in teachers], _unseen_clips(teachers[0]), length, recipe.views
        )
    trainer = Trainer(network, objective or Identification(batches, length), batches, device)
    if isinstance(network.head, StripeHead) and not start and not states[0].exists():
        fit_head(network.head, _pooled_examples(network, trainer))
    run_resumably(trainer, "Training", states[0], (recipe, batches.samples_of, start))

    scores = score_held_out([source.held_out for source in sources], trainer.describe_crops)
    for source in sources:
        trained_on[source.layout] = sorted(
            {*trained_on.get(source.layout, ()), *(s.person for s in source.training)}
        )
    info = CheckpointInfo(recipe.architecture, recipe.rank, scores.threshold, trained_on)
    save_checkpoint(out, network, info, recipe.compact)
    for state in states:
        state.unlink(missing_ok=True)
    return scores


def _taught(batches: Batches, state: Path, device: str, models: Path | None) -> Trainer:
    """Trains a teacher, and leaves it ready to describe."""
    teacher = Teacher(batches.recipe.backbone, models)
    trainer = Trainer(teacher, Identification(batches, teacher.vector_length), batches, device)
    run_resumably(trainer, "Training a teacher", state, (batches.recipe, batches.samples_of, None))
    trainer.freeze()
    return trainer


def _gaits(sources: Sequence[Sequence[Sample]]) -> dict[Sample, np.ndarray]:
    walkers = [sample for samples in sources for sample in samples if sample.silhouettes]
    vectors = walk_vectors([sample.silhouettes[0].parent for sample in walkers], _SILHOUETTE_FPS)
    return dict(zip(walkers, vectors, strict=True))


def _unseen_clips(trainer: Trainer) -> Iterator[torch.Tensor]:
    steps = range(trainer.steps, trainer.steps + min(_EXAMPLE_BATCHES, trainer.steps))
    with progress_bar() as progress:
        for clips, _ in progress.track(trainer.load(steps), len(steps), description="Fitting the projection"):
            yield clips


@torch.no_grad()
def _pooled_examples(network: ResNet50TP, trainer: Trainer) -> np.ndarray:
    pooled = []
    for clips in _unseen_clips(trainer):
        frames = trainer.standardised(trainer.spoilt(clips[:, :1]))[:, 0]
        features = network.eval().pooled(frames.contiguous(memory_format=torch.channels_last))
        pooled.append(features.unflatten(0, (-1, trainer.recipe.clips_per_person)).cpu().numpy())
    return np.concatenate(pooled)


def run_resumably(trainer: Trainer, description: str, state: Path, facts: tuple) -> None:
    """A state is taken up only by a run with the same `facts`."""
    key = hashlib.sha256(repr(facts).encode()).hexdigest()
    if state.exists():
        if not trainer.load_state(state, key):
            raise InputError(
                f"{state} is from a run with other data or options. Delete it, or choose another --out."
            )
        log.info("Resuming at step %d of %d.", trainer.step, trainer.steps)
    losses: deque[torch.Tensor] = deque(maxlen=50)
    saved_at = -np.inf
    with progress_bar() as progress:
        task = progress.add_task(description, total=trainer.steps, completed=trainer.step)
        for loss in trainer.run():
            losses.append(loss)
            progress.advance(task)
            if time.monotonic() - saved_at > _SAVE_SECONDS or trainer.step == trainer.steps:
                # Reading a loss waits for the GPU, so it is not done at each step.
                if not np.isfinite(mean := torch.stack(list(losses)).mean().item()):
                    raise ReidError(f"The loss is not finite at step {trainer.step}. Lower --learning-rate.")
                saved_at = time.monotonic()
                trainer.save_state(state, key)
                console.print(f"step {trainer.step} of {trainer.steps}, loss {mean:.3f}")
