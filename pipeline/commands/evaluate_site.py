"""`reid evaluate site`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.evaluate import PlotsOption
from pipeline.commands.options import JsonOption


def site(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A replay's --out folder.")],
    labels: Annotated[
        Path,
        typer.Option(exists=True, help="A CSV file, or a folder with a MOTChallenge file for each camera."),
    ],
    as_json: JsonOption = False,
    plots: PlotsOption = None,
) -> None:
    """Score a replay's identities and hand-offs against labels. --plots draws each error."""
    from pipeline.evaluation.site import JudgedReplay
    from pipeline.evaluation.site_sheets import draw_errors
    from pipeline.terminal import console, messages

    replay = JudgedReplay.read(path, labels)
    scores = replay.scores()
    if as_json:
        print(json.dumps(scores))
    else:
        for name, value in scores.items():
            console.print(f"{name.replace('_', ' '):22} {'-' if value is None else value:>6}")
    if plots:
        messages.print(f"{draw_errors(replay, plots)} sheets of errors are in {plots}")
