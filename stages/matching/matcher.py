"""Decides who is who. It takes sightings, keeps to operators' constraints, and gives what changed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from stages.matching.announcing import Announcer, Handoff, is_ripe
from stages.matching.appearance import SAMPLE_SIZE
from stages.matching.continuity import LONGEST_GAP_SECONDS
from stages.matching.evidence import SiteModel, SiteSample
from stages.matching.numbering import number
from stages.matching.pool import TrackletPool, nearest_of
from stages.matching.solution import Solution
from stages.matching.tracklet import NO_CAMERA, SOLID_WEIGHT, Progress, Tracklet, travel_seconds
from stages.records import Sighting

# The sightings that may be a new one's neighbours in time, and those that the last pass decides together.
_NEIGHBOURS, _WINDOW = 32, 160
# For one revision: the likest neighbours, people and watched people that are compared with it; and the
# neighbours, and sightings of each of the likest people, that may change identity with it.
_NEAR, _PEOPLE, _WATCHED, _FREE_NEAR, _FREE_OF_PERSON = 10, 8, 4, 5, 8
# A revision is news if its crops or its length have grown by these factors, or its vector has turned.
_MORE_CROPS, _LONGER, _SAME_COSINE = 1.45, 2.0, 0.95


@dataclass
class Outcome:
    """What one step led to.

    Attributes:
        cause: the sighting whose revision it was, or the last one of a pass over many.
        moved: the tracklets that left a person who remains, with that person's identity.
        merged: an identity, another that has been found to be the same person, and a sighting of them.
        withdrawn: arrivals whose earlier hand-off no longer holds.
        lead: someone in other clothes who walks the same way. The identities stay apart.
        watched: the watched people that a tracklet has newly come to resemble.
    """

    cause: Tracklet
    moved: list[tuple[Tracklet, int]] = field(default_factory=list)
    merged: list[tuple[int, int, Tracklet]] = field(default_factory=list)
    withdrawn: list[Tracklet] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)
    lead: Handoff | None = None
    watched: list[Handoff] = field(default_factory=list)


class Matcher:
    """Gives each sighting an identity. `until_learning` counts down to when the site is learned again."""

    def __init__(self, site: SiteModel, pool: TrackletPool | None = None) -> None:
        self.site, self.pool, self.until_learning = site, pool or TrackletPool(), -1
        self.announcer = Announcer(site, self.pool)
        self.respect({}, (), ())

    def respect(self, names: Mapping[int, str], watched: Collection[int], kept: Iterable[int]) -> None:
        """Takes note of names.

        Named people keep their numbers, and the `kept` sightings that they had when they were named.
        """
        self._names, self._watched, self._kept = names, watched, set(kept)

    def learn(self) -> None:
        """Learns the site again if that is due: often while it is new, and less often later."""
        if self.until_learning < 0 or not self.pool.cameras <= self.site.cameras.keys():
            self.until_learning = self._learn_around(np.inf) // 8

    def _learn_around(self, serial: float) -> int:
        site, pool, recent = self.site, self.pool, self.pool.around(serial, SAMPLE_SIZE)
        cameras = [*site.cameras, *sorted(pool.cameras - site.cameras.keys())]
        firsts = [pool.is_first(each) for each in recent]
        site.learn(SiteSample(recent, [each.identity for each in recent], firsts, cameras, site.floors))
        return len(recent)

    def hold(self, sighting: Sighting) -> Tracklet:
        """Takes a revision without deciding on it."""
        before, tracklet = self.pool.get(sighting.id), self.pool.hold(sighting)
        self.until_learning -= _maturity(tracklet) != _maturity(before)
        return tracklet

    def observe(self, sighting: Sighting) -> Outcome | None:
        """Decides on a revision. None if it, or a later one, has been seen."""
        before = self.pool.get(sighting.id)
        if before and (before.final or before.revision >= sighting.revision):
            return None
        tracklet = self.hold(sighting)
        outcome = Outcome(tracklet)
        if not _is_news(tracklet):
            return outcome
        tracklet.decided_at = _progress(tracklet) if tracklet.open else None
        self.learn()

        near, people = self._neighbours(tracklet), self.pool.nearest("people", tracklet.appearance, _PEOPLE)
        free = [tracklet, *near[:_FREE_NEAR]]
        if tracklet.final:
            # Look-alikes may have shared a number until both were known.
            for identity in (tracklet.identity, *people[:2]):
                free += self.pool.exemplars(identity, tracklet.serial, _FREE_OF_PERSON)
        solution = self._decide(outcome, free, [*people, *(each.identity for each in near)], guess=False)
        if self._is_fixed(tracklet):
            solution = self._solution([tracklet], [tracklet.identity, *people], tracklet)
            solution.keep()
        lately = tracklet.start - LONGEST_GAP_SECONDS
        self._announce(outcome, solution, lambda each: each.person == tracklet.person and each.end >= lately)
        outcome.lead = self.announcer.lead(tracklet) if tracklet.final else None
        return outcome

    def _neighbours(self, tracklet: Tracklet) -> list[Tracklet]:
        """The likest of those in view at about the same time."""
        recent = dict.fromkeys([*self.pool.around(tracklet.serial, _NEIGHBOURS), *self.pool.open.values()])
        del recent[tracklet]
        close = [each for each in recent if travel_seconds(each, tracklet) < LONGEST_GAP_SECONDS]
        return nearest_of(close, tracklet.appearance, _NEAR)

    def review(self, first_serial: int = 0, first_step: int = 0) -> Iterator[Outcome]:
        """Decides again on the sightings from this one on, a window at each step, with hindsight."""
        serials, stride = self.pool.serials_from(first_serial), _WINDOW // 2
        for start in range(first_step * stride, max(1, len(serials) - stride), stride) if serials else ():
            window = self.pool.load(serials[start : start + _WINDOW])
            self._learn_around(window[len(window) // 2].serial)
            self.until_learning = -1
            people = [each for own in window for each in self.pool.nearest("people", own.appearance, 3)]
            outcome = Outcome(max(self.pool.load(serials[-_WINDOW:]), key=lambda each: each.end))
            solution = self._decide(outcome, window, people, guess=True)
            self._announce(outcome, solution, lambda each: True, first_serial)
            yield outcome

    def _decide(
        self, outcome: Outcome, tracklets: Sequence[Tracklet], people: Sequence[int | None], guess: bool
    ) -> Solution:
        pool, free = self.pool, [each for each in dict.fromkeys(tracklets) if not self._is_fixed(each)]
        centre = tracklets[len(tracklets) // 2] if guess else tracklets[0]
        solution = self._solution(free, [*people, *(each.identity for each in tracklets)], centre)
        solution.solve(self._names, afresh=guess or outcome.cause.final)
        numbers, changed = number(solution, self._names, pool.new_identity, guess), []
        for tracklet, identity in numbers.assigned.items():
            if (left := tracklet.identity) != identity:
                pool.assign(tracklet, identity)
                changed.append(tracklet)
                if left and numbers.absorbed.get(left) != identity:
                    outcome.moved.append((tracklet, left))
        for absorbed, kept in sorted(numbers.absorbed.items()):
            for tracklet in pool.sightings_of(absorbed):
                pool.assign(tracklet, kept)
                changed.append(tracklet)
            outcome.merged.append((kept, absorbed, pool.exemplars(kept, outcome.cause.serial, 1)[0]))
        outcome.withdrawn = [arrival for arrival, _ in pool.withdraw_handoffs(changed)]
        return solution

    def _solution(self, free: Sequence[Tracklet], people: Iterable[int | None], centre: Tracklet) -> Solution:
        watched = [each for identity in self._watched for each in self.pool.exemplars(identity, count=1)]
        likely = (each.identity for each in nearest_of(watched, centre.appearance, _WATCHED))
        serials = dict.fromkeys(filter(None, [*people, *likely]), centre.serial)
        return Solution(self.site, self.pool, free, serials)

    def _is_fixed(self, tracklet: Tracklet) -> bool:
        return bool(tracklet.pins) or tracklet.camera == NO_CAMERA or tracklet.serial in self._kept

    def _announce(
        self, outcome: Outcome, solution: Solution, due: Callable[[Tracklet], bool], since: float = np.inf
    ) -> None:
        for index, tracklet in sorted(enumerate(solution.free), key=lambda each: each[1].serial):
            if not due(tracklet):
                continue
            if handoff := self.announcer.handoff(solution, index):
                self.pool.hand_off(handoff.source, tracklet)
                outcome.handoffs.append(handoff)
            # Someone who has left may have been here before they were enrolled.
            in_view = tracklet is outcome.cause or tracklet.open or tracklet.serial >= since
            for match in self.announcer.watched(solution, index, self._watched) if in_view else ():
                self.pool.touch(tracklet).flagged.append(match.source.identity or 0)
                outcome.watched.append(match)


def _progress(tracklet: Tracklet) -> Progress:
    stage = bool(is_ripe(tracklet)), bool(tracklet.still), tracklet.walk is not None
    return Progress(stage, tracklet.weight, tracklet.end - tracklet.start, tracklet.appearance)


def _is_news(tracklet: Tracklet) -> bool:
    """Deciding takes time, so a track that has an identity waits until its evidence has grown or changed."""
    now, then = _progress(tracklet), tracklet.decided_at
    return (
        then is None
        or not tracklet.identity
        or now.stage != then.stage
        or now.weight > _MORE_CROPS * then.weight
        or now.seconds > _LONGER * then.seconds
        or now.appearance @ then.appearance < _SAME_COSINE
    )


def _maturity(tracklet: Tracklet | None) -> int:
    """0 with too little to learn from, 1 with enough, and 2 when final."""
    return 0 if tracklet is None else 2 if tracklet.final else int(tracklet.weight >= SOLID_WEIGHT)
