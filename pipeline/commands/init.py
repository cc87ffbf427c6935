"""`reid init`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from stages.errors import InputError, ReidError

PASSWORD_VARIABLE = "REID_CAMERA_PASSWORD"


def init(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=]SOURCE...",
            help="A stream's address, an ONVIF camera's HOST[:PORT], a recording, or a folder of cameras.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The settings file to write.")] = Path(
        "cams.yaml"
    ),
    username: Annotated[
        str | None,
        typer.Option(help=f"For the cameras. The password is asked for, or read from {PASSWORD_VARIABLE}."),
    ] = None,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Trust the certificates that the cameras show now, without asking."),
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a settings file for some cameras or recordings, and try each."""
    from pipeline.commissioning.drafting import Draft
    from pipeline.terminal import console

    asking = sys.stdin.isatty()
    if out.exists() and not (overwrite and out.is_file()):
        raise InputError(f"{out} exists. Choose another file with --out, or add --overwrite.")
    if not sources and asking:
        sources = list(iter(lambda: _ask("A camera's address, or a folder (nothing to finish)"), ""))
        if username is None and any("@" not in each and not Path(each).exists() for each in sources):
            username = _ask("The cameras' username, if they need one") or None
    if not sources:
        raise InputError("Name the cameras, as in: reid init lobby=rtsp://lobby.example/sub dock.example")
    password = os.environ.get(PASSWORD_VARIABLE)
    if username and password is None:
        if not asking:
            raise InputError(f"Give the cameras' password in {PASSWORD_VARIABLE}.")
        password = typer.prompt("The cameras' password", hide_input=True)

    def trusts(address: str, fingerprint: str) -> bool:
        question = f"{address} shows the certificate sha256:{fingerprint}. Is that the camera's own?"
        return trust or (asking and typer.confirm(question))

    draft, working = Draft(out, username, password or "", trusts), True
    cameras = draft.cameras(sources)
    for name, entry in cameras.items():
        try:
            console.print(f"ok    {name}: {draft.try_camera(entry)}")
        except ReidError as error:
            console.print(f"FAIL  {name}: {error}", style="red")
            working = False
    draft.write(cameras)
    then = "Next" if working else "Mend the cameras that failed there, and then"
    console.print(f"Wrote {out}. {then}: run-pipeline --cameras {shlex.quote(str(out))}")
    raise typer.Exit(0 if working else 1)


def _ask(question: str) -> str:
    return str(typer.prompt(question, default="", show_default=False)).strip()
