"""A gallery's tracks as examples to calibrate on, and the result as figures and a plot."""

from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.desk.desk import Desk
from pipeline.desk.views import View
from pipeline.gallery import tables
from pipeline.gallery.reading import find_sightings, json_rows
from stages.calibration.checking import Checked, PairScores
from stages.calibration.examples import Examples
from stages.matching.entry import NO_CAMERA, SOLID_WEIGHT

MOST_TRACKS = 4000


def gallery_examples(desk: Desk) -> tuple[Examples, str]:
    """The latest clear tracks, and the fingerprint of the model that made them."""
    with desk.current() as gallery:
        everything = reversed(gallery.matcher.entries.values())
        filmed = (entry for entry in everything if entry.identity and entry.camera != NO_CAMERA)
        clear = (entry for entry in filmed if entry.weight >= SOLID_WEIGHT and not entry.still)
        entries, model = {entry.id: entry for entry in islice(clear, MOST_TRACKS)}, gallery.head["model"]
    found = [stored.sighting for stored in find_sightings(desk.store, list(entries)[::-1])]
    verdicts = [
        (each["from"], each["to"], each["same"]) for each in json_rows(desk.store, tables.VERDICTS).values()
    ]
    return Examples.of(
        [entries[each.id] for each in found], [each.vectors for each in found], verdicts
    ), model


def figures(checked: Checked, false_match_rate: float) -> View:
    def side(scores: PairScores) -> View:
        found = {"tracks_found": scores.tracks, "handoffs_found": scores.handoffs}
        shares = {name: scores.found(cosines, false_match_rate) for name, cosines in found.items()}
        percents = {name: share and round(100 * share, 1) for name, share in shares.items()}
        return percents | {"separation": round(scores.separation, 2)}

    calibration, after = checked.calibration, checked.after
    return {
        "metric": calibration.metric.kind,
        "false_match_rate": false_match_rate,
        "pairs": {
            "strangers": len(after.strangers),
            "tracks": len(after.tracks),
            "handoffs": len(after.handoffs),
        },
        "before": side(checked.before),
        "after": side(after),
        "better": checked.better,
        "deviations": round(after.bar(false_match_rate), 2),
        "theta": calibration.theta,
        "travel": [
            {"from": a, "to": b, "seconds": seconds} for (a, b), seconds in calibration.travel.items()
        ],
    }


def plot(checked: Checked, false_match_rate: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 6), layout="constrained")
    panels = figure.subplots(2, sharex=True, sharey=True)
    for axes, title, scores in zip(panels, ("Before", "After"), (checked.before, checked.after), strict=True):
        kinds = {
            "strangers": scores.strangers,
            "halves of one track": scores.tracks,
            "hand-offs": scores.handoffs,
        }
        for label, cosines in kinds.items():
            if len(cosines):
                values = scores.deviations(cosines).clip(-4, 14)
                axes.hist(
                    values, np.linspace(-4, 14, 73), density=True, alpha=0.5, label=f"{label} ({len(values)})"
                )
        bar = f"{100 * false_match_rate:g}% false matches"
        axes.axvline(scores.bar(false_match_rate), color="black", linestyle="--", label=bar)
        axes.set(title=f"{title}: separation {scores.separation:.2f}", yticks=[])
    panels[0].legend(fontsize="small")
    panels[1].set_xlabel("Deviations above strangers, on held-out people")
    figure.savefig(path, dpi=120)
