"""`reid train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.commands.options import DeviceOption, ModelsOption
from stages.errors import InputError


def train(
    data: Annotated[
        list[str],
        typer.Argument(
            help="PERSON/CAMERA/ folders, or LAYOUT=FOLDER with market1501, cuhk03, cuhk01, ward or pku."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE.safetensors", dir_okay=False, help="The checkpoint to write.")
    ],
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
    """Train ResNet50TP. After an interruption, the same command resumes."""
    if out.exists():
        raise InputError(
            f"{out} exists. Galleries made with it need it, so choose another --out or delete it."
        )
    if start and rank is not None:
        raise InputError("A checkpoint has its own rank, so give either --from or --rank.")

    from pipeline.terminal import console
    from pipeline.training import job
    from pipeline.training.recipe import PRESETS
    from stages.appearance.embedders import DEFAULT_MODEL, SHIPPED_WEIGHTS
    from stages.inference import Compute

    options: dict = {"epochs": epochs, "rank": rank, "people": people, "clips_per_person": clips_per_person}
    options |= {"alpha": alpha, "beta": beta, "learning_rate": learning_rate, "seed": seed}
    recipe = replace(PRESETS[preset], **{name: value for name, value in options.items() if value is not None})
    checkpoint = SHIPPED_WEIGHTS if start == DEFAULT_MODEL else Path(start) if start else None
    sources = [job.read_source(text) for text in data]
    scores = job.train(
        sources, recipe, out, "cuda" if Compute(device).uses_cuda() else "cpu", checkpoint, models
    )
    if ranking := scores.ranking:
        console.print(
            f"Held-out tracks: rank-1 {100 * ranking.rank(1):.1f}%, mAP {100 * ranking.mean_ap:.1f}%."
        )
    console.print(f"Wrote {out}, with a match threshold of {scores.threshold:.3f}.")
