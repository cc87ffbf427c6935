"""Draws a site's counts."""

from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_MOST_BARS, _MOST_LINES = 30, 10


def plot_counts(counts: dict[str, Any], folder: Path) -> None:
    """Writes a PNG file for each table."""
    folder.mkdir(parents=True, exist_ok=True)
    # A name with dollar signs is not a formula.
    with matplotlib.rc_context({"text.parse_math": False}):
        for name, draw in (
            ("hours", _hours),
            ("occupancy", _occupancy),
            ("places", _places),
            ("routes", _routes),
        ):
            figure = Figure((9, 4.5), layout="constrained")
            draw(figure.subplots(), counts[name])
            figure.savefig(folder / f"{name}.png", dpi=110)


def _local(row: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(row["hour"]).replace(tzinfo=None)


def _hours(axes: Any, rows: list[dict[str, Any]]) -> None:
    axes.bar([*map(_local, rows)], [row["visitors"] for row in rows], timedelta(minutes=54), align="edge")
    axes.set(title="Different visitors in each hour")
    axes.figure.autofmt_xdate()


def _occupancy(axes: Any, rows: list[dict[str, Any]]) -> None:
    by_place = defaultdict(list)
    for row in rows:
        by_place[row["place"]].append(row)
    busiest = sorted(by_place, key=lambda name: -sum(row["person_minutes"] for row in by_place[name]))[
        :_MOST_LINES
    ]
    lines = [
        axes.plot([*map(_local, by_place[name])], [row["peak"] for row in by_place[name]], "o-")[0]
        for name in busiest
    ]
    if rows:
        axes.set_xlim(_local(rows[0]) - timedelta(hours=1), _local(rows[-1]) + timedelta(hours=1))
    axes.legend(lines, busiest)
    axes.set(title="The most people at once, in each hour", ylim=0)
    axes.figure.autofmt_xdate()


def _places(axes: Any, rows: list[dict[str, Any]]) -> None:
    _bars(
        axes,
        {row["place"]: row["median_seconds"] for row in rows if row["visits"]},
        "Median stay, in seconds",
    )


def _routes(axes: Any, rows: list[dict[str, Any]]) -> None:
    labels = {f"{row['from']} → {row['to']} ({row['median_seconds']} s)": row["journeys"] for row in rows}
    _bars(axes, labels, "Journeys, with their median time")


def _bars(axes: Any, values: dict[str, float], title: str) -> None:
    axes.barh(list(values)[:_MOST_BARS][::-1], list(values.values())[:_MOST_BARS][::-1])
    axes.set(title=title)
