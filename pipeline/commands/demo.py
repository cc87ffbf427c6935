"""`reid demo`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import ModelsOption
from pipeline.commands.report import report
from pipeline.commands.run import run


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")] = Path("runs/demo"),
    models: ModelsOption = None,
) -> None:
    """Run the pipeline on real footage of two cameras, which is downloaded at first use."""
    from pipeline.runtime.demo import SETTINGS, demo_footage
    from pipeline.terminal import console

    cameras = out / "demo.yaml"
    # Only the demo's own earlier results are replaced unasked.
    ours = cameras.is_file() and cameras.read_text() == SETTINGS
    out.mkdir(parents=True, exist_ok=True)
    if not cameras.exists():
        cameras.write_text(SETTINGS)
    if not (out / "vtest.avi").exists():
        shutil.copyfile(demo_footage(), out / "vtest.avi")
    console.print("Footage: PETS 2009 (Ferryman and Shahrokni).")
    console.print(f"$ run-pipeline --cameras {cameras} --out {out} --video")
    console.print(f"Afterwards, see the alerts in a browser: {Path(sys.argv[0])} serve --gallery {out}")
    try:
        run(cameras, out, models=models, video=True, overwrite=ours)
    except typer.Exit as ended:
        if ended.exit_code:
            raise
    console.print(f"\n$ reid report --gallery {out}")
    report(str(out))
