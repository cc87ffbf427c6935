"""`reid report`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.commands.options import JsonOption, RequiredGallery, TimeOption, open_service, site_zone

_TITLES = {"hours": "Different visitors by hour", "places": "Places", "routes": "Routes"}
_BAR_WIDTH = 30


def report(
    gallery: RequiredGallery,
    since: TimeOption = None,
    until: TimeOption = None,
    as_json: JsonOption = False,
    csv: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each table there as CSV.")] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each table there.")] = None,
) -> None:
    """Count visitors, occupancy, dwell and routes."""
    from pipeline.service.counts import COLUMNS, counts_between
    from pipeline.service.spreadsheets import as_csv

    with open_service(gallery) as service:
        counts = counts_between(service.store, since, until)
        if not as_json:
            site_zone(service)
    if csv:
        csv.mkdir(parents=True, exist_ok=True)
        for name, columns in COLUMNS.items():
            (csv / f"{name}.csv").write_bytes(as_csv(columns, counts[name]))
    if plots:
        from pipeline.service.count_plots import plot_counts

        plot_counts(counts, plots)
    if as_json:
        print(json.dumps(counts))
    else:
        _print(counts)


def _print(counts: dict[str, Any]) -> None:
    from rich.table import Table
    from rich.text import Text

    from pipeline.terminal import console

    console.print(f"{counts['visitors']} different visitors.", style="bold")
    if counts["expired_hours"]:
        console.print(
            f"Of {counts['expired_hours']} hours only totals are left. Their sightings have expired."
        )
    most = max([1, *(row["visitors"] for row in counts["hours"])])
    bars = [row | {"": "█" * round(_BAR_WIDTH * row["visitors"] / most)} for row in counts["hours"]]
    for name, title in _TITLES.items():
        if rows := bars if name == "hours" else counts[name]:
            headings = (column.replace("_seconds", ", s") for column in rows[0])
            table = Table(*headings, title=f"\n{title}", title_justify="left", title_style="bold", box=None)
            for row in rows:
                table.add_row(*(Text("-" if cell is None else str(cell)) for cell in row.values()))
            console.print(table)
