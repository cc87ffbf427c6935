"""CASIA-A's trials, as filmed and under simulated conditions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.datasets.gait_layouts import WalkFiles
from pipeline.evaluation.gait_trials import DescribedWalk, GaitTrial, describe_walk, gait_feature, select
from pipeline.terminal import with_progress
from stages.errors import InputError
from stages.gait import GaitMethod, Walk, comparable_views
from stages.gait.simulation import as_seen_live, with_bag, with_coat

VIEWS = {"00": "side", "45": "oblique", "90": "frontal"}
GALLERY_WALKS, PROBE_WALKS = ("1", "2"), ("3", "4")
FILMED, COAT, BAG = "As filmed", "Coat (simulated)", "Bag (simulated)"
LIVE, LIVE_CHANGED = "Live camera (simulated)", "Live camera, coat or bag (simulated)"
# For each condition of the probes, that of the gallery.
GALLERY_CONDITIONS = {FILMED: FILMED, COAT: FILMED, BAG: FILMED, LIVE: LIVE, LIVE_CHANGED: LIVE}
LIVE_DRAWS = 3


@dataclass(frozen=True)
class Conditions:
    """The described walks of each condition and draw."""

    entries: Mapping[tuple[str, int], Sequence[DescribedWalk]]

    def trial(self, condition: str, probe_view: str, gallery_view: str, draw: int = 0) -> GaitTrial:
        probes = self.entries.get((condition, draw), ())
        gallery = self.entries.get((GALLERY_CONDITIONS[condition], draw), ())
        return GaitTrial(
            select(probes, PROBE_WALKS, probe_view), select(gallery, GALLERY_WALKS, gallery_view)
        )

    def same_view_trials(self, condition: str) -> list[GaitTrial]:
        draws = [draw for name, draw in self.entries if name == condition]
        trials = (self.trial(condition, view, view, draw) for draw in draws for view in VIEWS)
        if answerable := [trial for trial in trials if trial.answerable]:
            return answerable
        raise InputError(f"{condition}: nobody has a usable walk 1 or 2 and a walk 3 or 4 in one view.")

    def cosines(self, condition: str, method: GaitMethod) -> dict[str, dict[str, float]]:
        """Statistics of the pairs that a matcher would compare, going by the estimated views."""
        same_person, strangers = [], []
        for trial in self.same_view_trials(condition):
            sides = trial.probes, trial.gallery
            probes, gallery = (gait_feature(method)(side) for side in sides)
            probe_views, gallery_views = (np.array([e.gaits[method].view for e in side]) for side in sides)
            comparable = comparable_views(probe_views[:, None], gallery_views)
            same = np.array([[a.person == b.person for b in trial.gallery] for a in trial.probes])
            cosines = probes @ gallery.T
            same_person += cosines[comparable & same].tolist()
            strangers += cosines[comparable & ~same].tolist()
        groups = {"same_person": same_person, "strangers": strangers}
        return {name: _statistics(values) for name, values in groups.items() if values}


def describe_conditions(
    recordings: Sequence[WalkFiles], methods: Sequence[GaitMethod], seed: int
) -> Conditions:
    random = np.random.default_rng(seed)
    entries = defaultdict(list)
    for recording in with_progress(recordings, "Describing walks"):
        for condition, draw, walk in _variants(recording.read(), recording.sequence in PROBE_WALKS, random):
            if entry := describe_walk(recording, walk, methods):
                entries[condition, draw].append(entry)
    return Conditions(dict(entries))


def _variants(walk: Walk, is_probe: bool, random: np.random.Generator) -> Iterator[tuple[str, int, Walk]]:
    if len(walk.masks) < 2:
        return
    yield FILMED, 0, walk
    changed = {COAT: with_coat(walk, random), BAG: with_bag(walk, random)} if is_probe else {}
    for condition, dressed in changed.items():
        yield condition, 0, dressed
    for draw in range(LIVE_DRAWS):
        yield LIVE, draw, as_seen_live(walk, random)
        if changed:
            yield LIVE_CHANGED, draw, as_seen_live(changed[COAT if random.random() < 0.5 else BAG], random)


def _statistics(values: Sequence[float]) -> dict[str, float]:
    figures = {
        "mean": np.mean(values),
        "deviation": np.std(values),
        "percentile99": np.percentile(values, 99),
    }
    return {name: round(float(figure), 3) for name, figure in figures.items()}
