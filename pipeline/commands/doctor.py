"""`reid doctor`."""

import typer

from pipeline.commands.options import CamerasOption, GalleryOption, ModelsOption, gallery_option


def doctor(cameras: CamerasOption, gallery: GalleryOption = None, models: ModelsOption = None) -> None:
    """Check a settings file: each camera, the models, the device and the gallery."""
    from rich.text import Text

    from pipeline.settings import load_settings
    from pipeline.terminal import console

    settings = load_settings(cameras)

    from pipeline.runtime.checks import run_checks

    healthy = True
    for check in run_checks(settings, cameras, gallery_option(gallery) if gallery else None, models):
        verdict = ("ok  ", "green") if check.passed else ("FAIL", "bold red")
        console.print(Text.assemble(verdict, f"  {check.subject}: {check.finding}"))
        healthy &= check.passed
    raise typer.Exit(0 if healthy else 1)
