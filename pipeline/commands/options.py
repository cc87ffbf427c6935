"""Options that several commands share."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from pipeline.devices import Device, Precision
from stages.errors import InputError

if TYPE_CHECKING:
    from pipeline.service.gallery_service import GalleryService

CamerasOption = Annotated[
    Path,
    typer.Option(
        help="The site's settings file, or a folder with a file or subfolder for each camera.",
        metavar="cams.yaml",
    ),
]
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


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"reid-pipeline {version('reid-pipeline')}")
        raise typer.Exit


VersionOption = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
]
TimeOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="ISO 8601. Without a zone, in the site's.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
_GALLERY = typer.Option(
    metavar="URL",
    help="redis://…, an embedded gallery, a replay's output folder, or a live site's cams.yaml.",
)
GalleryOption = Annotated[str | None, _GALLERY]
RequiredGallery = Annotated[str, _GALLERY]


def site_name(cameras: Path) -> str:
    return cameras.resolve().name if cameras.is_dir() else cameras.stem


def gallery_option(text: str) -> Path | str:
    from pipeline.settings.loading import gallery_at

    return gallery_at(text)


@contextmanager
def open_service(
    gallery: str, models: Path | None = None, model: str | None = None
) -> Iterator["GalleryService"]:
    """Expires what is due first, since no run may be there to do it."""
    from pipeline.service.gallery_service import GalleryService

    with closing(GalleryService(gallery_option(gallery), folder=models, appearance=model)) as service:
        service.keep_retention()
        yield service


def site_zone(service: "GalleryService") -> tzinfo | None:
    """Also names it, apart from the results."""
    from pipeline.gallery.profile import read_profile

    profile = read_profile(service.store)
    print(f"Times are in the zone {profile.zone_name}.", file=sys.stderr)
    return profile.zone


@contextmanager
def new_private_file(path: Path) -> Iterator[BinaryIO]:
    """For its owner alone. It is removed if writing it fails."""
    if path.exists():
        raise InputError(f"{path} exists. Choose another --out.")
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            yield file
        except BaseException:
            path.unlink()
            raise
    print(f"Wrote {path}.")


def operator() -> str:
    """Who the audit log says is at the command line."""
    return f"{getpass.getuser()} (command line)"
