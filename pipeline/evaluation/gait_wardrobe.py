"""Simulated appearance for silhouettes: each CASIA-A walker is paired with a Market-1501 test identity."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.datasets.layouts import market1501
from pipeline.evaluation.gait_conditions import COAT, FILMED, GALLERY_WALKS, PROBE_WALKS, Conditions
from pipeline.evaluation.gait_trials import CLIP_LENGTH, DescribedWalk, GaitTrial, clip_vector
from stages.appearance.embedders import Embedder
from stages.errors import InputError
from stages.files import read_image

PAIRINGS = 5
_WALKS = GALLERY_WALKS + PROBE_WALKS
_DISTRACTORS = "0000"


@dataclass(frozen=True)
class Wardrobe:
    """Lends each walker the appearance of a Market-1501 identity.

    `vectors` is pairings × walkers × walks × length. An identity's four clips are from four cameras.
    """

    walkers: Sequence[str]
    identities: Sequence[str]
    vectors: np.ndarray

    def trials(self, conditions: Conditions) -> dict[str, list[GaitTrial]]:
        """New clothes are those of an identity outside the gallery; swapped ones are another walker's."""
        scenarios = {
            "Same clothes (simulated)": (FILMED, self.vectors),
            "New clothes and a coat (simulated)": (COAT, np.roll(self.vectors, 1, axis=0)),
            "Swapped clothes and a coat (simulated)": (COAT, np.roll(self.vectors, 1, axis=1)),
        }
        return {
            name: [
                GaitTrial(self._dressed(trial.probes, now), self._dressed(trial.gallery, before))
                for now, before in zip(worn, self.vectors, strict=True)
                for trial in conditions.same_view_trials(condition)
            ]
            for name, (condition, worn) in scenarios.items()
        }

    def _dressed(self, entries: Sequence[DescribedWalk], vectors: np.ndarray) -> list[DescribedWalk]:
        return [
            replace(e, appearance=vectors[self.walkers.index(e.person), _WALKS.index(e.recording.sequence)])
            for e in entries
        ]


def draw_wardrobe(market: Path, walkers: Sequence[str], embedder: Embedder, seed: int) -> Wardrobe:
    random = np.random.default_rng(seed)
    clips = _clips_by_identity(market)
    needed = PAIRINGS * len(walkers)
    if len(clips) < needed:
        raise InputError(
            f"{market} has {len(clips)} test identities seen by four cameras; {needed} are needed."
        )
    identities = random.choice(sorted(clips), needed, replace=False).tolist()
    vectors = [
        clip_vector(embedder, [read_image(file) for file in clips[identity][camera][:CLIP_LENGTH]])
        for identity in identities
        for camera in random.choice(sorted(clips[identity]), len(_WALKS), replace=False)
    ]
    return Wardrobe(walkers, identities, np.reshape(vectors, (PAIRINGS, len(walkers), len(_WALKS), -1)))


def _clips_by_identity(market: Path) -> dict[str, Mapping[str, Sequence[Path]]]:
    """Each camera's images, for the identities that have a camera for every walk."""
    images: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for sample in market1501(market, "bounding_box_test"):
        images[sample.person][sample.camera] += sample.frames
    return {
        name: clips for name, clips in images.items() if name != _DISTRACTORS and len(clips) >= len(_WALKS)
    }
