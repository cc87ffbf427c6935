"""Market-1501 played to the matcher as a stream of tracks: precision and recall as the gallery grows.

python -m benchmarks.stream MARKET_FOLDER [--model NAME] [--split bounding_box_train]

A track is one person's images in one camera and recording, cut at pauses. File names give their times.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.footage import Cut
from pipeline.datasets.layouts import market1501
from stages.appearance.embedders import DEFAULT_MODEL, load_embedder
from stages.files import read_image
from stages.matching.evidence import SiteModel
from stages.matching.matcher import Matcher
from stages.records import Shot, Sighting
from stages.tracking.buffer import MOST_SHOTS

PAUSE_SECONDS = 20
DISTRACTORS = "0000"
_CASTS = [
    Cut(0, 0, *faults)
    for faults in (
        ((1.15, 1, 0.75), 1.2, 1.2, 4),
        ((0.8, 0.95, 1.15), 0.85, 1.6, 3),
        ((0.7, 0.75, 0.7), 1, 1.0, 6),
        ((1.1, 0.85, 1), 1.3, 2, 3),
        ((0.9, 1.1, 0.85), 0.75, 1.4, 5),
        ((1, 1, 1), 1.5, 1.8, 4),
    )
]


def market_stream(market, split, work, model=DEFAULT_MODEL, spoilt=False):
    """The tracks and the model's threshold. `spoilt` gives each camera a strong cast, blur and noise."""
    embedder, rng = load_embedder(model), np.random.default_rng(0)
    samples = [sample for sample in market1501(market, split) if sample.person != DISTRACTORS]
    file = work / f"market-{split}-{embedder.fingerprint}{'-spoilt' * spoilt}.npy"
    if not file.exists():
        casts = dict(zip(sorted({sample.camera for sample in samples}), _CASTS, strict=True))
        images = ((read_image(sample.frames[0]), casts[sample.camera]) for sample in samples)
        work.mkdir(parents=True, exist_ok=True)
        np.save(file, [embedder([cast.spoil(image, rng) if spoilt else image])[0] for image, cast in images])
    return tracks(samples, np.load(file)), embedder.threshold


def tracks(samples, vectors, pause=PAUSE_SECONDS):
    """Sightings in the order in which they end. An id starts with the true person."""
    seen = defaultdict(list)
    for sample, vector in zip(samples, vectors, strict=True):
        recording, frame = map(int, re.search(r"s(\d)_(\d+)", sample.frames[0].name).groups())
        seen[sample.person, sample.camera].append((recording * 1e5 + frame / 25, vector))
    found = []
    for (person, camera), images in seen.items():
        times, rows = (
            np.array(column) for column in zip(*sorted(images, key=lambda image: image[0]), strict=True)
        )
        for run in np.split(np.arange(len(times)), 1 + np.flatnonzero(np.diff(times) > pause)):
            kept = run[:: -(-len(run) // MOST_SHOTS)]
            shots = tuple(Shot(time, 1, (0, 0, 64, 128), 1.0) for time in times[kept])
            span = times[run[0]], times[run[-1]]
            found.append(
                Sighting(f"{person}-{len(found)}", 1, camera, *span, True, False, shots, rows[kept], ())
            )
    found.sort(key=lambda track: track.end)
    return [
        replace(
            track,
            alongside=frozenset(
                other.id for other in found[max(0, index - 30) : index] if _together(track, other)
            ),
        )
        for index, track in enumerate(found)
    ]


def scattered(stream):
    """The same tracks in a random order and a minute apart, so that only appearance says who has returned."""
    order = np.random.default_rng(0).permutation(len(stream))
    return [
        replace(stream[index], start=60.0 * place, end=60.0 * place + 3, alongside=frozenset())
        for place, index in enumerate(order)
    ]


def _together(track, earlier):
    return earlier.camera == track.camera and earlier.end > track.start


def play(stream, matcher):
    """For each track: people so far, and whether it is an arrival, was announced, and rightly."""
    last_camera, rows = {}, []
    for track in stream:
        person = track.id.partition("-")[0]
        arrival, last_camera[person] = last_camera.get(person, track.camera) != track.camera, track.camera
        sources = [each.source.id for each in matcher.observe(track).handoffs if each.arrival.id == track.id]
        rows.append(
            (len(last_camera), arrival, bool(sources), bool(sources) and sources[0].startswith(f"{person}-"))
        )
    return np.array(rows, int)


def shares(rows):
    """Precision and recall, in percent."""
    _, arrivals, alerts, right = rows.sum(axis=0).tolist()
    found = int((rows[:, 1] & rows[:, 3]).sum())
    return round(100 * right / max(alerts, 1), 1), round(100 * found / max(arrivals, 1), 1)


def scores(rows):
    return "precision {}, recall {}".format(*shares(rows))


def headline(market, work):
    stream, threshold = market_stream(market, "bounding_box_test", work)
    rows = play(stream, Matcher(SiteModel(threshold, theta=0)))
    (precision, recall), late = shares(rows), shares(rows[rows[:, 0] > 500])[1]
    return {"stream precision": precision, "stream recall": recall, "recall beyond 500": late}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--split", default="bounding_box_test")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    options = parser.parse_args()
    stream, threshold = market_stream(options.market, options.split, options.work, options.model)
    rows = play(stream, Matcher(SiteModel(threshold, theta=0)))
    for low, high in ((0, 100), (100, 250), (250, 500), (500, rows[-1, 0])):
        print(f"people {low + 1} to {high}: {scores(rows[(rows[:, 0] > low) & (rows[:, 0] <= high)])}")
    print(f"all {len(rows)} tracks: {scores(rows)}")
    print(f"in a random order: {scores(play(scattered(stream), Matcher(SiteModel(threshold, theta=0))))}")


if __name__ == "__main__":
    main()
