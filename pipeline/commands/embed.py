"""`reid embed`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import DeviceOption, ModelsOption, PrecisionOption
from stages.errors import InputError


def embed(
    folder: Annotated[Path, typer.Argument(help="Crops of people, in it or in its subfolders.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE.npz", dir_okay=False, help="Receives the arrays names and vectors.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="resnet50tp (the default), a checkpoint, an ONNX file, wlomo-gog, or the papers' raw "
            "features: wlomo-gog-full, lomo, wlomo, gog. With --silhouettes, a gait descriptor."
        ),
    ] = None,
    clips: Annotated[bool, typer.Option("--clips", help="One vector for each folder of frames.")] = False,
    silhouettes: Annotated[
        bool, typer.Option("--silhouettes", help="One gait vector for each folder of numbered masks.")
    ] = False,
    fps: Annotated[float, typer.Option(min=1, help="The frame rate of the masks.")] = 25,
    models: ModelsOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Write a vector for each image, clip or walk in a folder."""
    from pipeline.datasets.unlabelled import find_clips, find_images, find_walks
    from pipeline.evaluation.models import appearance_vectors
    from pipeline.evaluation.vectors import walk_vectors, write_vectors
    from pipeline.terminal import with_progress

    if clips and silhouettes:
        raise InputError("Give either --clips or --silhouettes, not both.")
    if silhouettes:
        names = find_walks(folder)
        vectors = walk_vectors([folder / name for name in names], fps, model)
    else:
        found = find_clips(folder) if clips else find_images(folder)
        names = list(found)
        vectors = appearance_vectors(list(found.values()), model, models, device, precision)
    write_vectors(out, names, with_progress(vectors, "Embedding", len(names)))
    print(f"Wrote {len(names)} vectors to {out}")
