"""P × K batches. Each follows from the seed and its step alone, so a resumed run sees the same ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from pipeline.datasets.samples import Sample
from pipeline.training.recipe import Recipe
from stages.appearance.crops import resize_crop
from stages.files import read_image

# Beyond this many samples a person adds little, so a set of few people in many frames is not favoured.
_USEFUL_SAMPLES = 16


class TrainingBatch(NamedTuple):
    clips: torch.Tensor  # N × T × H × W × 3, RGB uint8
    people: torch.Tensor  # N class numbers
    gait: torch.Tensor  # N × G; zero for a clip without silhouettes


class Batches(torch.utils.data.Dataset[TrainingBatch]):
    def __init__(
        self, sources: Sequence[Sequence[Sample]], recipe: Recipe, gait: Mapping[Sample, np.ndarray]
    ) -> None:
        self.recipe, self.gait = recipe, gait
        self.gait_length = len(next(iter(gait.values()), ()))
        by_person: dict[tuple[int, str], list[Sample]] = defaultdict(list)
        for source, samples in enumerate(sources):
            for sample in samples:
                by_person[source, sample.person].append(sample)
        self.samples_of = list(by_person.values())
        self.source_of = np.array([source for source, _ in by_person])
        self.weight_of = np.array([min(len(samples), _USEFUL_SAMPLES) for samples in self.samples_of], float)
        longest = max(len(sample.frames) for samples in sources for sample in samples)
        self.frames_per_clip = min(recipe.frames_per_clip, longest)
        self.steps_per_epoch = max(1.0, sum(map(len, sources)) / (recipe.people * recipe.clips_per_person))

    def __getitem__(self, step: int) -> TrainingBatch:
        rng = np.random.default_rng([self.recipe.seed, step])
        chosen = [(person, sample) for person in self._people(rng) for sample in self._samples(person, rng)]
        no_gait = np.zeros(self.gait_length, np.float32)
        return TrainingBatch(
            torch.from_numpy(np.stack([self._clip(sample, rng) for _, sample in chosen])),
            torch.tensor([person for person, _ in chosen]),
            torch.from_numpy(np.stack([self.gait.get(sample, no_gait) for _, sample in chosen])),
        )

    def _people(self, rng: np.random.Generator) -> list[int]:
        weights, people = self.weight_of.copy(), []
        for _ in range(self.recipe.sources_per_batch):
            if not weights.any():
                break
            source = rng.choice(self.source_of, p=weights / weights.sum())
            chances = weights * (self.source_of == source)
            count = min(self.recipe.people // self.recipe.sources_per_batch, int(np.count_nonzero(chances)))
            drawn = rng.choice(len(chances), count, replace=False, p=chances / chances.sum())
            weights[drawn] = 0
            people += drawn.tolist()
        return people

    def _samples(self, person: int, rng: np.random.Generator) -> list[Sample]:
        """K samples from as many cameras as possible."""
        samples = self.samples_of[person]
        taken: dict[str, int] = defaultdict(int)
        turns = []
        for index in rng.permutation(len(samples)):
            taken[samples[index].camera] += 1
            turns.append((taken[samples[index].camera], samples[index]))
        turns.sort(key=lambda turn: turn[0])
        return [turns[k % len(turns)][1] for k in range(self.recipe.clips_per_person)]

    def _clip(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        size = self.recipe.architecture.height, self.recipe.architecture.width
        # One frame from each equal part of the tracklet.
        places = (np.arange(self.frames_per_clip) + rng.random(self.frames_per_clip)) / self.frames_per_clip
        frames = [sample.frames[int(place * len(sample.frames))] for place in places]
        return np.stack([resize_crop(self.read(frame), *size) for frame in frames])

    def read(self, frame: Path) -> np.ndarray:
        return read_image(frame)
