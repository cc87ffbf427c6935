"""`run-pipeline`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pipeline.commands.options import (
    CamerasOption,
    GalleryOption,
    ModelsOption,
    VersionOption,
    gallery_option,
    site_name,
)
from stages.errors import InputError

if TYPE_CHECKING:
    from pipeline.monitoring import Monitor
    from pipeline.runtime.plan import Plan
    from pipeline.service.models import SiteModels

_MANY = "Many machines"


def run(
    cameras: CamerasOption,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go.", show_default="runs/<the file's name>"),
    ] = None,
    gallery: GalleryOption = None,
    models: ModelsOption = None,
    video: Annotated[bool, typer.Option("--video", help="Write an annotated mosaic of all cameras.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what is in --out.")] = False,
    send_alerts: Annotated[
        bool, typer.Option("--send-alerts", help="Send even a replay's alerts to the receivers.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"], typer.Option(help="json gives one object a line.")
    ] = "text",
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Be a worker for these cameras.", rich_help_panel=_MANY),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Be the Kth of N workers.", rich_help_panel=_MANY)
    ] = None,
    matcher: Annotated[
        bool,
        typer.Option("--matcher", help="Match the workers' sightings, or stand by.", rich_help_panel=_MANY),
    ] = False,
    version: VersionOption = False,
) -> None:
    """Re-identify people across a site's cameras, live or in recorded footage."""
    from pipeline.runtime.plan import Plan, Role, Share
    from pipeline.settings import load_settings
    from pipeline.terminal import show_logs

    show_logs(as_json=log_format == "json")
    settings, share = load_settings(cameras), Share(tuple(only or ()), shard)
    address = (
        gallery_option(gallery) if gallery else settings.live_gallery(cameras) if settings.live else None
    )
    role: Role = "matcher" if matcher else "worker" if only or shard else "whole"
    if bool(only) + bool(shard) + matcher > 1:
        raise InputError("Give only one of --only, --shard and --matcher.")
    if role != "whole" and not isinstance(address, str):
        where = "gallery.url or --gallery" if settings.live else "--gallery"
        raise InputError(f"Workers and matchers share a Redis server. Name it with {where}.")
    if role != "whole" and video:
        raise InputError("--video needs the cameras and the matcher in one process.")
    names = [] if matcher else share.cameras(settings)
    worker = f"-worker{list(settings.cameras).index(names[0]) + 1}" if role == "worker" else ""
    out = out or Path("runs", site_name(cameras) + worker)
    plan = Plan(cameras, out, address, role, share, overwrite, video, send_alerts)

    from pipeline.runtime.live import run_live
    from pipeline.runtime.replay import run_replay
    from pipeline.service.ingest import Stopped
    from pipeline.service.models import SiteModels

    with on_signals(plan.stop, plan.reload if settings.live else plan.stop), suppress(Stopped):
        site = SiteModels(settings, models, names)
        console = partial(console_beside, site, plan) if address and settings.console.enabled else None
        whole = run_live(site, plan, console) if settings.live else run_replay(site, plan)
        raise typer.Exit(0 if whole else 1)


@contextmanager
def console_beside(site: "SiteModels", plan: "Plan", monitor: "Monitor") -> Iterator[None]:
    from pipeline.service.gallery_service import GalleryService
    from pipeline.web.server import serving

    with (
        closing(GalleryService(plan.gallery or "", site)) as service,
        serving(service, site.settings.console, monitor, plan.settings_file),
    ):
        yield


@contextmanager
def on_signals(stop: threading.Event, hang_up: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM ask for an orderly end. A second Ctrl-C does not wait."""

    def ask(number: int, _: object) -> None:
        (stop if number in (signal.SIGINT, signal.SIGTERM) else hang_up).set()
        if stop.is_set():
            signal.signal(signal.SIGINT, signal.default_int_handler)

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup a hang-up must not end anything.
    if hasattr(signal, "SIGHUP") and (
        hang_up is not stop or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    ):
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
