"""`reid doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import CamerasOption, GalleryOption, ModelsOption, gallery_option, site_name

_VERDICTS = ("ok  ", "green"), ("WARN", "yellow"), ("FAIL", "bold red")


def doctor(
    cameras: CamerasOption,
    gallery: GalleryOption = None,
    models: ModelsOption = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to watch each camera.")] = 8,
    pictures: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For each camera's picture.", show_default="runs/<the file's name>-doctor"
        ),
    ] = None,
) -> None:
    """Watch and grade each camera, and try the models, the receivers and the gallery."""
    from rich.text import Text

    from pipeline.settings import load_settings
    from pipeline.terminal import console

    settings = load_settings(cameras)

    from pipeline.commissioning.checks import run_checks
    from pipeline.commissioning.grading import Grade
    from pipeline.service.models import SiteModels

    site, address = (
        SiteModels(settings, models, streaming=False),
        gallery_option(gallery) if gallery else None,
    )
    worst = Grade.OK
    for check in run_checks(
        site, cameras, address, seconds, pictures or Path("runs", f"{site_name(cameras)}-doctor")
    ):
        console.print(Text.assemble(_VERDICTS[check.grade], f"  {check.subject}: {check.finding}"))
        for remark in check.remarks:
            console.print(
                Text.assemble("      ", _VERDICTS[remark.grade], f"  {remark.aspect}: {remark.finding}")
            )
        worst = max(worst, check.grade)
    raise typer.Exit(1 if worst == Grade.FAIL else 0)
