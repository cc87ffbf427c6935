"""One `reid train` run, from data sets to a checkpoint."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pipeline.console import console, progress_bar
from pipeline.datasets.layouts import TRAINING_LAYOUTS
from pipeline.datasets.samples import Sample
from pipeline.evaluation.vectors import walk_vectors
from pipeline.training.batches import Batches
from pipeline.training.head import fit_head
from pipeline.training.held_out import HeldOutScores, hold_out, score_held_out
from pipeline.training.recipe import Recipe
from pipeline.training.trainer import Trainer
from stages.appearance.checkpoint import load_checkpoint, new_network, save_checkpoint
from stages.appearance.checkpoint_info import CheckpointInfo, read_checkpoint_info
from stages.appearance.crops import network_input
from stages.appearance.resnet50tp import ResNet50TP, StripeHead
from stages.errors import InputError, ReidError

log = logging.getLogger(__name__)

_SAVE_SECONDS = 60
_HEAD_BATCHES = 90
_SILHOUETTE_FPS = 25


@dataclass(frozen=True)
class Source:
    layout: str
    training: list[Sample]
    held_out: list[Sample]


def read_source(text: str) -> Source:
    """From LAYOUT=FOLDER, or a folder of a user's own people."""
    layout, _, folder = text.partition("=")
    if Path(text).is_dir() or not folder:
        layout, folder = "folders", text
    if layout not in TRAINING_LAYOUTS:
        raise InputError(f"There is no layout '{layout}'. Choose from: {', '.join(TRAINING_LAYOUTS)}.")
    return Source(layout, *hold_out(folder, TRAINING_LAYOUTS[layout](Path(folder))))


def train(
    sources: Sequence[Source], recipe: Recipe, out: Path, device: str, start: Path | None, models: Path | None
) -> HeldOutScores:
    """Resumes from `out`.state if that is the same run's. `start` is a checkpoint to go on from."""
    torch.manual_seed(recipe.seed)
    # Tiny gradients would otherwise slow a CPU several times over.
    torch.set_flush_denormal(True)
    trained_on: dict[str, list[str]] = {}
    if start:
        info = read_checkpoint_info(start)
        recipe = replace(recipe, architecture=info.architecture, rank=info.rank)
        network, trained_on = load_checkpoint(start, models), info.trained_on
    else:
        network = new_network(recipe.architecture, recipe.rank, models)
    samples = [source.training for source in sources]
    trainer = Trainer(network, Batches(samples, recipe, _gaits(samples)), recipe, device)

    out.parent.mkdir(parents=True, exist_ok=True)
    state, key = (
        out.with_name(f"{out.name}.state"),
        hashlib.sha256(repr((recipe, samples, start)).encode()).hexdigest(),
    )
    if state.exists():
        if not trainer.load_state(state, key):
            raise InputError(
                f"{state} is from a run with other data or options. Delete it, or choose another --out."
            )
        log.info("Resuming at step %d of %d.", trainer.step, trainer.steps)
    elif isinstance(network.head, StripeHead) and not start:
        fit_head(network.head, _pooled_examples(trainer))
    _run(trainer, state, key)

    scores = score_held_out(
        [source.held_out for source in sources], lambda crops: _describe(network, crops, device)
    )
    for source in sources:
        trained_on[source.layout] = sorted(
            {*trained_on.get(source.layout, ()), *(s.person for s in source.training)}
        )
    save_checkpoint(
        out, network, CheckpointInfo(recipe.architecture, recipe.rank, scores.threshold, trained_on)
    )
    state.unlink(missing_ok=True)
    return scores


def _gaits(sources: Sequence[Sequence[Sample]]) -> dict[Sample, np.ndarray]:
    walkers = [sample for samples in sources for sample in samples if sample.silhouettes]
    vectors = walk_vectors([sample.silhouettes[0].parent for sample in walkers], _SILHOUETTE_FPS)
    return dict(zip(walkers, vectors, strict=True))


@torch.no_grad()
def _pooled_examples(trainer: Trainer) -> np.ndarray:
    network, pooled = trainer.network.eval(), []
    with progress_bar() as progress:
        for step in progress.track(range(min(_HEAD_BATCHES, trainer.steps)), description="Fitting the head"):
            clips = trainer.batches[trainer.steps + step].clips[:, 0].to(trainer.device)
            features = network.pooled(clips.contiguous(memory_format=torch.channels_last))
            pooled.append(features.unflatten(0, (-1, trainer.recipe.clips_per_person)).cpu().numpy())
    return np.concatenate(pooled)


def _run(trainer: Trainer, state: Path, key: str) -> None:
    losses: deque[float] = deque(maxlen=50)
    saved_at = -np.inf
    with progress_bar() as progress:
        task = progress.add_task("Training", total=trainer.steps, completed=trainer.step)
        for loss in trainer.run():
            if not np.isfinite(loss):
                raise ReidError(f"The loss is not finite at step {trainer.step}. Lower --learning-rate.")
            losses.append(loss)
            progress.advance(task)
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                saved_at = time.monotonic()
                trainer.save_state(state, key)
                console.print(f"step {trainer.step} of {trainer.steps}, loss {np.mean(losses):.3f}")


@torch.no_grad()
def _describe(network: ResNet50TP, crops: Sequence[np.ndarray], device: str) -> np.ndarray:
    frames = torch.from_numpy(network_input(crops, network.architecture.height, network.architecture.width))
    return network.eval().clips(frames[:, None].to(device)).cpu().numpy()
