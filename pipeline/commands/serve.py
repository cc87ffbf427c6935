"""`reid serve` and `reid accounts`."""

import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.commands.options import (
    ModelOption,
    ModelsOption,
    RequiredGallery,
    gallery_option,
    open_service,
    operator,
)
from pipeline.commands.run import on_signals
from stages.errors import ReidError

accounts = typer.Typer(help="Who may sign in to a gallery's console.", no_args_is_help=True)
PemOption = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM file, for HTTPS.")]


def serve(
    gallery: RequiredGallery,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, show_default="8750, or any if that is in use")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    certificate: PemOption = None,
    key: PemOption = None,
    cameras: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="cams.yaml",
            help="The settings file that admins save zones and masks in.",
            show_default="--gallery, if that is one",
        ),
    ] = None,
    models: ModelsOption = None,
    model: ModelOption = None,
) -> None:
    """Serve the console over a gallery or a finished replay."""
    from pipeline.gallery.reading import existing_head
    from pipeline.monitoring import Monitor
    from pipeline.settings.schema import ConsoleSettings
    from pipeline.web.server import serving

    stop, settings = (
        threading.Event(),
        ConsoleSettings(host=host, port=port, certificate=certificate, key=key),
    )
    with (
        open_service(gallery, models, model) as service,
        on_signals(stop, stop),
        serving(service, settings, Monitor(), cameras or _settings_file(gallery)),
    ):
        seconds = min(60, existing_head(service.store).retention or 60)
        while not stop.wait(seconds):
            with suppress(ReidError):
                service.keep_retention()


@accounts.command()
def add(
    name: str,
    gallery: RequiredGallery,
    role: Annotated[
        Literal["viewer", "operator", "admin"],
        typer.Option(help="A viewer may look and search. An operator may also judge, edit and export."),
    ] = "viewer",
) -> None:
    """Add an account, and print its key. The key cannot be shown again."""
    from pipeline.service.accounts import add_account

    # A name without a suffix is more likely a replay's folder that is not there yet.
    with _store(gallery, create=bool(Path(gallery).suffix)) as store:
        print(add_account(store, operator(), name, role))


@accounts.command()
def remove(name: str, gallery: RequiredGallery) -> None:
    """Remove an account, which also signs it out."""
    from pipeline.service.accounts import remove_account

    with _store(gallery) as store:
        remove_account(store, operator(), name)


@accounts.command("sign-out")
def end_sessions(gallery: RequiredGallery, name: Annotated[str, typer.Argument()] = "") -> None:
    """End an account's sign-ins or, without a name, everyone's. Keys stay valid."""
    from pipeline.service.accounts import sign_out

    with _store(gallery) as store:
        sign_out(store, operator(), name)


@accounts.command("list")
def list_accounts(gallery: RequiredGallery) -> None:
    """List the accounts."""
    from pipeline.service.accounts import all_accounts

    with _store(gallery) as store:
        for account in sorted(all_accounts(store).values()):
            print(f"{account.role:9}{account.name}")


def _settings_file(gallery: str) -> Path | None:
    from pipeline.settings.loading import is_settings_file

    return Path(gallery) if "://" not in gallery and is_settings_file(Path(gallery)) else None


def _store(gallery: str, create: bool = False) -> closing:
    from pipeline.gallery.opening import open_store

    return closing(open_store(gallery_option(gallery), create))
