"""`reid train`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pipeline.commands.options import DeviceOption, GalleryOption, ModelsOption, open_service, operator
from stages.errors import InputError, ReidError

if TYPE_CHECKING:
    from stages.ranking import Ranking


def train(
    out: Annotated[
        Path, typer.Option(metavar="FILE.safetensors", dir_okay=False, help="The checkpoint to write.")
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            help="PERSON/CAMERA/ folders, or LAYOUT=FOLDER with market1501, cuhk03, cuhk01, ward or pku."
        ),
    ] = None,
    gallery: GalleryOption = None,
    preset: Annotated[
        Literal["default", "distilled", "paper"],
        typer.Option(help="The recipe that the options change. Distilled is the best, but needs a GPU."),
    ] = "default",
    start: Annotated[
        str | None,
        typer.Option("--from", help="Go on from this checkpoint, or from resnet50tp, the shipped one."),
    ] = None,
    epochs: Annotated[float | None, typer.Option(min=0, help="Passes over the data.")] = None,
    rank: Annotated[
        int | None, typer.Option(min=0, help="Of the change to the weights; 0 trains in full.")
    ] = None,
    people: Annotated[int | None, typer.Option(min=4, help="P: people in a batch.")] = None,
    clips_per_person: Annotated[int | None, typer.Option(min=2, help="K: clips of each.")] = None,
    alpha: Annotated[float | None, typer.Option(min=0, help="The weight of the triplet loss.")] = None,
    beta: Annotated[float | None, typer.Option(min=0, help="The weight of the cross-entropy.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0)] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Of the batches. The held-out people stay the same.")
    ] = None,
    models: ModelsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Train ResNet50TP on labelled folders, or on a gallery's own tracks. The same command resumes."""
    if bool(data) == bool(gallery):
        raise InputError("Give either folders of labelled people or --gallery.")
    if gallery and preset != "default":
        raise InputError("--gallery has a recipe of its own, so it takes no --preset.")
    if out.exists():
        raise InputError(
            f"{out} exists. Galleries made with it need it, so choose another --out or delete it."
        )
    if start and rank is not None:
        raise InputError("A checkpoint has its own rank, so give either --from or --rank.")

    from pipeline.terminal import console
    from pipeline.training import job
    from pipeline.training.held_out import score_held_out
    from pipeline.training.recipe import PRESETS, SITE_RECIPE
    from stages.appearance.embedders import DEFAULT_MODEL, SHIPPED_WEIGHTS, load_embedder
    from stages.inference import Compute

    options: dict = {"epochs": epochs, "rank": rank, "people": people, "clips_per_person": clips_per_person}
    options |= {"alpha": alpha, "beta": beta, "learning_rate": learning_rate, "seed": seed}
    recipe = replace(
        SITE_RECIPE if gallery else PRESETS[preset],
        **{name: value for name, value in options.items() if value is not None},
    )
    checkpoint = SHIPPED_WEIGHTS if start == DEFAULT_MODEL else Path(start) if start else None
    how = recipe, out, "cuda" if Compute(device).uses_cuda() else "cpu", checkpoint, models
    if gallery:
        return _train_on_gallery(gallery, out, how)
    sources = [job.read_source(text) for text in data or ()]
    scores = job.train(sources, *how)
    if ranking := scores.ranking:
        people_held = sum(len({sample.person for sample in each.held_out}) for each in sources)
        console.print(f"On {people_held} held-out people: {_ranked(ranking)}.")
        earlier = load_embedder(checkpoint or "wlomo-gog", models)
        if baseline := score_held_out([each.held_out for each in sources], earlier).ranking:
            console.print(f"{start or 'wlomo-gog'} on the same: {_ranked(baseline)}.")
    console.print(f"Wrote {out}, with a match threshold of {scores.threshold:.3f}.")


def _ranked(ranking: "Ranking") -> str:
    return f"rank-1 {100 * ranking.rank(1):.1f}%, mAP {100 * ranking.mean_ap:.1f}%"


def _train_on_gallery(gallery: str, out: Path, how: tuple) -> None:
    from pipeline.terminal import console
    from pipeline.training.site_job import train_on_gallery

    with open_service(gallery) as service:
        service.audit(operator(), "train")
        found = train_on_gallery(service.store, *how)
    console.print(
        f"On {found.tracks} tracks of held-out people, {found.matches} likely matches stand "
        f"{found.after:.2f} deviations above {found.strangers} pairs of strangers. "
        f"With {found.rival} they stand {found.before:.2f} above."
    )
    if not found.better:
        raise ReidError("Declined, since it is no better on held-out people. Nothing was written.")
    console.print(f"Wrote {out}. To use it, set appearance.model to that file and run `reid migrate`.")
