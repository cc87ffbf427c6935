"""From a solution's clusters to identity numbers, which change as little as they can."""

from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from stages.matching.solution import Solution
from stages.matching.tracklet import Tracklet

# The summed quality of crops that makes someone new a person. With less, a track stays undecided.
_ENOUGH_IN_VIEW, _ENOUGH_ENDED = 3.0, 0.3


@dataclass
class Numbers:
    """The identity of each free sighting, and the identities that are absorbed, with those that keep them."""

    assigned: dict[Tracklet, int | None] = field(default_factory=dict)
    absorbed: dict[int, int] = field(default_factory=dict)


def number(
    solution: Solution, named: Container[int], new_identity: Callable[[], int], guess: bool
) -> Numbers:
    """Gives each cluster an identity.

    A sighting that may be either of two people stays unknown, unless `guess` asks for the likelier.
    """
    numbers, free, clusters = Numbers(), solution.free, solution.clusters()
    kept: dict[int, int] = {}
    claims: Counter[tuple[int, int]] = Counter()
    founders = {
        tracklet.identity: tracklet for tracklet in sorted(free, key=lambda tracklet: -tracklet.serial)
    }
    for place, cluster in enumerate(clusters):
        if known := [solution.identities[index] for index in cluster if index >= len(free)]:
            kept[place] = min(known, key=lambda identity: (identity not in named, identity))
            numbers.absorbed |= {
                each: kept[place] for each in known if each != kept[place] and each not in named
            }
        for index in cluster:
            if index < len(free) and (identity := free[index].identity) and identity not in solution.rests:
                claims[place, identity] += round(100 * free[index].weight) * (
                    1 + (founders[identity] is free[index])
                )
    for place, cluster in enumerate(clusters):
        # A number whose sightings are all free goes with most of them, and its first counts double.
        own = [i for (p, i), weight in claims.items() if p == place and _holder(claims, i) == place]
        if place not in kept and own:
            kept[place] = min(own)
        tracklets = [free[index] for index in cluster if index < len(free)]
        enough = _ENOUGH_ENDED if any(tracklet.final for tracklet in tracklets) else _ENOUGH_IN_VIEW
        if place not in kept and sum(tracklet.weight for tracklet in tracklets) >= enough:
            kept[place] = new_identity()
        numbers.assigned |= dict.fromkeys(tracklets, kept.get(place))

    joining = [
        index for index, tracklet in enumerate(free) if not tracklet.identity and numbers.assigned[tracklet]
    ]
    if joining and not guess:
        for index, chances in zip(joining, solution.chances(*([index] for index in joining)), strict=True):
            if 0 < chances[solution.labels[index]] < 0.5:
                numbers.assigned[free[index]] = None
    for identity in {identity for _, identity in claims} - set(kept.values()):
        if keeper := kept.get(_holder(claims, identity)):
            numbers.absorbed[identity] = keeper
    return numbers


def _holder(claims: Counter[tuple[int, int]], identity: int) -> int:
    return max((key for key in claims if key[1] == identity), key=claims.__getitem__)[0]
