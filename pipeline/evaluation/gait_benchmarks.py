"""The protocols of CASIA-B and TUM-GAID.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

from pipeline.datasets.gait_layouts import WalkFiles
from pipeline.evaluation.gait_plots import plot_gait
from pipeline.evaluation.gait_trials import (
    CLIP_LENGTH,
    DescribedWalk,
    GaitTrial,
    clip_vector,
    describe_walk,
    fused_feature,
    fusion_ablations,
    gait_feature,
    left_out_notes,
    score,
    select,
)
from pipeline.evaluation.report import Report, Split, seen_in_training
from pipeline.terminal import with_progress
from stages.appearance.embedders import Embedder
from stages.errors import InputError
from stages.fusion import THETA
from stages.gait import DEFAULT_METHOD, PAPER_METHOD, GaitMethod
from stages.gait.method import GEI_METHOD


@dataclass(frozen=True)
class GaitProtocol:
    """Which walks are matched against which.

    Attributes:
        conditions: the probe and the gallery sequences of each.
        last_training_person: people with higher numbers are tested.
        probe_views: each is matched against all gallery views at once. With None, every view is matched
        against each other view by itself.
    """

    dataset: str
    name: str
    conditions: Mapping[str, tuple[Sequence[str], Sequence[str]]]
    last_training_person: int
    probe_views: Sequence[str] | None = None

    def trials(self, entries: Sequence[DescribedWalk], condition: str) -> list[GaitTrial]:
        probes, gallery = self.conditions[condition]
        pairs: Sequence[tuple[str, str | None]]
        if self.probe_views:
            pairs = [(view, None) for view in self.probe_views]
        else:
            pairs = list(permutations(sorted({entry.recording.view for entry in entries}), 2))
        trials = (GaitTrial(select(entries, probes, a), select(entries, gallery, b)) for a, b in pairs)
        return [trial for trial in trials if trial.answerable]

    def split(self, recordings: Sequence[WalkFiles]) -> Split:
        people = sorted({recording.person for recording in recordings})
        training = [person for person in people if int(person) <= self.last_training_person]
        return Split(training, people[len(training) :])


class LongTermProtocol(GaitProtocol):
    """Counts people by their order among those who were recorded twice."""

    def split(self, recordings: Sequence[WalkFiles]) -> Split:
        later = {sequence for probes, _ in self.conditions.values() for sequence in probes}
        people = sorted({recording.person for recording in recordings if recording.sequence in later})
        return Split(people[: self.last_training_person], people[self.last_training_person :])


def _walks(kind: str, first: int, last: int) -> list[str]:
    return [f"{kind}{number:02}" for number in range(first, last + 1)]


_BAGS, _COATS = _walks("bg-", 1, 2), _walks("cl-", 1, 2)
_FIRST_FOUR, _LAST_TWO = _walks("nm-", 1, 4), _walks("nm-", 5, 6)
CASIA_B_STANDARD = GaitProtocol(
    "casia-b",
    "standard: people 075 to 124, mean over pairs of different views",
    {"NM": (_LAST_TWO, _FIRST_FOUR), "BG": (_BAGS, _FIRST_FOUR), "CL": (_COATS, _FIRST_FOUR)},
    last_training_person=74,
)
CASIA_B_PAPER = GaitProtocol(
    "casia-b",
    "paper A: people 085 to 124, probes at 0°, 90° and 180° against all views",
    {
        "NM-NM": (_walks("nm-", 1, 2), _LAST_TWO),
        "CL-NM": (_COATS, _LAST_TWO),
        "BG-NM": (_BAGS, _LAST_TWO),
        "CL-BG": (_COATS, _BAGS),
    },
    last_training_person=84,
    probe_views=("000", "090", "180"),
)
TUM_GAID = LongTermProtocol(
    "tum-gaid",
    "paper A: the 21st to 32nd of the people recorded twice, second session against first",
    {"Long-term": (_walks("n", 11, 12) + _walks("b", 3, 4) + _walks("s", 3, 4), _walks("n", 1, 6))},
    last_training_person=20,
    probe_views=("090",),
)


def evaluate_benchmark(
    recordings: Sequence[WalkFiles],
    protocol: GaitProtocol,
    method: GaitMethod = DEFAULT_METHOD,
    embedder: Embedder | None = None,
    theta: float = THETA,
    ablations: bool = False,
    plots: Path | None = None,
) -> Report:
    """Scores the fused feature, or gait alone without an embedder. The first condition is the headline."""
    split = protocol.split(recordings)
    sequences = {name for sides in protocol.conditions.values() for side in sides for name in side}
    tested = [r for r in recordings if r.person in split.test_people and r.sequence in sequences]
    others = [m for m in (GEI_METHOD, PAPER_METHOD, DEFAULT_METHOD) if m != method and (ablations or plots)]
    entries = _describe(tested, [method, *others], embedder)
    conditions = {name: trials for name in protocol.conditions if (trials := protocol.trials(entries, name))}
    if not conditions:
        raise InputError(
            f"No probe walk has a gallery walk of its person under the protocol ({protocol.name})."
        )

    label = f"{method.name} + appearance" if embedder else method.name
    feature = fused_feature(method, theta) if embedder else gait_feature(method)
    rows = [score(f"{label}, {name}", trials, feature) for name, trials in conditions.items()]
    if plots:
        plot_gait(rows, next(iter(conditions.values()))[0], feature, method, plots, protocol.dataset)
    for name, trials in conditions.items() if ablations else ():
        rows += [score(f"gait ({other.name})", trials, gait_feature(other), name) for other in others]
        rows += fusion_ablations(trials, method, theta, name) if embedder else []

    notes = left_out_notes(tested, entries)
    notes += [f"There are no walks for {name}." for name in protocol.conditions if name not in conditions]
    notes.append(f"θ = {theta:g}." if embedder else "Gait alone. Give --colour to fuse it with appearance.")
    report = Report(protocol.dataset, protocol.name, rows, [split], {"gait": method.fingerprint}, notes=notes)
    return with_appearance_model(report, embedder, protocol.dataset, [split]) if embedder else report


def with_appearance_model(report: Report, embedder: Embedder, layout: str, splits: Sequence[Split]) -> Report:
    """Records the model, and those of the splits' test people whom it was trained on."""
    return replace(
        report,
        weights={**report.weights, "appearance": embedder.fingerprint},
        precision={"appearance": embedder.precision},
        seen_test_people=seen_in_training(embedder.trained_on, layout, splits),
    )


def _describe(
    recordings: Sequence[WalkFiles], methods: Sequence[GaitMethod], embedder: Embedder | None
) -> list[DescribedWalk]:
    entries = []
    for recording in with_progress(recordings, "Describing walks"):
        walk = recording.read()
        if entry := describe_walk(recording, walk, methods):
            appearance = clip_vector(embedder, recording.crops(walk, CLIP_LENGTH)) if embedder else None
            entries.append(replace(entry, appearance=appearance))
    return entries
