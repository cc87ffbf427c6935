"""`run-pipeline`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import CamerasOption, GalleryOption, ModelsOption, gallery_option


def run(
    cameras: CamerasOption,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go.", show_default="runs/<the file's name>"),
    ] = None,
    gallery: GalleryOption = None,
    models: ModelsOption = None,
    video: Annotated[bool, typer.Option("--video", help="Write an annotated mosaic of all cameras.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different run's results.")
    ] = False,
) -> None:
    """Re-identify people across a site's cameras, live or in recorded footage."""
    from pipeline.settings import load_settings

    settings, address = load_settings(cameras), gallery_option(gallery)
    out = out or Path("runs", cameras.stem)

    from pipeline.run.live import run_live
    from pipeline.run.replay import Replay, open_recordings
    from pipeline.run.site import Site, gallery_of

    recordings, failures = ({}, {}) if settings.live else open_recordings(settings)
    site = Site.load(settings, models)
    with _stop_on_signal() as stop:
        if settings.live:
            whole = run_live(site, out, gallery_of(settings, cameras, address), overwrite, video, stop)
        else:
            whole = Replay(site, recordings, failures, stop).run(out, address, overwrite, video)
    raise typer.Exit(0 if whole else 1)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM ask for an orderly end. A second Ctrl-C does not wait."""
    stop = threading.Event()

    def ask(number: int, _: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
