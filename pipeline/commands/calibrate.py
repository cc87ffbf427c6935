"""`reid calibrate`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.commands.options import JsonOption, RequiredGallery, open_service, operator
from stages.errors import InputError, ReidError


def calibrate(
    gallery: RequiredGallery,
    false_match_rate: Annotated[
        float,
        typer.Option(min=1e-5, max=0.2, help="The share of pairs of strangers that may pass for one person."),
    ] = 0.01,
    metric: Annotated[
        Literal["auto", "xqda", "kxqda"], typer.Option(help="auto takes the better on held-out people.")
    ] = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write it, for appearance.calibration."),
    ] = None,
    plot: Annotated[Path, typer.Option(metavar="FILE.png", dir_okay=False)] = Path("calibration.png"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave the gallery as it is.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the gallery's calibration away.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Learn a site from its own gallery, without labels, and apply the result if it is better."""
    from pipeline.service import calibrating
    from stages.calibration import checking

    if out and out.exists():
        raise InputError(f"{out} exists. Choose another --out.")
    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.absolute().parent.is_dir():
        raise InputError("--plot is a .png, .svg or .pdf file in a folder that exists.")
    with open_service(gallery) as service:
        if remove:
            service.edit(operator(), "calibrate")
            return print("The gallery has no calibration now.")
        kinds = ("xqda", "kxqda") if metric == "auto" else (metric,)
        try:
            checked = checking.calibrate(
                *calibrating.gallery_examples(service.store), false_match_rate, kinds
            )
        except checking.TooLittle as error:
            raise ReidError(f"Declined, for too little data. {error} Nothing was changed.") from None
        calibrating.plot(checked, false_match_rate, plot)
        figures = calibrating.figures(checked, false_match_rate) | {"applied": checked.better and not dry_run}
        if out and checked.better:
            out.write_bytes(checked.calibration.as_bytes())
        if figures["applied"]:
            service.edit(operator(), "calibrate", content=checked.calibration.as_bytes())
    print(json.dumps(figures) if as_json else f"{_table(figures)}\nThe plot is {plot}.")
    if not checked.better:
        raise ReidError("Declined, since it is no better on held-out people. Nothing was changed.")


def _table(figures: dict[str, Any]) -> str:
    pairs, before, after = figures["pairs"], figures["before"], figures["after"]
    rows = {
        "tracks_found": f"% of {pairs['tracks']} track halves matched",
        "handoffs_found": f"% of {pairs['handoffs']} hand-offs matched",
        "separation": "separation from strangers",
    }
    rate = f"{100 * figures['false_match_rate']:g}% of {pairs['strangers']} pairs of strangers"
    lines = [
        f"{figures['metric']}, on held-out people, with {rate} let through:",
        f"{'':36}{'before':>8}{'after':>8}",
    ]
    lines += [
        f"{text:36}{before[key]:>8}{after[key]:>8}" for key, text in rows.items() if after[key] is not None
    ]
    lines.append("Both flatter: a track's halves share a camera, and the hand-offs are the confident ones.")
    lines.append(f"Threshold: at least {figures['deviations']} deviations above strangers.")
    lines.append("Too few walks to fit θ." if figures["theta"] is None else f"θ: {figures['theta']}.")
    lines += [
        "{from} to {to}: {seconds[0]} to {seconds[1]} s.".format(**route) for route in figures["travel"]
    ]
    return "\n".join(lines + ["Applied. A running matcher uses it at once."] * figures["applied"])
