"""`reid calibrate` on Market-1501, without cross-camera labels.

python -m benchmarks.calibration MARKET_FOLDER --model NAME

A gallery is made from the training split, where a track is one person's images in one camera. The matcher
links them as it would live. The calibration is then scored on the official test split.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.stream import tracks
from pipeline.datasets.layouts import market1501
from pipeline.evaluation.vectors import clip_vectors
from stages.appearance.embedders import load_embedder
from stages.matching.calibration import Calibration, normalised
from stages.ranking import rank_gallery
from tests.support.runs import opened


def calibrated(stream, embedder, folder):
    with opened(folder / "gallery", embedder.fingerprint, threshold=embedder.threshold) as gallery:
        for track in stream:
            gallery.add(track)
    options = (
        "--gallery",
        folder / "gallery",
        "--out",
        folder / "fitted",
        "--plot",
        folder / "calibration.png",
    )
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("reid"), "calibrate", *options], check=True)
    print(f"{len(stream)} tracks took {time.perf_counter() - began:.0f} s")
    return Calibration.from_bytes((folder / "fitted").read_bytes())


def report(calibration, query, gallery):
    """Each side is its samples and their vectors."""
    people, cameras = (
        [[getattr(s, key) for s in side[0]] for side in (query, gallery)] for key in ("person", "camera")
    )
    for name, place in (
        ("raw", lambda vectors, _: vectors),
        ("cameras normalised", lambda vectors, seen_by: normalised(vectors, seen_by, calibration.looks)),
        ("calibrated", calibration.place),
    ):
        ranking = rank_gallery(
            -place(query[1], cameras[0]) @ place(gallery[1], cameras[1]).T, *people, *cameras
        )
        print(f"{name}: rank-1 {100 * ranking.rank(1):.1f}, mAP {100 * ranking.mean_ap:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--model", required=True, help="one that was not trained on Market-1501")
    options = parser.parse_args()
    embedder = load_embedder(options.model)

    def described(split):
        samples = market1501(options.market, split)
        return samples, np.array(list(clip_vectors(embedder, [sample.frames for sample in samples])))

    with tempfile.TemporaryDirectory() as folder:
        calibration = calibrated(tracks(*described("bounding_box_train"), math.inf), embedder, Path(folder))
    report(calibration, described("query"), described("bounding_box_test"))


if __name__ == "__main__":
    main()
