"""Says how each of a person's sightings came to be theirs: by the matcher, or on an operator's word."""

from collections.abc import Iterator, Sequence

from pipeline.gallery import tables
from pipeline.gallery.decisions import Decision
from pipeline.gallery.reading import numbered_rows
from pipeline.gallery.store import Snapshot
from pipeline.service.views import JsonObject

_WORDS = {
    "confirmed": "Confirmed as the same person as {other}",
    "merged": "Merged in from {other}",
    "split": "Split off from {other}",
}


def links_of(snapshot: Snapshot, own: Sequence[JsonObject]) -> list[JsonObject]:
    """For one person's rows, the oldest first: the `link` of each in a word, and in sentences."""
    numbers = sorted({number for each in own for number in each["pins"]})
    decisions = map(Decision.from_facts, numbered_rows(snapshot, tables.DECISIONS, numbers))
    places = {each["serial"]: place for place, each in enumerate(own)}
    links: list[JsonObject] = [
        {"link": "automatic" if place else "first", "link_words": []} for place in places.values()
    ]
    for decision in (each for each in decisions if each.state == "standing"):
        for serial, link, other in _rulings(decision, places):
            if serial in places:
                words = f"{_WORDS[link].format(other=other)}, by {decision.who} (decision {decision.number})"
                links[places[serial]]["link"] = link
                links[places[serial]]["link_words"].append(words)
    return links


def _rulings(decision: Decision, places: dict[int, int]) -> Iterator[tuple[int, str, str]]:
    """A merge pins everyone, but vouches only for those whom it moved. A confirmation, for its two."""
    for former, _, serials in decision.ruling.moves:
        link = "split" if decision.ruling.created else "merged"
        yield from ((each, link, f"person {former}" if former else "an undecided track") for each in serials)
    for _, *ends in decision.ruling.links if decision.action == "confirm" else ():
        earlier, later = sorted(ends, key=lambda serial: places.get(serial, -1))
        other = (
            f"sighting {places[earlier] + 1}" if earlier in places else "a picture that is not listed here"
        )
        yield later, "confirmed", other
