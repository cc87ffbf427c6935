"""Options that several commands share."""

import getpass
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stages.errors import InputError

if TYPE_CHECKING:
    from pipeline.desk.desk import Desk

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
ModelOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="The gallery's appearance model, if its file has moved.")
]
DeviceOption = Annotated[Device, typer.Option(help="auto takes a CUDA GPU if there is one.")]
PrecisionOption = Annotated[Precision, typer.Option(help="auto is int8 on the CPU and f16 on CUDA.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
_GALLERY = typer.Option(
    metavar="URL",
    help="redis://…, an embedded gallery, a replay's output folder, or a live site's cams.yaml.",
)
GalleryOption = Annotated[str | None, _GALLERY]
RequiredGallery = Annotated[str, _GALLERY]


def gallery_option(text: str) -> Path | str:
    from pipeline.settings import load_settings
    from pipeline.settings.schema import gallery_address

    try:
        address = gallery_address(text, Path())
    except ValueError as error:
        raise InputError(f"--gallery: {error}.") from None
    if isinstance(address, Path) and address.suffix.lower() in (".yaml", ".yml"):
        return load_settings(address).live_gallery(address)
    return address


def open_desk(gallery: str, models: Path | None = None, model: str | None = None) -> "closing[Desk]":
    from pipeline.desk.desk import Desk

    return closing(Desk(gallery_option(gallery), folder=models, appearance=model))


def operator() -> str:
    """Who the audit log says is at the command line."""
    return f"{getpass.getuser()} (command line)"
