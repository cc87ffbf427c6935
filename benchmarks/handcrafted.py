"""Measures wLOMO, GOG and XQDA. From the repository's root: python -m benchmarks.handcrafted --help"""

import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import typer

from pipeline.datasets import layouts
from stages.appearance.handcrafted import Descriptor, WlomoGogEmbedder
from stages.appearance.handcrafted.descriptors import standard_size
from stages.appearance.handcrafted.gog import gog
from stages.appearance.handcrafted.lomo import wlomo
from stages.files import image_files, read_image
from stages.metric import fit_xqda
from stages.ranking import rank_gallery
from stages.vectors import unit
from tests.support.plain_handcrafted import plain_gog, plain_wlomo

app = typer.Typer(add_completion=False)


@app.command()
def speed(folder: Path, images: int = 10, rounds: int = 5) -> None:
    """CPU time for a crop from FOLDER, against the plain NumPy versions that the tests compare with."""
    crops = [standard_size(read_image(file)) for file in image_files(folder)[:images]]
    for name, fast, plain in (("wLOMO", wlomo, plain_wlomo), ("GOG", gog, plain_gog)):
        fast(crops[0])
        # Taking turns exposes both to the same load from other processes.
        times = [(_milliseconds(fast, crops), _milliseconds(plain, crops)) for _ in range(rounds)]
        fast_time, plain_time = np.median(times, axis=0)
        print(f"{name}: {fast_time:.2f} ms against {plain_time:.1f} ms, {plain_time / fast_time:.1f} times")


@app.command()
def memory(count: int = 20_000, dimensions: int = 2048) -> None:
    """Time and peak allocation of XQDA on random vectors of six cameras, 20 of each person."""
    random = np.random.default_rng(0)
    people, cameras = np.arange(count) // 20, random.integers(6, size=count)
    looks = random.standard_normal((people[-1] + 1, dimensions), np.float32)
    vectors = unit(looks[people] + random.standard_normal((count, dimensions), np.float32))
    tracemalloc.start()
    start = time.process_time()
    fit_xqda(vectors, people, cameras)
    print(
        f"{time.process_time() - start:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB beside the "
        f"vectors' {vectors.nbytes / 1e6:.0f} MB. One N × N matrix would take {8 * count**2 / 1e6:.0f} MB."
    )


@app.command()
def threshold(market1501: Path, people: int = 150, crops: int = 4) -> None:
    """The live embedder's cosine at a 1% false-match rate, between tracks of Market-1501's training split."""
    visits: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for sample in layouts.market1501(market1501):
        visits[sample.person][sample.camera] += sample.frames
    tracks: list[list[Path]] = []
    # The embedder's design was chosen on the people at even places.
    for cameras in list(visits.values())[1::2]:
        long_enough = [files[:crops] for files in cameras.values() if len(files) >= crops]
        if len(long_enough) > 1 and len(tracks) < 2 * people:
            tracks += long_enough[0], long_enough[-1]

    features = np.array([Descriptor()([read_image(file) for file in track]) for track in tracks])
    live = np.apply_along_axis(WlomoGogEmbedder().condense, 2, features)
    person = np.arange(len(tracks)) // 2
    for name, vectors in (("Raw features", features), ("Live vector", live)):
        means = unit(vectors.mean(axis=1))
        cosines = means @ means.T
        limit = np.quantile(cosines[person[:, None] != person], 0.99)
        across = cosines[::2, 1::2]
        rank1 = rank_gallery(-across, person[::2], person[1::2]).rank(1)
        print(
            f"{name}: threshold {limit:.3f}, passed by {np.mean(across.diagonal() > limit):.1%} of true "
            f"cross-camera pairs; rank-1 {rank1:.1%} among {len(across)} people"
        )


def _milliseconds(describe: Callable[[np.ndarray], np.ndarray], crops: Sequence[np.ndarray]) -> float:
    start = time.process_time()
    for crop in crops:
        describe(crop)
    return 1000 * (time.process_time() - start) / len(crops)


if __name__ == "__main__":
    app()
