"""Weak leads: someone new whose walk is that of a person seen long ago, in other clothes."""

import math

from stages.gait import comparable_views
from stages.matching.entry import Entry, travel_seconds
from stages.matching.looks import Looks
from stages.matching.roster import Roster
from stages.vectors import unit

# Gait alone is weak, so it needs many deviations, and is asked only once clothes may have changed.
_SPREAD, _DEVIATIONS, _MARGIN, _SECONDS = 0.16, 2.0, 0.8, 6 * 3600
_SHORTLIST = 8


def same_walker(entry: Entry, roster: Roster, looks: Looks) -> Entry | None:
    """A sighting whose walk is like this one's, when nobody else's is."""
    walk, usual = entry.walk, looks.usual_walk
    if not (walk and entry.timed) or usual is None or roster.exemplars(entry.identity, count=2) != [entry]:
        return None
    best: dict[int, tuple[float, Entry]] = {}
    for other in reversed(roster.walks_like(walk.vector, _SHORTLIST)):
        theirs = other.walk
        if other is not entry and other.identity and theirs and comparable_views(walk.view, theirs.view):
            best[other.identity] = float(unit(walk.vector - usual) @ unit(theirs.vector - usual)), other
    if not best:
        return None
    (cosine, source), *others = sorted(best.values(), key=lambda each: -each[0])
    # The best of many strangers' scores rises with the root of the logarithm of their number.
    chance = math.sqrt(2 * math.log(len(roster.identities))) + _DEVIATIONS
    bar = max([_SPREAD * chance, *(each + _SPREAD * _MARGIN for each, _ in others)])
    person = roster.exemplars(source.identity)
    long_ago = all(each.timed and travel_seconds(each, entry) >= _SECONDS for each in person)
    return source if cosine >= bar and long_ago else None
