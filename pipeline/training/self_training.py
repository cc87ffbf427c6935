"""Training without labels: cluster a site's tracks, learn to tell the clusters apart, and do so again."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.datasets.samples import Sample
from pipeline.training.batches import Batches
from pipeline.training.clustering import cluster
from pipeline.training.head import fit_head
from pipeline.training.objectives import Identification
from pipeline.training.recipe import Recipe
from pipeline.training.site_tracks import SiteTracks
from pipeline.training.trainer import Trainer
from stages.appearance.resnet50tp import ResNet50TP, StripeHead
from stages.files import decode_jpeg
from stages.vectors import unit

log = logging.getLogger(__name__)

_ROUNDS, _HEAD_ROUNDS = 12, 4
_CROPS_OF_TRACK, _CROPS_AT_ONCE = 3, 64
_HEAD_GROUPS, _GROUP_SIZE = 3000, 3


def track_vectors(describe: Callable[[Sequence[np.ndarray]], np.ndarray], tracks: SiteTracks) -> np.ndarray:
    rows, owners = _crop_rows(describe, tracks)
    return _means(rows, owners)


def _crop_rows(
    describe: Callable[[Sequence[np.ndarray]], np.ndarray], tracks: SiteTracks
) -> tuple[np.ndarray, np.ndarray]:
    """What `describe` gives for a few crops of each track, and the track that each is of."""
    chosen = [own[:: -(-len(own) // _CROPS_OF_TRACK)] for own in tracks.pictures]
    crops, rows = (decode_jpeg(jpeg) for own in chosen for jpeg in own), []
    while some := list(islice(crops, _CROPS_AT_ONCE)):
        rows.append(describe(some))
    return np.concatenate(rows), np.repeat(np.arange(len(chosen)), [*map(len, chosen)])


def _means(rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return unit(np.add.reduceat(unit(rows), np.flatnonzero(np.diff(owners, prepend=-1))))


class _Clusters(Identification):
    """Its classes last for one round, so none of it is saved."""

    def state_dict(self, *_: Any, **__: Any) -> dict:  # type: ignore[override]
        return {}

    def load_state_dict(self, state_dict: Mapping, *_: Any, **__: Any) -> Any:
        pass


class _TrackBatches(Batches):
    """A sample's path is only the numbers of its track and its crop."""

    def __init__(self, tracks: SiteTracks, labels: np.ndarray, recipe: Recipe) -> None:
        self._pictures = tracks.pictures
        samples = [
            Sample((Path(str(index), str(crop)),), str(label), tracks.tracklets[index].camera)
            for index, label in enumerate(labels.tolist())
            for crop in range(len(tracks.pictures[index]) * (label >= 0))
        ]
        super().__init__([samples], recipe, {})

    def read(self, frame: Path) -> np.ndarray:
        return decode_jpeg(self._pictures[int(frame.parent.name)][int(frame.name)])


class SelfTrainer(Trainer):
    network: ResNet50TP

    def __init__(self, network: ResNet50TP, tracks: SiteTracks, recipe: Recipe, device: str) -> None:
        self._tracks, self._known = tracks, (tracks.cameras, tracks.same, tracks.apart)
        batches = _TrackBatches(tracks, np.arange(len(tracks)), recipe)
        super().__init__(network, _Clusters(batches, recipe.architecture.vector_length), batches, device)

    def run(self) -> Iterator[Tensor]:
        while self.step < self.steps:
            self._relabel()
            yield from islice(super().run(), -(-self.steps // _ROUNDS))

    def _relabel(self) -> None:
        vectors = track_vectors(self.describe_crops, self._tracks)
        labels = cluster(vectors, *self._known)
        # A track that has joined nobody may yet be of a known person, so it is no example of someone else.
        joined = np.bincount(labels)[labels] > 1
        if len(set(labels[joined].tolist())) >= 2 * self.recipe.people:
            labels[~joined] = -1
        self.batches = _TrackBatches(self._tracks, labels, self.recipe)
        self.objective = objective = _Clusters(self.batches, vectors.shape[1]).to(self.device)
        classes = [int(samples[0].person) for samples in self.batches.samples_of]
        centres = unit(np.array([vectors[labels == each].sum(axis=0) for each in classes]))
        objective.classifier.data.copy_(torch.from_numpy(centres))
        log.info("%d of %d tracks seem to show %d people.", (labels >= 0).sum(), len(labels), len(classes))

    @torch.no_grad()
    def fit_head(self, head: StripeHead) -> None:
        """Alternates discriminant analysis with clustering, on features that are computed once."""
        pooled, owners = _crop_rows(self._pooled, self._tracks)
        rng, labels = np.random.default_rng(self.recipe.seed), np.arange(len(self._tracks))
        for _ in range(_HEAD_ROUNDS):
            people = labels[owners]
            rows_of = [np.flatnonzero(people == each) for each in np.flatnonzero(np.bincount(people) > 1)]
            sizes = np.array([len(rows) - 1 for rows in rows_of])
            drawn = rng.choice(len(rows_of), _HEAD_GROUPS, p=sizes / sizes.sum())
            fit_head(head, pooled[[np.resize(rng.permutation(rows_of[each]), _GROUP_SIZE) for each in drawn]])
            vectors = head(torch.from_numpy(pooled).to(self.device)).cpu().numpy()
            labels = cluster(_means(vectors, owners), *self._known)

    def _pooled(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        frames = self.standardised(self.as_clips(crops))[:, 0].contiguous(memory_format=torch.channels_last)
        with self.halved():
            return self.network.eval().pooled(frames).float().cpu().numpy()
