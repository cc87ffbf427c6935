"""`reid evaluate`: one sub-command for each data set."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Score a model on a labelled data set: CMC and mAP.", no_args_is_help=True)

DataPath = Annotated[Path, typer.Argument(metavar="PATH", help="The data set's folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON instead of a table.")]
PaperOption = Annotated[bool, typer.Option("--paper", help="Use the paper's exact method and protocol.")]
PlotsOption = Annotated[
    Path | None, typer.Option("--plots", metavar="DIR", file_okay=False, help="Write plots into this folder.")
]
