"""Who in the gallery looks like a photo, a clip or a sighting."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from stages.matching.entry import Entry
from stages.matching.matcher import Matcher
from stages.matching.model import CONFIDENT
from stages.matching.roster import nearest_of
from stages.matching.solution import Evidence, Solution

_SHORTLIST, _PEOPLE = 300, 100
# Look-alikes, or two numbers of one person, share the probability. Those with this much count together.
_LIKELY = 0.1


@dataclass(frozen=True)
class Found:
    """One person, or one undecided track. `sightings` has the most alike first."""

    sightings: list[Entry]
    evidence: Evidence
    confident: bool


def search(matcher: Matcher, probe: Entry, wanted: Callable[[Entry], bool] | None = None) -> list[Found]:
    """The likeliest first. `wanted` chooses the sightings to list, and leaves the probabilities alone."""
    matcher.learn()
    rivals = listed = _by_person(matcher.roster.sightings_like(probe.appearance, _SHORTLIST), probe)
    if wanted:
        passed = list(filter(wanted, matcher.entries.values()))
        listed = _by_person(nearest_of(passed, probe.appearance, _SHORTLIST), probe)
    nearest = [own[0] for own in (listed | rivals).values()]
    undecided = [entry for entry in nearest if not entry.identity]
    people = {entry.identity: entry.serial for entry in nearest if entry.identity}
    solution = Solution(matcher.site, matcher.roster, [probe, *undecided], people, searching=True)
    groups = {group[0].person: index for index, group in enumerate(solution.groups) if index}
    evidence = dict(zip(groups, solution.evidence([0], groups.values()), strict=True))
    likely = {person: each.probability for person, each in evidence.items() if each.probability >= _LIKELY}
    matches = likely if sum(likely.values()) >= CONFIDENT else {}
    found = [Found(own, evidence[person], person in matches) for person, own in listed.items()]
    return sorted(found, key=lambda each: -sum(each.evidence.log_odds.values()))


def _by_person(nearest_first: list[Entry], probe: Entry) -> dict[int | str, list[Entry]]:
    people: dict[int | str, list[Entry]] = defaultdict(list)
    for entry in nearest_first:
        if entry.id != probe.id and (entry.person in people or len(people) < _PEOPLE):
            people[entry.person].append(entry)
    return dict(people)
