"""People kept out of training, who give the checkpoint its threshold and an honest score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.datasets.samples import Sample
from pipeline.evaluation.vectors import Describe, clip_vectors
from stages.errors import InputError
from stages.ranking import Ranking, rank_gallery
from stages.vectors import unit

FEWEST_PEOPLE = 6
FALSE_MATCH_RATE = 0.01
_SHARE = 0.05
_FRAMES_PER_TRACK = 4


def hold_out(name: str, samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Training and held-out samples, of different people. The split is the same on every run."""
    people = sorted({sample.person for sample in samples})
    if len(people) < FEWEST_PEOPLE:
        raise InputError(
            f"{name} has {len(people)} people. Training needs {FEWEST_PEOPLE}, since some are held out."
        )
    count = max(round(_SHARE * len(people)), min(8, len(people) // 2))
    held = set(np.random.default_rng(0).choice(people, count, replace=False).tolist())
    return [s for s in samples if s.person not in held], [s for s in samples if s.person in held]


@dataclass(frozen=True)
class HeldOutScores:
    """How well a network does on held-out people.

    `ranking` is of one camera's track against the others', or None if nobody was on two cameras.
    """

    threshold: float
    ranking: Ranking | None


def score_held_out(sources: Sequence[Sequence[Sample]], describe: Describe) -> HeldOutScores:
    """Scores a network on held-out people's tracks.

    A track is a few frames of one person on one camera, as the pipeline would pool them.
    """
    tracks: dict[tuple[int, str, str], list[Path]] = defaultdict(list)
    for source, samples in enumerate(sources):
        for sample in samples:
            tracks[source, f"{source}/{sample.person}", sample.camera] += sample.frames
    clips = [frames[:: -(-len(frames) // _FRAMES_PER_TRACK)] for frames in tracks.values()]
    vectors = unit(np.array(list(clip_vectors(describe, clips))))
    origins, people, cameras = (np.array(column) for column in zip(*tracks, strict=True))
    cosines, same_source = vectors @ vectors.T, origins[:, None] == origins
    threshold = float(np.quantile(cosines[same_source & (people[:, None] != people)], 1 - FALSE_MATCH_RATE))
    if len(set(people)) == len(people):
        return HeldOutScores(threshold, None)
    return HeldOutScores(
        threshold, rank_gallery(np.where(same_source, -cosines, 2), people, people, cameras, cameras)
    )
