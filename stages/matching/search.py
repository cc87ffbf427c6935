"""Finds who in the gallery looks like a photo, a clip or a sighting."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from stages.matching.matcher import Matcher
from stages.matching.model import CONFIDENT
from stages.matching.pool import TrackletPool, nearest_of
from stages.matching.solution import Evidence, Solution
from stages.matching.tracklet import Tracklet

_SHORTLIST, _PEOPLE = 300, 100
# Look-alikes, or two numbers of one person, share the probability. Those with this much count together.
_LIKELY = 0.1


@dataclass(frozen=True)
class Found:
    """One person, or one undecided track. `sightings` has the most alike first."""

    sightings: list[Tracklet]
    evidence: Evidence
    confident: bool


def search(matcher: Matcher, probe: Tracklet, among: Collection[int] | None = None) -> list[Found]:
    """Ranks the gallery's people against a probe.

    The likeliest first. It also lists the nearest `among` these serial numbers, which changes nothing
    about the others.
    """
    matcher.learn()
    listed = _by_person(matcher.pool, probe, None)
    evidence = _weighed(matcher, probe, listed)
    likely = {person: each.probability for person, each in evidence.items() if each.probability >= _LIKELY}
    matches = likely if sum(likely.values()) >= CONFIDENT else {}
    if among is not None:
        for person, own in _by_person(matcher.pool, probe, among).items():
            listed[person] = list(dict.fromkeys([*listed.get(person, ()), *own]))
        if listed.keys() - evidence.keys():
            evidence = _weighed(matcher, probe, listed) | evidence
    found = [Found(own, evidence[person], person in matches) for person, own in listed.items()]
    return sorted(found, key=lambda each: -sum(each.evidence.log_odds.values()))


def _weighed(
    matcher: Matcher, probe: Tracklet, listed: dict[int | str, list[Tracklet]]
) -> dict[int | str, Evidence]:
    nearest = [own[0] for own in listed.values()]
    undecided = [tracklet for tracklet in nearest if not tracklet.identity]
    people = {tracklet.identity: tracklet.serial for tracklet in nearest if tracklet.identity}
    solution = Solution(matcher.site, matcher.pool, [probe, *undecided], people, searching=True)
    groups = {group[0].person: index for index, group in enumerate(solution.groups) if index}
    return dict(zip(groups, solution.evidence([0], groups.values()), strict=True))


def _by_person(
    pool: TrackletPool, probe: Tracklet, among: Collection[int] | None
) -> dict[int | str, list[Tracklet]]:
    alike = pool.load(pool.nearest("sightings", probe.appearance, _SHORTLIST, among))
    alike += [each for each in pool.open.values() if among is None or each.serial in among]
    people: dict[int | str, list[Tracklet]] = defaultdict(list)
    for tracklet in nearest_of(list(dict.fromkeys(alike)), probe.appearance, _SHORTLIST):
        if tracklet.id != probe.id and (tracklet.person in people or len(people) < _PEOPLE):
            people[tracklet.person].append(tracklet)
    return dict(people)
