"""One run of silhouettes as a vector, a picture, a view and a quality."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stages.errors import InputError
from stages.gait.cycles import Rhythm, find_rhythm
from stages.gait.energy import active_energy, denoise, gait_energy
from stages.gait.features import image_feature
from stages.gait.method import DEFAULT_METHOD, GaitMethod
from stages.gait.signature import signature
from stages.gait.silhouettes import HEIGHT, WIDTH, mirror
from stages.gait.view import Heading, estimate_heading, view_shares
from stages.vectors import unit

FEWEST_SILHOUETTES = 5


@dataclass(frozen=True)
class Gait:
    """The evidence in one walk.

    Attributes:
        vector: unit float32; compare by cosine, between comparable views only.
        energy: the energy image to show, 64 × 44 uint8.
        view: degrees; 0 is side-on, 90 towards the camera and -90 away. Left and right are alike.
        quality: from 0 to 1; low for a short, small, sparse, irregular or stationary run.
        cycles: the whole gait cycles in the run, or 0 if no period was found.
        signature: a short unit vector; compare by cosine, between any views. Older galleries have none.
        views: if it pools several walks, the share of each of `VIEWS` in it.
    """

    vector: np.ndarray
    energy: np.ndarray
    view: float
    quality: float
    cycles: int
    signature: np.ndarray | None = None
    views: tuple[float, ...] = ()


@dataclass(frozen=True)
class Run:
    """What every method shares: silhouettes mirrored to one direction, and the motion measured on them."""

    silhouettes: np.ndarray
    times: np.ndarray
    rhythm: Rhythm
    view: float
    quality: float

    def describe(self, method: GaitMethod) -> Gait | None:
        """Gives None if the method's part of the image is blank."""
        vectors, pictures = zip(
            *(image_feature(image, method) for image in self._images(method)), strict=True
        )
        vector = unit(np.concatenate(vectors))
        if not vector.any():
            return None
        picture = np.maximum(pictures[0], 0) * (255 / max(pictures[0].max(), 1e-6))
        energy = picture.round().astype(np.uint8)
        return Gait(vector, energy, self.view, self.quality, self.rhythm.cycles, self.signature)

    @cached_property
    def signature(self) -> np.ndarray:
        return signature(self.silhouettes, self.times)

    def _images(self, method: GaitMethod) -> Iterator[np.ndarray]:
        used = slice(self.rhythm.frames if method.cycles == "cut" else None)
        silhouettes, times = self.silhouettes[used], self.times[used]
        weights = self.rhythm.phase_weights(times) if method.cycles == "weigh" else np.ones(len(times))
        for kind in method.images:
            if kind == "gei":
                yield gait_energy(silhouettes, weights)
            else:
                image = active_energy(silhouettes, times, weights, method.lag, method.first_frame)
                yield denoise(image, method.noise == "body") if method.noise else image


def pooled(walks: Sequence[Gait]) -> Gait:
    """One person's walks as one, with the best one's picture and view. The vectors are plain means."""
    qualities = np.array([walk.quality for walk in walks], np.float32)
    shares = qualities / qualities.sum()
    return replace(
        walks[int(qualities.argmax())],
        vector=shares @ np.array([walk.vector for walk in walks]),
        signature=shares @ np.array([walk.signature for walk in walks]),
        views=tuple((shares @ np.array([view_shares(walk.view) for walk in walks])).round(3).tolist()),
        quality=min(1.0, float(qualities.sum())),
    )


def describe_gait(
    silhouettes: np.ndarray, times: np.ndarray, boxes: np.ndarray, method: GaitMethod = DEFAULT_METHOD
) -> Gait | None:
    """Describes one unbroken run. Gives None for fewer than five silhouettes, or ones that never change.

    Args:
        silhouettes: N × 64 × 44, from `normalise_silhouette`.
        times: N rising times in seconds, which need not be evenly spaced.
        boxes: N × 4; left, top, right and bottom in pixels of the frame.
    """
    run = measure_run(silhouettes, times, boxes)
    return run.describe(method) if run else None


def measure_run(silhouettes: np.ndarray, times: np.ndarray, boxes: np.ndarray) -> Run | None:
    """The first half of `describe_gait`, for describing one run by several methods."""
    if len(silhouettes) < FEWEST_SILHOUETTES:
        return None
    silhouettes = np.asarray(silhouettes, np.float32)
    times, boxes = np.asarray(times, float), np.asarray(boxes, float)
    _check_run(silhouettes, times, boxes)
    if (silhouettes == silhouettes[0]).all():
        return None
    times = times - times[0]
    heading, rhythm = estimate_heading(times, boxes), find_rhythm(silhouettes, times)
    if heading.needs_mirroring:
        silhouettes = mirror(silhouettes)
    return Run(silhouettes, times, rhythm, heading.view, _quality(times, boxes, heading, rhythm))


def _check_run(silhouettes: np.ndarray, times: np.ndarray, boxes: np.ndarray) -> None:
    count = len(silhouettes)
    if (silhouettes.shape, times.shape, boxes.shape) != ((count, HEIGHT, WIDTH), (count,), (count, 4)):
        raise InputError(
            f"A walk needs N × {HEIGHT} × {WIDTH} silhouettes, N times and N × 4 boxes, "
            f"but the shapes are {silhouettes.shape}, {times.shape} and {boxes.shape}."
        )
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        raise InputError("The times of a walk's silhouettes must be finite and rising.")
    if not (np.isfinite(boxes).all() and (boxes[:, 3] > boxes[:, 1]).all()):
        raise InputError("A walk's boxes must be finite, with each bottom below its top.")


def _quality(times: np.ndarray, boxes: np.ndarray, heading: Heading, rhythm: Rhythm) -> float:
    """The product of five factors, each rising from useless to ample."""
    factors = (
        np.interp(times[-1], (0.5, 2.0), (0, 1)),  # seconds
        np.interp((len(times) - 1) / times[-1], (3, 8), (0, 1)),  # silhouettes a second
        np.interp(np.median(boxes[:, 3] - boxes[:, 1]), (24, HEIGHT), (0, 1)),  # pixels
        np.interp(heading.speed, (0.1, 0.35), (0, 1)),  # body heights a second
        # The legs' outline changes little head-on, so a missing period counts only against side views.
        1 if rhythm.cycles else np.interp(abs(heading.view), (30, 60), (0.4, 0.8)),
    )
    return float(np.prod(factors))
