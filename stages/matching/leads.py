"""Weak leads: someone new whose walk is that of a person seen long ago, in other clothes."""

import math

from stages.matching.pool import TrackletPool
from stages.matching.tracklet import Tracklet, travel_seconds
from stages.matching.walks import UsualWalk

# Gait alone is weak, so it needs a high z-score, and is asked only once clothes may have changed.
_SPREAD, _Z_SCORE, _MARGIN, _SECONDS = 0.16, 2.0, 0.8, 6 * 3600
_SHORTLIST = 8


def same_walker(tracklet: Tracklet, pool: TrackletPool, walks: UsualWalk) -> Tracklet | None:
    """A sighting whose walk is like this one's, when nobody else's is."""
    walk = tracklet.walk
    if not (walk and tracklet.timed) or pool.exemplars(tracklet.identity, count=2) != [tracklet]:
        return None
    best: dict[int, tuple[float, Tracklet]] = {}
    for other in reversed(pool.load(pool.nearest("walks", walk.vector, _SHORTLIST))):
        if (
            other is not tracklet
            and other.identity
            and (cosine := walks.cosine(walk, other.walk)) is not None
        ):
            best[other.identity] = cosine, other
    if not best:
        return None
    (cosine, source), *others = sorted(best.values(), key=lambda each: -each[0])
    # The best of many impostors' scores rises with the root of the logarithm of their number.
    chance = math.sqrt(2 * math.log(pool.people)) + _Z_SCORE
    bar = max([_SPREAD * chance, *(each + _SPREAD * _MARGIN for each, _ in others)])
    person = pool.exemplars(source.identity)
    long_ago = all(each.timed and travel_seconds(each, tracklet) >= _SECONDS for each in person)
    return source if cosine >= bar and long_ago else None
