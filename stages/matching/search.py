"""Who in the gallery looks like a photo, a clip or a sighting."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from stages.matching.entry import Entry
from stages.matching.matcher import Matcher
from stages.matching.roster import nearest_of
from stages.matching.scoring import Evidence

_SHORTLIST = 300


@dataclass(frozen=True)
class Found:
    """One person, or one undecided track. `sightings` has the most alike first."""

    sightings: list[Entry]
    evidence: Evidence
    confident: bool


def search(matcher: Matcher, probe: Entry, wanted: Callable[[Entry], bool] | None = None) -> list[Found]:
    """The most alike first. Only `wanted` sightings are compared, and never the probe itself."""
    matcher.learn()
    if wanted:
        near = nearest_of(list(filter(wanted, matcher.entries.values())), probe, _SHORTLIST)
    else:
        near = matcher.roster.near(probe, _SHORTLIST)
    people = defaultdict(list)
    for entry in dict.fromkeys(near):
        if entry.id != probe.id:
            people[entry.person].append(entry)
    found = []
    for sightings in people.values():
        evidence = matcher.scorer.compare(probe, sightings)
        possible = not any(probe.seen_with(other) or probe.told_apart(other) for other in sightings)
        confident = possible and evidence.deviations >= matcher.needed
        found.append(Found(nearest_first(sightings, probe), evidence, confident))
    return sorted(found, key=lambda each: (not each.confident, -each.evidence.score))


def nearest_first(entries: list[Entry], probe: Entry) -> list[Entry]:
    return sorted(entries, key=lambda entry: -float(entry.appearance @ probe.appearance))
