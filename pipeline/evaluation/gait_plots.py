"""Pictures of a gait evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from pipeline.evaluation.gait_trials import DescribedWalk, Feature, GaitTrial
from pipeline.evaluation.plots import plot_cmc, plot_matches, plot_tsne
from pipeline.evaluation.report import Row
from stages.gait import GaitMethod

_MOST_COLUMNS = 12


def plot_gait(
    rows: Sequence[Row], trial: GaitTrial, feature: Feature, method: GaitMethod, folder: Path, title: str
) -> None:
    """The rows' CMC curves, and one trial's t-SNE map, ranked matches and energy images."""
    folder.mkdir(parents=True, exist_ok=True)
    plot_cmc(rows, folder / "cmc.png", title)
    entries = [*trial.gallery, *trial.probes]
    sides = ["gallery"] * len(trial.gallery) + ["probe"] * len(trial.probes)
    plot_tsne(feature(entries), [entry.person for entry in entries], sides, folder / "tsne.png")
    plot_matches(
        trial.distances(feature),
        [entry.person for entry in trial.probes],
        [entry.person for entry in trial.gallery],
        lambda index: trial.probes[index].gaits[method].energy,
        lambda index: trial.gallery[index].gaits[method].energy,
        folder / "matches.png",
    )
    labelled = {f"{e.person}\n{e.recording.view}, {e.recording.sequence}": e for e in entries}
    plot_energy_images(dict(sorted(labelled.items())[:_MOST_COLUMNS]), folder / "energy.png")


def plot_energy_images(entries: Mapping[str, DescribedWalk], path: Path) -> None:
    """A column for each labelled walk and a row for each method."""
    methods = list(next(iter(entries.values())).gaits)
    figure = Figure(figsize=(0.5 + len(entries), 0.5 + 1.4 * len(methods)), layout="constrained")
    grid = figure.subplots(len(methods), len(entries), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for line, method in zip(grid, methods, strict=True):
        line[0].set_ylabel(method.name, fontsize="x-small")
        for axes, entry in zip(line, entries.values(), strict=True):
            axes.imshow(entry.gaits[method].energy, cmap="gray")
    for axes, label in zip(grid[0], entries, strict=True):
        axes.set_title(label, fontsize="small")
    figure.savefig(path, dpi=100)
