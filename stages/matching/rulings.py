"""An operator's decisions on who is who. The matcher keeps to them afterwards."""

from collections.abc import Sequence

from stages.matching.entry import Entry
from stages.matching.matcher import Matcher
from stages.records import Sighting


def enrol(matcher: Matcher, sighting: Sighting) -> Entry:
    """Gives it a number of its own, since a guess would put a name on a stranger."""
    entry = Entry.of(sighting, matcher.next_serial, identity=matcher.new_identity(), pinned=True)
    matcher.restore([entry], settled=True)
    return entry


def merge(matcher: Matcher, kept: int, absorbed: int) -> list[Entry]:
    """Gives the entries that changed."""
    matcher.merge(kept, absorbed)
    everyone = matcher.roster.sightings_of(kept)
    ids = {entry.id for entry in everyone}
    for entry in everyone:
        entry.pinned, entry.apart = True, [other for other in entry.apart if other not in ids]
    return everyone


def split(matcher: Matcher, leaving: Sequence[Entry]) -> int:
    """Gives these sightings of one person a new number."""
    roster, before, identity = matcher.roster, leaving[0].identity, matcher.new_identity()
    for entry in leaving:
        roster.assign(entry, identity)
    for entry in leaving:
        # They are pinned to one another, so it is enough that one of them lists all who stay.
        staying = roster.sightings_of(before) if entry is leaving[-1] else roster.exemplars(before)
        _part(matcher, entry, staying)
    return identity


def confirm(matcher: Matcher, source: Entry, arrival: Entry) -> None:
    """For two sightings that share an identity, or of which one has none yet."""
    identity = source.identity or arrival.identity or matcher.new_identity()
    for entry in (source, arrival):
        matcher.roster.assign(entry, identity)
        entry.pinned, entry.apart = True, [key for key in entry.apart if key not in (source.id, arrival.id)]


def reject(matcher: Matcher, source: Entry, arrival: Entry) -> None:
    """For two sightings that do not share an identity."""
    _part(matcher, arrival, [source])


def _part(matcher: Matcher, entry: Entry, others: Sequence[Entry]) -> None:
    entry.pinned = entry.identity is not None
    entry.apart = list(dict.fromkeys([*entry.apart, *(other.id for other in others)]))
    matcher.roster.oppose(entry)


def followers(matcher: Matcher, source: Entry, arrival: Entry) -> list[Entry]:
    """The arrival of a wrong hand-off, and the later sightings that are more like it than like the source."""
    matcher.learn()
    person = matcher.roster.sightings_of(arrival.identity)
    later = [entry for entry in person if entry is not source and arrival.began_before(entry)]
    new, old, *vectors = matcher.site.looks.place([arrival, source, *later])
    return [arrival, *(entry for entry, own in zip(later, vectors, strict=True) if own @ new > own @ old)]
