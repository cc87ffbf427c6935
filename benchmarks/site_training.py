"""`reid train --gallery` on Market-1501's training split, played as a gallery, and scored on its test split.

python -m benchmarks.site_training MARKET1501 [--work DIR] [options of reid train]

A track is one person's pictures in one camera until a pause, and nothing else is told of who is who.
The gallery is matched with wLOMO + GOG, as that of a site would be that cannot use the default weights.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.stream import tracks
from pipeline.datasets.layouts import market1501
from pipeline.gallery.profile import Profile
from stages.appearance.embedders import load_embedder
from stages.files import read_image
from tests.support.runs import opened

REID, MODEL = Path(sys.executable).with_name("reid"), "wlomo-gog"


def fill(file, market):
    samples, embedder = market1501(market), load_embedder(MODEL)
    # A track's `vectors` are the numbers of its samples at first.
    found = tracks(samples, np.arange(len(samples)))
    with opened(file, embedder.fingerprint) as gallery:
        gallery.open_for(embedder.fingerprint, Profile("auto", MODEL, embedder.threshold, 0.5))
        for track in found:
            files = [samples[number].frames[0] for number in track.vectors]
            vectors, pictures = (
                embedder([*map(read_image, files)]),
                tuple(each.read_bytes() for each in files),
            )
            gallery.add(replace(track, vectors=vectors, pictures=pictures))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    options, others = parser.parse_known_args()
    gallery, out = options.work / "market.gallery", options.work / "market-site.safetensors"
    if not gallery.exists():
        fill(partial := gallery.with_stem("partial"), options.market)
        partial.rename(gallery)
    out.unlink(missing_ok=True)
    began = time.perf_counter()
    subprocess.run([REID, "train", "--gallery", gallery, "--out", out, *others], check=True)
    print(f"Training took {(time.perf_counter() - began) / 60:.0f} minutes.", flush=True)
    subprocess.run([REID, "evaluate", "market1501", options.market, "--model", out], check=True)


if __name__ == "__main__":
    main()
