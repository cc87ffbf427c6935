"""A gallery's tracks as examples to calibrate on, and the result as figures and a plot."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.gallery import tables
from pipeline.gallery.reading import existing_head, logged_events, numbered_rows, with_arrays, with_crops
from pipeline.gallery.store import Snapshot, Span, Store, chunks, rows
from pipeline.service.views import JsonObject
from stages.calibration.checking import Checked, PairScores
from stages.calibration.examples import Examples
from stages.matching.tracklet import NO_CAMERA, SOLID_WEIGHT, Tracklet

MOST_TRACKS = 4000


def gallery_examples(store: Store) -> tuple[Examples, str]:
    """The latest clear tracks, and the fingerprint of the model that made them."""
    model = existing_head(store).model
    serials = latest_clear_serials(store, MOST_TRACKS, SOLID_WEIGHT)
    found = [
        pair for some in chunks(serials, 100) for pair in store.read(partial(_with_vectors, serials=some))
    ]
    verdicts = [
        (each.event["from"]["sighting"], each.event["to"]["sighting"], each.verdict == "confirmed")
        for each in logged_events(store, Span(tables.EVENTS, "verdict"))
    ]
    return Examples.of(
        [tracklet for tracklet, _ in found], [vectors for _, vectors in found], verdicts
    ), model


def latest_clear_serials(store: Store, most: int, least_weight: float) -> Iterator[int]:
    """Those of tracks that moved and have an identity, the oldest first."""
    everything = (json.loads(value) for _, value in rows(store, Span(tables.TRACKLETS, backwards=True)))
    filmed = (each for each in everything if each["identity"] and each["camera"] != NO_CAMERA)
    clear = (each["serial"] for each in filmed if each["weight"] >= least_weight and not each["still"])
    return reversed(list(islice(clear, most)))


def load_tracklets(snapshot: Snapshot, serials: list[int]) -> list[Tracklet]:
    return with_arrays(snapshot, numbered_rows(snapshot, tables.TRACKLETS, serials))


def _with_vectors(snapshot: Snapshot, serials: list[int]) -> list[tuple[Tracklet, np.ndarray]]:
    tracklets = load_tracklets(snapshot, serials)
    return [
        (each, whole.vectors) for each, whole in zip(tracklets, with_crops(snapshot, tracklets), strict=True)
    ]


def figures(checked: Checked, false_match_rate: float) -> JsonObject:
    def side(scores: PairScores) -> JsonObject:
        found = {"tracks_found": scores.tracks, "handoffs_found": scores.handoffs}
        shares = {name: scores.found(cosines, false_match_rate) for name, cosines in found.items()}
        percents = {name: share and round(100 * share, 1) for name, share in shares.items()}
        return percents | {"separation": round(scores.separation, 2)}

    calibration, after = checked.calibration, checked.after
    return {
        "metric": calibration.metric.kind,
        "false_match_rate": false_match_rate,
        "pairs": {
            "strangers": len(after.impostors),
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
            "strangers": scores.impostors,
            "halves of one track": scores.tracks,
            "hand-offs": scores.handoffs,
        }
        for label, cosines in kinds.items():
            if len(cosines):
                values = scores.z_scores(cosines).clip(-4, 14)
                axes.hist(
                    values, np.linspace(-4, 14, 73), density=True, alpha=0.5, label=f"{label} ({len(values)})"
                )
        bar = f"{100 * false_match_rate:g}% false matches"
        axes.axvline(scores.bar(false_match_rate), color="black", linestyle="--", label=bar)
        axes.set(title=f"{title}: separation {scores.separation:.2f}", yticks=[])
    panels[0].legend(fontsize="small")
    panels[1].set_xlabel("Deviations above strangers, on held-out people")
    figure.savefig(path, dpi=120)
