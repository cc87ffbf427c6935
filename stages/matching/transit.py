"""Whom to expect at a camera, from who was near lately and how long journeys at this site take."""

from collections.abc import Sequence

import numpy as np

from stages.matching.tracklet import OVERLAP_SECONDS

_HALF_SECONDS, _OLD_SHARE = 5.0, 0.15
# The first bin of gaps holds sightings that were in view at once. Each further one is half as long again.
_BINS, _GROWTH = 32, 1.5
# What is assumed of a new site counts for this many sightings, journeys of one length, and pairs at once.
_ASSUMED_SIGHTINGS, _ASSUMED_JOURNEYS, _ASSUMED_PAIRS = 20, 1, 4


def recency(gaps: np.ndarray) -> np.ndarray:
    """How the chance of being seen again fades with the seconds since, at an unknown site."""
    return _HALF_SECONDS / (np.maximum(gaps, 0) + _HALF_SECONDS)


def _bins(gaps: np.ndarray) -> np.ndarray:
    later = 1 + np.log1p(np.maximum(gaps, 0)) / np.log(_GROWTH)
    return np.minimum(later, _BINS - 1).astype(int) * (gaps > -OVERLAP_SECONDS)


class Transit:
    """Compares the journeys that people made with those that chance would give.

    It learns from N sightings in the order in which they were first seen: each one's camera, start, end and
    person, and whether it was that person's first.

    Attributes:
        new_share: of sightings, those that show someone new.
        old_share: of the others, those whose person had not been seen lately.
        separation: for each pair of cameras, the log odds against being in both views at once.
    """

    def __init__(
        self,
        cameras: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        people: np.ndarray,
        firsts: Sequence[bool],
        overlap: np.ndarray,
    ) -> None:
        count, new = len(overlap), np.array(firsts, bool)
        gaps = np.maximum(starts[:, None], starts) - np.minimum(ends[:, None], ends)
        earlier = np.tri(len(gaps), k=-1, dtype=bool)
        same = earlier & (people[:, None] == people)
        returns = np.flatnonzero(same.any(axis=1))
        self.new_share = (new.sum() + _ASSUMED_SIGHTINGS / 2) / (len(new) + _ASSUMED_SIGHTINGS)
        # The first of these sightings have no earlier ones here, however lately their people were seen.
        late = len(new) // 2
        old = ~new[late:] & ~same[late:].any(axis=1)
        self.old_share = (old.sum() + _OLD_SHARE * _ASSUMED_SIGHTINGS) / (
            (~new[late:]).sum() + _ASSUMED_SIGHTINGS
        )

        routes, route_of = np.unique(cameras * count + cameras[:, None], return_inverse=True)
        self._rows = np.full((count, count), len(routes))
        self._rows.flat[routes] = np.arange(len(routes))
        cells = route_of.reshape(gaps.shape) * _BINS + _bins(gaps)

        def tally(which: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(which, weights, (len(routes) + 1) * _BINS).reshape(-1, _BINS).astype(float)

        beside = (cameras[:, None] == cameras) & (gaps < -OVERLAP_SECONDS) & ~same
        chances = (recency(gaps) * (earlier & ~beside))[returns]
        expected = tally(cells[returns].ravel(), (chances / chances.sum(axis=1, keepdims=True)).ravel())
        previous = np.where(same[returns], gaps[returns], np.inf).argmin(axis=1) if len(returns) else returns
        observed = tally(cells[returns, previous])
        observed, expected = _smoothed(observed), _smoothed(expected)
        # A route with few journeys of its own is taken to be like the rest of the site.
        site = _ratio(observed.sum(axis=0), expected.sum(axis=0))
        self._ratios = site * _ratio(observed, site * expected)

        pairs, kin = (tally(cells[which])[self._rows] for which in (earlier, same))
        pairs, kin = pairs + pairs.swapaxes(0, 1), kin + kin.swapaxes(0, 1)
        by_chance = pairs[..., 0] * kin.sum(axis=2) / np.maximum(pairs.sum(axis=2), 1)
        # Two deviations less, so that a few pairs do not part cameras that overlap.
        by_chance -= np.minimum(by_chance, 2 * np.sqrt(by_chance))
        self.separation = (
            np.log((by_chance + _ASSUMED_PAIRS) / (kin[..., 0] + _ASSUMED_PAIRS)).clip(0) * ~overlap
        )

    def chance(self, sources: np.ndarray, arrivals: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The chance of being seen again after a gap: `recency`, corrected for each pair of cameras."""
        return recency(gaps) * self._ratios[self._rows[sources, arrivals], _bins(gaps)]


def _ratio(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (observed + _ASSUMED_JOURNEYS) / (expected + _ASSUMED_JOURNEYS)


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Each bin of travel times shares with its neighbours."""
    smooth = counts.copy()
    smooth[:, 2:] += counts[:, 1:-1] / 2
    smooth[:, 1:-1] += counts[:, 2:] / 2
    return smooth
