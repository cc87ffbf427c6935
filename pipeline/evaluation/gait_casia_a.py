"""The CASIA-A report: same-view matching, simulated conditions, ablations and cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.datasets.gait_layouts import WalkFiles
from pipeline.evaluation import gait_selection
from pipeline.evaluation.gait_benchmarks import with_appearance_model
from pipeline.evaluation.gait_conditions import (
    FILMED,
    GALLERY_CONDITIONS,
    LIVE,
    LIVE_CHANGED,
    VIEWS,
    Conditions,
    describe_conditions,
)
from pipeline.evaluation.gait_plots import plot_gait
from pipeline.evaluation.gait_trials import (
    fusion_ablations,
    gait_feature,
    left_out_notes,
    matched_feature,
    score,
)
from pipeline.evaluation.gait_wardrobe import PAIRINGS, draw_wardrobe
from pipeline.evaluation.report import Report, Row, Split
from stages.appearance.embedders import Embedder
from stages.fusion import THETA
from stages.gait import DEFAULT_METHOD, GAIT_METHODS, PAPER_METHOD, GaitMethod
from stages.gait.method import GEI_METHOD

_PROTOCOL = "walks 3 and 4 against walks 1 and 2 of the same view, mean of the views"


@dataclass(frozen=True)
class Pairing:
    """Where the simulated appearance comes from, and the weight of gait beside it."""

    market: Path
    embedder: Embedder
    theta: float = THETA


def evaluate_casia_a(
    recordings: Sequence[WalkFiles],
    method: GaitMethod = DEFAULT_METHOD,
    ablations: bool = False,
    cross_validate: bool = False,
    pairing: Pairing | None = None,
    seed: int = 0,
    plots: Path | None = None,
) -> Report:
    people = sorted({recording.person for recording in recordings})
    folds = gait_selection.person_folds(people, seed) if cross_validate else []
    wardrobe = draw_wardrobe(pairing.market, people, pairing.embedder, seed) if pairing else None
    compared = list(GAIT_METHODS.values()) if ablations else []
    methods = [method, *compared]
    methods += [GEI_METHOD, PAPER_METHOD] if pairing or plots else []
    methods += [DEFAULT_METHOD, *gait_selection.CANDIDATES] if cross_validate else []
    conditions = describe_conditions(recordings, methods, seed)
    trials = {name: conditions.same_view_trials(name) for name in GALLERY_CONDITIONS}

    rows = _method_rows(conditions, method)
    if plots:
        plot_gait(rows, trials[FILMED][0], gait_feature(method), method, plots, "casia-a")
    notes = left_out_notes(recordings, conditions.entries[FILMED, 0])
    notes += [_cosine_note(row) for row in rows if "cosines" in row.details]
    rows += [score(m.name, trials[name], gait_feature(m), name) for name in trials for m in compared]
    if cross_validate:
        validated = gait_selection.cross_validate(trials, gait_selection.CANDIDATES, folds)
        rows += validated + gait_selection.unseen_half(trials, DEFAULT_METHOD, people)
        notes.append(
            f"Cells and mid-body weight chosen in each fold: {'; '.join(validated[0].details['chosen'])}."
        )
    splits = [Split((), people, seed), *folds]
    report = Report("casia-a", _PROTOCOL, rows, splits, {"gait": method.fingerprint}, notes=notes)
    if not (pairing and wardrobe):
        return report

    for name, dressed in wardrobe.trials(conditions).items():
        rows += fusion_ablations(dressed, method, pairing.theta, name)
    notes.append(
        f"Clothes are simulated by {PAIRINGS} pairings with Market-1501 identities; θ = {pairing.theta:g} "
        "outside the sweep. Appearance fails by construction when they change, so those rows only check "
        "the mechanism."
    )
    paired = Split((), wardrobe.identities, seed)
    report = replace(report, rows=rows, notes=notes, splits=[*splits, paired])
    return with_appearance_model(report, pairing.embedder, "market1501", [paired])


def _method_rows(conditions: Conditions, method: GaitMethod) -> list[Row]:
    feature = gait_feature(method)
    rows = []
    for name in GALLERY_CONDITIONS:
        row = score(method.name if name == FILMED else name, conditions.same_view_trials(name), feature)
        is_live = name in (LIVE, LIVE_CHANGED)
        rows.append(replace(row, details={"cosines": conditions.cosines(name, method)}) if is_live else row)
    cells = {label: conditions.trial(FILMED, view, view) for view, label in VIEWS.items()}
    cells["oblique against side"] = conditions.trial(FILMED, "45", "00")
    cells["frontal against side"] = conditions.trial(FILMED, "90", "00")
    matched = matched_feature(method, conditions.entries[FILMED, 0])
    for group, own in ((f"{FILMED}, by view", feature), ("As the matcher compares, by view", matched)):
        rows += [score(label, [trial], own, group) for label, trial in cells.items() if trial.answerable]
    return rows


def _cosine_note(row: Row) -> str:
    parts = (
        f"{name.replace('_', ' ')} {figures['mean']:.3f} ± {figures['deviation']:.3f} "
        f"(99th percentile {figures['percentile99']:.3f})"
        for name, figures in row.details["cosines"].items()
    )
    return f"{row.name}, cosine between comparable views: {', '.join(parts)}."
