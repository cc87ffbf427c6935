"""What a site's hand-offs say of gait's worth, and of the time between cameras."""

from collections import defaultdict

import numpy as np

from stages.calibration.examples import Examples
from stages.fusion import THETA
from stages.matching.model import WEIGHTS
from stages.matching.tracklet import travel_seconds
from stages.matching.walks import UsualWalk

_FEWEST_WALK_PAIRS, _FEWEST_JOURNEYS = 30, 15
_MOST_PAIRS = 20_000
_LARGEST_THETA = 1.5


def fit_theta(examples: Examples, placed: np.ndarray) -> float | None:
    """The θ that parts hand-offs from impostors best, given each track's calibrated vector.

    Appearance chose those hand-offs, which flatters it, so θ errs on the low side.
    """
    walks = {row: tracklet.walk for row, tracklet in enumerate(examples.tracklets) if tracklet.walk}
    usual = UsualWalk([*walks.values()])
    vectors = {row: vector for row, walk in walks.items() if (vector := usual.place(walk)) is not None}

    def cosines(pairs: np.ndarray) -> np.ndarray:
        return np.array(
            [
                (placed[a] @ placed[b], vectors[a] @ vectors[b], min(walks[a].quality, walks[b].quality))
                for a, b in np.argwhere(pairs)[:_MOST_PAIRS].tolist()
                if a in vectors and b in vectors
            ]
        )

    same, impostors = cosines(examples.matched), cosines(examples.impostors)
    if min(len(same), len(impostors)) < _FEWEST_WALK_PAIRS:
        return None
    # Fisher's weights for two independent scores. The matcher weighs gait by (θ / THETA)² × its quality.
    appearance, gait = (same.mean(axis=0) - impostors.mean(axis=0))[:2] / (
        same.var(axis=0) + impostors.var(axis=0)
    )[:2]
    share = gait / max(appearance, 1e-9) / same[:, 2].mean() * WEIGHTS["likeness"] / WEIGHTS["gait"]
    return round(min(THETA * float(np.sqrt(max(share, 0))), _LARGEST_THETA), 2)


def usual_travel(examples: Examples) -> dict[tuple[str, str], tuple[float, float]]:
    """For each well-used route, the seconds that nearly all journeys take, with room to spare."""
    journeys = defaultdict(list)
    for pair in np.argwhere(examples.matched).tolist():
        source, arrival = sorted(
            (examples.tracklets[row] for row in pair), key=lambda tracklet: tracklet.start
        )
        if source.timed and arrival.timed:
            journeys[source.camera, arrival.camera].append(travel_seconds(source, arrival))
    usual = {}
    for route, seconds in sorted(journeys.items()):
        if len(seconds) >= _FEWEST_JOURNEYS:
            least, most = np.quantile(seconds, (0.02, 0.98)).tolist()
            usual[route] = round(least - abs(least) / 3 - 1, 1), round(most + abs(most) / 2 + 5, 1)
    return usual
