"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "int8", "bf16", "f16", "f32"]

CamerasOption = Annotated[Path, typer.Option(help="The site's settings file.", metavar="cams.yaml")]
ModelsOption = Annotated[
    Path | None,
    typer.Option(
        envvar="REID_MODELS",
        exists=True,
        file_okay=False,
        help="A folder that is searched for weights before anything is downloaded.",
    ),
]
DeviceOption = Annotated[Device, typer.Option(help="auto takes a CUDA GPU if there is one.")]
PrecisionOption = Annotated[Precision, typer.Option(help="auto is int8 on the CPU and f16 on CUDA.")]
GalleryOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="redis://…, the path of an embedded gallery, or a replay's output folder."
    ),
]


def gallery_option(text: str | None) -> Path | str | None:
    from pipeline.settings.schema import gallery_address
    from stages.errors import InputError

    try:
        return gallery_address(text, Path()) if text else None
    except ValueError as error:
        raise InputError(f"--gallery: {error}.") from None
