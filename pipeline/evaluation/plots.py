"""Pictures of an evaluation: CMC curves, a t-SNE map, and sheets of ranked matches."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from sklearn.manifold import TSNE

from pipeline.evaluation.report import Row

_MARKERS = "o^sDvP*X"
_TILE = (64, 128)
_BORDER = 4


def plot_cmc(rows: Sequence[Row], path: Path, title: str = "") -> None:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        axes.plot(range(1, len(row.cmc) + 1), row.cmc, label=f"{row.rank(1):.1f}%  {row.name}")
    axes.set(title=title, xlabel="Rank", ylabel="Queries matched (%)", ylim=(0, 101))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=120)


def plot_tsne(
    vectors: np.ndarray, people: ArrayLike, cameras: ArrayLike, path: Path, most_people: int = 20
) -> None:
    """Maps the vectors of the first people: a colour for each person, a marker for each camera."""
    person_index = np.unique(people, return_inverse=True)[1]
    shown = person_index < most_people
    person_index, camera_names = person_index[shown], np.asarray(cameras)[shown]
    perplexity = min(30, max(1, len(person_index) // 6))
    points = TSNE(perplexity=perplexity, init="random", random_state=0).fit_transform(vectors[shown])

    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    for index, camera in enumerate(np.unique(camera_names)):
        here = camera_names == camera
        colours = colormaps["tab20"](person_index[here] % 20)
        marker = _MARKERS[index % len(_MARKERS)]
        axes.scatter(points[here, 0], points[here, 1], c=colours, marker=marker, label=str(camera))
    axes.set(title="t-SNE: one colour a person", xticks=[], yticks=[])
    axes.legend(title="Camera", fontsize="small")
    figure.savefig(path, dpi=120)


def plot_matches(
    distances: np.ndarray,
    query_people: Sequence[str],
    gallery_people: Sequence[str],
    query_picture: Callable[[int], np.ndarray],
    gallery_picture: Callable[[int], np.ndarray],
    path: Path,
    queries: int = 10,
    ranks: int = 10,
) -> None:
    """A row for each of some evenly spaced queries, with its nearest matches in green (right) or red.

    The two functions give an entry's uint8 picture, RGB or grey. Entries at infinite distance are left out.
    """
    chosen = np.linspace(0, len(distances) - 1, min(queries, len(distances))).astype(int)
    width, height = (side + 3 * _BORDER for side in _TILE)
    gap = width // 3
    sheet = Image.new(
        "RGB", ((min(ranks, distances.shape[1]) + 1) * width + gap, len(chosen) * height), "white"
    )
    for line, query in enumerate(chosen):
        sheet.paste(_tile(query_picture(query), "black"), (0, line * height))
        nearest = np.argsort(distances[query], kind="stable")[:ranks]
        for place, match in enumerate(nearest[np.isfinite(distances[query, nearest])], start=1):
            colour = "limegreen" if gallery_people[match] == query_people[query] else "red"
            sheet.paste(_tile(gallery_picture(match), colour), (place * width + gap, line * height))
    sheet.save(path)


def _tile(picture: np.ndarray, colour: str) -> Image.Image:
    return ImageOps.expand(ImageOps.pad(Image.fromarray(picture).convert("RGB"), _TILE), _BORDER, colour)
