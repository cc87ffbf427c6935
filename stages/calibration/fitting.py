"""XQDA or k-XQDA from a site's tracks. The constants were chosen on Market-1501's training people."""

from collections import Counter

import numpy as np

from stages.calibration.examples import Examples
from stages.matching.calibration import Calibration, normalised
from stages.metric.embedding import Metric
from stages.metric.products import squared_distances
from stages.metric.xqda import solve
from stages.vectors import unit

# With this many people, half of a camera's own mean counts, and half of its own variance.
_MEAN_PEOPLE, _VARIANCE_PEOPLE = 5, 40
# Against the mean variance within a track.
_REGULARISATION = 4.0
# One person's tracks on two cameras differ more than the frames of one track do. So the same-person
# covariance takes in this share of everyone's, and pairs across cameras count this many times over.
_BEYOND_TRACKS, _ACROSS_CAMERAS, _HALF_TRUSTED_PAIRS = 0.3, 6.0, 100
_LINKING_ROUNDS = 2
_IMPOSTOR_QUANTILE = 0.995
# The kernel's centres are means of several people, so that a calibration holds nobody's vector.
_MOST_CENTRES, _PEOPLE_IN_A_CENTRE = 768, 3


def fit(examples: Examples, model: str, kind: str) -> Calibration:
    """The cameras' looks and the metric. `kind` is xqda or kxqda."""
    looks, lengths = _looks(examples), np.array([len(shots) for shots in examples.shots])
    cameras = np.repeat(examples.cameras, lengths).tolist()
    shots, starts = normalised(np.concatenate(examples.shots), cameras, looks), np.cumsum(lengths) - lengths
    support, width, basis = None, 0.0, np.eye(shots.shape[1], dtype=np.float32)
    if kind == "kxqda":
        support = _kernel_centres(np.add.reduceat(shots, starts) / lengths[:, None], examples.people)
        distances = squared_distances(shots, support)
        width = float(distances.mean())
        shots = np.exp(distances / -width)
        # Nyström's basis, in which one ridge suits the kernel's space as it does the plain one.
        powers, directions = np.linalg.eigh(np.exp(squared_distances(support, support) / -width))
        kept = powers > 1e-6 * powers[-1]
        basis = directions[:, kept] / np.sqrt(powers[kept])
    mean = shots.mean(axis=0)
    shots = (shots - mean) @ basis
    tracks = np.add.reduceat(shots, starts) / lengths[:, None]
    # Scaled so that their covariance is that of the differences between two frames.
    scales = np.repeat(np.sqrt(2 * lengths / np.maximum(lengths - 1, 1)), lengths)[:, None]
    changes = ((shots - np.repeat(tracks, lengths, axis=0)) * scales)[np.repeat(lengths > 1, lengths)]
    within, different = _covariance(changes), 2 * _covariance(shots)
    ridge = _REGULARISATION * np.trace(within) / len(within) + 1e-9

    def projection(links: np.ndarray) -> np.ndarray:
        first, second = np.nonzero(links)
        trust = _ACROSS_CAMERAS * len(first) / (len(first) + _HALF_TRUSTED_PAIRS)
        same = within + _BEYOND_TRACKS * different + trust * _covariance(tracks[first] - tracks[second])
        # Adding `same` keeps directions in which a few people happen not to differ.
        return solve(same, different + same + ridge * np.eye(len(same)), ridge)

    links = examples.confirmed
    for _ in range(_LINKING_ROUNDS):
        placed = unit(tracks @ projection(links)).astype(np.float32)
        links = examples.confirmed | confident_pairs(placed @ placed.T, examples)
    metric = Metric(mean.astype(np.float32), (basis @ projection(links)).astype(np.float32), support, width)
    return Calibration(model, looks, metric)


def _covariance(rows: np.ndarray) -> np.ndarray:
    return (rows.T @ rows).astype(np.float64) / max(1, len(rows))


def _looks(examples: Examples) -> dict[str, np.ndarray]:
    """Each person counts once for a camera, however often they pass."""
    means, cameras = examples.means, np.array(examples.cameras)
    visits = list(zip(examples.cameras, examples.people, strict=True))
    counts = Counter(visits)
    weights = np.array([1 / counts[visit] for visit in visits], np.float32)

    def by_camera(rows: np.ndarray, half: float) -> dict[str, np.ndarray]:
        site = weights @ rows / weights.sum()
        owns = {camera: weights * (cameras == camera) for camera in sorted(set(examples.cameras))}
        return {"": site} | {
            name: (own @ rows + half * site) / (own.sum() + half) for name, own in owns.items()
        }

    centres = by_camera(means, _MEAN_PEOPLE)
    tracks = zip(examples.shots, examples.cameras, strict=True)
    squares = np.array([((shots - centres[camera]) ** 2).mean(axis=0) for shots, camera in tracks])
    # The floor spares values that hardly vary.
    variances = by_camera(squares + 0.01 * squares.mean() + 1e-12, _VARIANCE_PEOPLE)
    return {name: np.array([centres[name], np.sqrt(variances[""] / variances[name])]) for name in centres}


def _kernel_centres(tracks: np.ndarray, people: list[int | str]) -> np.ndarray:
    count = min(_MOST_CENTRES, len(people))
    seeds, centres = np.random.default_rng(0).choice(tracks, count, replace=False), []
    for order in np.argsort(squared_distances(seeds, tracks), axis=1):
        nearest: dict[int | str, int] = {}
        for row in order:
            nearest.setdefault(people[row], row)
            if len(nearest) == _PEOPLE_IN_A_CENTRE:
                break
        centres.append(tracks[list(nearest.values())].mean(axis=0))
    return np.array(centres, np.float32)


def confident_pairs(cosines: np.ndarray, examples: Examples) -> np.ndarray:
    """Confident hand-offs: tracks that are each other's best on the other's camera, far above impostors."""
    cameras, best = np.array(examples.cameras), np.zeros(cosines.shape, bool)
    for camera in set(examples.cameras):
        columns = np.flatnonzero(cameras == camera)
        best[np.arange(len(best)), columns[cosines[:, columns].argmax(axis=1)]] = True
    unlike = cosines[examples.impostors] if examples.impostors.any() else cosines
    return np.triu(
        best & best.T & (cosines > np.quantile(unlike, _IMPOSTOR_QUANTILE)) & ~examples.impostors, 1
    )
