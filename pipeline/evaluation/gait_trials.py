"""Described walks, and the scoring of probe walks against a gallery.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.datasets.gait_layouts import WalkFiles
from pipeline.evaluation.report import Row
from stages.appearance.embedders import Embedder
from stages.fusion import FUSION_RULES, FusionRule, fuse
from stages.gait import Gait, GaitMethod, Walk
from stages.gait.descriptor import measure_run
from stages.gait.method import GEI_METHOD
from stages.matching.walks import UsualWalk
from stages.ranking import Ranking, rank_gallery
from stages.vectors import unit

CLIP_LENGTH = 4
THETAS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0)


@dataclass(frozen=True)
class DescribedWalk:
    """One walk, as each method describes it."""

    recording: WalkFiles
    gaits: Mapping[GaitMethod, Gait]
    appearance: np.ndarray | None = None

    @property
    def person(self) -> str:
        return self.recording.person


Feature = Callable[[Sequence[DescribedWalk]], np.ndarray]


@dataclass(frozen=True)
class GaitTrial:
    probes: Sequence[DescribedWalk]
    gallery: Sequence[DescribedWalk]

    @property
    def answerable(self) -> bool:
        return not {entry.person for entry in self.probes}.isdisjoint(entry.person for entry in self.gallery)

    def distances(self, feature: Feature) -> np.ndarray:
        """Squared Euclidean, probes × gallery."""
        probes, gallery = feature(self.probes).astype(float), feature(self.gallery).astype(float)
        return (probes**2).sum(axis=1)[:, None] + (gallery**2).sum(axis=1) - 2 * probes @ gallery.T

    def rank(self, feature: Feature) -> Ranking:
        probes, gallery = ([entry.person for entry in side] for side in (self.probes, self.gallery))
        return rank_gallery(self.distances(feature), probes, gallery)


def describe_walk(recording: WalkFiles, walk: Walk, methods: Iterable[GaitMethod]) -> DescribedWalk | None:
    """Gives None unless every method finds a gait, so that all are scored on the same walks."""
    run = measure_run(*walk.normalised())
    gaits = {}
    for method in dict.fromkeys(methods):
        if not run or not (gait := run.describe(method)):
            return None
        gaits[method] = gait
    return DescribedWalk(recording, gaits)


def clip_vector(embedder: Embedder, crops: Sequence[np.ndarray]) -> np.ndarray:
    return unit(embedder(crops).mean(axis=0))


def left_out_notes(recordings: Sequence[WalkFiles], entries: Sequence[DescribedWalk]) -> list[str]:
    described = {entry.recording for entry in entries}
    missing = [recording.folder for recording in recordings if recording not in described]
    note = "Left out for too few usable silhouettes: {} of {} walks, such as {}."
    return [note.format(len(missing), len(recordings), missing[0])] if missing else []


def select(
    entries: Iterable[DescribedWalk], sequences: Collection[str], view: str | None = None
) -> list[DescribedWalk]:
    return [e for e in entries if e.recording.sequence in sequences and view in (None, e.recording.view)]


def appearance_feature(entries: Sequence[DescribedWalk]) -> np.ndarray:
    return np.array([entry.appearance for entry in entries])


def gait_feature(method: GaitMethod) -> Feature:
    return lambda entries: np.stack([entry.gaits[method].vector for entry in entries])


def matched_feature(method: GaitMethod, site: Sequence[DescribedWalk]) -> Feature:
    """With the signature, and without what all of the `site`'s walks from a view have in common."""
    usual = UsualWalk([entry.gaits[method] for entry in site])
    return lambda entries: np.array([usual.place(entry.gaits[method]) for entry in entries])


def fused_feature(method: GaitMethod, theta: float, rule: FusionRule = "concatenation") -> Feature:
    return lambda entries: fuse(appearance_feature(entries), gait_feature(method)(entries), theta, rule)


def score(name: str, trials: Iterable[GaitTrial], feature: Feature, group: str = "") -> Row:
    return Row(name, [trial.rank(feature) for trial in trials], group)


def fusion_ablations(trials: Sequence[GaitTrial], method: GaitMethod, theta: float, group: str) -> list[Row]:
    """Paper A's ablations: each part alone, GEI for ISMAEI, the fusion rules, and a sweep of θ."""
    features = {
        "appearance": appearance_feature,
        f"gait ({method.name})": gait_feature(method),
        "GEI + appearance": fused_feature(GEI_METHOD, theta),
        **{f"fused by {rule}": fused_feature(method, theta, rule) for rule in FUSION_RULES},
        **{f"θ = {swept:g}": fused_feature(method, swept) for swept in THETAS},
    }
    return [score(name, trials, feature, group) for name, feature in features.items()]
