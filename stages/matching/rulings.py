"""An operator's decisions on who is who. The matcher keeps to them afterwards."""

from collections.abc import Sequence

from stages.matching.entry import Entry
from stages.matching.matcher import Matcher
from stages.records import Sighting


def enrol(matcher: Matcher, sighting: Sighting) -> Entry:
    """Gives it a number of its own, since a guess would put a name on a stranger."""
    entry = Entry.of(sighting, matcher.next_serial)
    entry.identity, entry.pinned = matcher.new_identity(), True
    matcher.restore([entry], settled=True)
    return entry


def merge(matcher: Matcher, kept: int, absorbed: int) -> list[Entry]:
    """Gives the entries that changed."""
    matcher.roster.merge(kept, absorbed)
    everyone = matcher.roster.sightings_of(kept)
    ids = {entry.id for entry in everyone}
    for entry in everyone:
        entry.pinned, entry.apart = True, [other for other in entry.apart if other not in ids]
    return everyone


def split(matcher: Matcher, leaving: Sequence[Entry]) -> int:
    """Gives these sightings of one person a new number."""
    before, identity = leaving[0].identity, matcher.new_identity()
    for entry in leaving:
        matcher.roster.assign(entry, identity)
    staying = [entry.id for entry in matcher.roster.latest(before)]
    for entry in leaving:
        entry.pinned, entry.apart = True, [*entry.apart, *staying]
    return identity


def followers(matcher: Matcher, source: Entry, arrival: Entry) -> list[Entry]:
    """The arrival of a wrong hand-off, and the later sightings that are more like it than like the source."""
    matcher.learn()

    def likeness(entry: Entry, other: Entry) -> float:
        return matcher.scorer.compare(entry, [other]).score

    return [arrival] + [
        entry
        for entry in matcher.roster.sightings_of(arrival.identity or 0)
        if entry is not source and arrival.began_before(entry)
        if likeness(entry, arrival) > likeness(entry, source)
    ]
