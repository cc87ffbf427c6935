"""Running trials: describe the samples once, then fit and rank for each split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.evaluation.models import Part
from pipeline.evaluation.protocols import Samples, Trial
from pipeline.evaluation.report import Row
from pipeline.evaluation.vectors import clip_vectors
from pipeline.terminal import with_progress
from stages.metric import Block, JointSpace, fit_metric, squared_distances
from stages.metric.products import slices
from stages.ranking import Ranking, rank_gallery

# A network's weight in the joint space, where each hand-crafted block has 1. Chosen on CUHK01 with OSNet.
_NETWORK_LENGTH = 1.5


@dataclass(frozen=True)
class Method:
    """A way to describe and compare samples. `metric` is cosine, or a kind that `fit_metric` takes."""

    parts: Sequence[Part]
    metric: str
    kernel_from: int

    @property
    def needs_training(self) -> bool:
        """GOG needs a training mean even under the cosine."""
        descriptors = [part.descriptor for part in self.parts if part.descriptor]
        return self.metric != "cosine" or any(descriptor.use_gog for descriptor in descriptors)


@dataclass(frozen=True)
class EmbeddedTrial:
    """A trial's vectors, in which squared distance ranks the gallery, and the metric that made them."""

    trial: Trial
    queries: np.ndarray
    gallery: np.ndarray
    metric: str

    def distances(self) -> np.ndarray:
        return squared_distances(self.queries, self.gallery)

    def ranking(self) -> Ranking:
        query_people, query_cameras = labels(self.trial.queries)
        gallery_people, gallery_cameras = labels(self.trial.gallery)
        if not self.trial.by_person:
            return rank_gallery(
                self.distances(), query_people, gallery_people, query_cameras, gallery_cameras
            )
        askers, answerers = np.unique(query_people), np.unique(gallery_people)
        left, right = askers[:, None] == query_people, answerers[:, None] == gallery_people
        means = left @ self.distances() @ right.T / np.outer(left.sum(axis=1), right.sum(axis=1))
        return rank_gallery(means, askers, answerers)


class Scorer:
    """Keeps each part's features of `samples`, so that splits and sweeps share them."""

    def __init__(self, samples: Samples) -> None:
        self._rows = {sample: row for row, sample in enumerate(dict.fromkeys(samples))}
        self._features: dict[Part, np.ndarray] = {}

    def score(
        self, method: Method, trials: Sequence[Trial], name: str = "", group: str = "", **details: float
    ) -> tuple[Row, EmbeddedTrial]:
        """The row of all the trials, and the outcome of the last."""
        for part in method.parts:
            self._describe(part)
        name = name or "+".join(part.name for part in method.parts)
        rankings, metrics = [], []
        for trial in with_progress(trials, f"Ranking {name}", len(trials)):
            outcome = self._run(method, trial)
            rankings.append(outcome.ranking())
            metrics.append(outcome.metric)
        name = f"{name}, {' or '.join(dict.fromkeys(metrics))}"
        return Row(name, rankings, group, {"metric_by_trial": metrics, **details}), outcome

    def forget(self, part: Part) -> None:
        del self._features[part]

    def _describe(self, part: Part) -> None:
        if part in self._features:
            return
        vectors = clip_vectors(part.describe, [sample.frames for sample in self._rows])
        for row, vector in enumerate(with_progress(vectors, f"Describing with {part.name}", len(self._rows))):
            if row == 0:
                self._features[part] = np.empty((len(self._rows), len(vector)), np.float32)
            self._features[part][row] = vector

    def _run(self, method: Method, trial: Trial) -> EmbeddedTrial:
        blocks = [block for part in method.parts for block in self._blocks(part, method)]
        width = sum(block.size for block in blocks)
        train = (
            self._gather(method, trial.train) if method.needs_training else np.zeros((1, width), np.float32)
        )
        space, metric = JointSpace.fit(train, blocks), None
        if method.metric != "cosine":
            train = space(train, in_place=True)
            metric = fit_metric(train, *labels(trial.train), method.metric, method.kernel_from)

        def embed(samples: Samples) -> np.ndarray:
            # Every row of the joint space has the same length, so its distances rank as the cosine does.
            batches = (samples[rows] for rows in slices(len(samples), width // 4))
            mapped = (space(self._gather(method, batch), in_place=True) for batch in batches)
            return np.vstack([metric(rows) if metric else rows for rows in mapped])

        return EmbeddedTrial(
            trial, embed(trial.queries), embed(trial.gallery), metric.kind if metric else "cosine"
        )

    def _blocks(self, part: Part, method: Method) -> Sequence[Block]:
        if part.descriptor:
            return part.descriptor.blocks
        return [Block(self._features[part].shape[1], method.metric != "cosine", _NETWORK_LENGTH)]

    def _gather(self, method: Method, samples: Samples) -> np.ndarray:
        """The samples' features from all the parts, side by side."""
        tables = [self._features[part] for part in method.parts]
        gathered = np.empty((len(samples), sum(table.shape[1] for table in tables)), np.float32)
        for row, sample in zip(gathered, samples, strict=True):
            np.concatenate([table[self._rows[sample]] for table in tables], out=row)
        return gathered


def labels(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The samples' people and cameras."""
    return np.array([sample.person for sample in samples]), np.array([sample.camera for sample in samples])
