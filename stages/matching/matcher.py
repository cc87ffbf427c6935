"""Owns who is who. It takes sightings and an operator's constraints, and gives what changed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from stages.matching.announcing import Announcer, Handoff, is_ripe
from stages.matching.continuity import LONGEST_GAP_SECONDS
from stages.matching.entry import NO_CAMERA, SOLID_WEIGHT, Entry, travel_seconds
from stages.matching.evidence import SiteModel
from stages.matching.numbering import number
from stages.matching.roster import Roster, nearest_of
from stages.matching.solution import Solution
from stages.records import Sighting

# The sightings from which the site is learned, those that may be a new one's neighbours in time, and those
# that the last pass decides together.
_RECENT, _NEIGHBOURS, _WINDOW = 300, 32, 160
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
        changed: the entries whose decisions may have changed.
        moved: those of them that left a person who remains, with that person's identity.
        merged: an identity, another that has been found to be the same person, and a sighting of them.
        withdrawn: arrivals whose earlier hand-off no longer holds.
        lead: someone in other clothes who walks the same way. The identities stay apart.
        watched: the watched people that an entry has newly come to resemble.
    """

    cause: Entry
    changed: dict[Entry, None] = field(default_factory=dict)
    moved: list[tuple[Entry, int]] = field(default_factory=list)
    merged: list[tuple[int, int, Entry]] = field(default_factory=list)
    withdrawn: list[Entry] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)
    lead: Handoff | None = None
    watched: list[Handoff] = field(default_factory=list)


class Matcher:
    def __init__(self, site: SiteModel) -> None:
        self.roster = Roster()
        self.entries = self.roster.entries
        self.next_identity, self.next_serial = 1, 0
        self.judge_by(site)
        self.respect({}, (), ())

    def judge_by(self, site: SiteModel) -> None:
        self.site, self.announcer, self._until_learning = site, Announcer(site, self.roster), -1

    def respect(
        self, names: Mapping[int, str], watched: Collection[int], named_sightings: Iterable[str]
    ) -> None:
        """Named people keep their numbers, and the sightings that they had when they were named."""
        self._names, self._watched, self._named_sightings = names, watched, set(named_sightings)
        # The revision of each open track that was last decided on.
        self._judged: dict[str, Entry] = {}

    @property
    def people(self) -> int:
        return len(self.roster.identities)

    def new_identity(self) -> int:
        self.next_identity += 1
        return self.next_identity - 1

    def identity_of(self, sighting_id: str) -> int | None:
        entry = self.entries.get(sighting_id)
        return entry.identity if entry else None

    def restore(self, entries: Iterable[Entry], settled: bool) -> None:
        """Takes entries as already decided. `settled` says that no run is following the open ones."""
        in_order = sorted(entries, key=lambda entry: entry.serial)
        for entry in in_order:
            self.roster.hold(entry, settled or entry.final)
            self.next_serial, self._until_learning = max(self.next_serial, entry.serial + 1), -1
        for entry in in_order:
            self.roster.oppose(entry)

    def forget(self, ids: Sequence[str]) -> None:
        if ids:
            self.roster.forget(ids)
            self._until_learning = -1

    def learn(self) -> None:
        """Learns the site again if that is due: often while it is new, and less often later."""
        if self._until_learning < 0 or not self.roster.cameras <= self.site.cameras.keys():
            recent = self.roster.around(np.inf, _RECENT)
            self.site.learn(self.roster, recent)
            self._until_learning = len(recent) // 8

    def hold(self, sighting: Sighting) -> Entry:
        """Takes a revision without deciding on it."""
        before = self.entries.get(sighting.id)
        serial, decisions = (before.serial, before.decisions) if before else (self.next_serial, {})
        entry = Entry.of(sighting, serial, **decisions)
        self.next_serial += before is None
        self.roster.hold(entry, settled=entry.final)
        self._until_learning -= _stage(entry) != _stage(before)
        return entry

    def observe(self, sighting: Sighting) -> Outcome | None:
        """None if this revision, or a later one, has been seen."""
        before = self.entries.get(sighting.id)
        if before and (before.final or before.revision >= sighting.revision):
            return None
        entry = self.hold(sighting)
        outcome = Outcome(entry, {entry: None})
        if (judged := self._judged.get(entry.id)) and not _is_news(entry, judged):
            return outcome
        self._judged = {key: each for key, each in self._judged.items() if key in self.roster.open}
        self._judged[entry.id] = entry
        self.learn()

        near, people = self._neighbours(entry), self.roster.people_like(entry.appearance, _PEOPLE)
        free = [entry, *near[:_FREE_NEAR]]
        if entry.final:
            # Look-alikes may have shared a number until both were known.
            for identity in (entry.identity, *people[:2]):
                free += self.roster.exemplars(identity, entry.serial, _FREE_OF_PERSON)
        solution = self._decide(outcome, free, [*people, *(each.identity for each in near)], guess=False)
        if self._is_fixed(entry):
            solution = self._solution([entry], [entry.identity, *people], entry)
            solution.keep()
        lately = entry.start - LONGEST_GAP_SECONDS
        self._announce(outcome, solution, lambda each: each.person == entry.person and each.end >= lately)
        outcome.lead = self.announcer.lead(entry) if entry.final else None
        return outcome

    def _neighbours(self, entry: Entry) -> list[Entry]:
        """The likest of those in view at about the same time."""
        recent = dict.fromkeys([*self.roster.around(entry.serial, _NEIGHBOURS), *self.roster.open.values()])
        del recent[entry]
        close = [each for each in recent if travel_seconds(each, entry) < LONGEST_GAP_SECONDS]
        return nearest_of(close, entry.appearance, _NEAR)

    def review(self, first_serial: int = 0) -> Iterator[Outcome]:
        """Decides again on the sightings from this one on, with all that came after them in view."""
        entries = [entry for entry in self.entries.values() if entry.serial >= first_serial]
        last = max(entries, key=lambda entry: entry.end)
        for start in range(0, max(1, len(entries) - _WINDOW // 2), _WINDOW // 2):
            window = entries[start : start + _WINDOW]
            self.site.learn(self.roster, self.roster.around(window[len(window) // 2].serial, _RECENT))
            people = [each for entry in window for each in self.roster.people_like(entry.appearance, 3)]
            outcome = Outcome(last)
            solution = self._decide(outcome, window, people, guess=True)
            self._announce(outcome, solution, lambda each: True, first_serial)
            yield outcome
        self._until_learning = -1

    def _decide(
        self, outcome: Outcome, entries: Sequence[Entry], people: Sequence[int | None], guess: bool
    ) -> Solution:
        free = [each for each in dict.fromkeys(entries) if not self._is_fixed(each)]
        centre = entries[len(entries) // 2] if guess else entries[0]
        solution = self._solution(free, [*people, *(each.identity for each in entries)], centre)
        solution.solve(self._names, afresh=guess or outcome.cause.final)
        numbers, touched = number(solution, self._names, self.new_identity, guess), set()
        for entry, identity in numbers.assigned.items():
            if (left := entry.identity) != identity:
                self.roster.assign(entry, identity)
                outcome.changed[entry] = None
                touched |= {left, identity}
                if left and numbers.absorbed.get(left) != identity:
                    outcome.moved.append((entry, left))
        for absorbed, kept in sorted(numbers.absorbed.items()):
            outcome.changed |= dict.fromkeys(self.merge(kept, absorbed))
            outcome.merged.append((kept, absorbed, self.roster.exemplars(kept, outcome.cause.serial, 1)[0]))
        affected = (each for identity in filter(None, touched) for each in self.roster.sightings_of(identity))
        outcome.withdrawn = self.withdraw(sorted({*outcome.changed, *affected}, key=lambda each: each.serial))
        outcome.changed |= dict.fromkeys(outcome.withdrawn)
        return solution

    def _solution(self, free: Sequence[Entry], people: Iterable[int | None], centre: Entry) -> Solution:
        watched = [each for identity in self._watched for each in self.roster.exemplars(identity, count=1)]
        likely = (each.identity for each in nearest_of(watched, centre.appearance, _WATCHED))
        serials = dict.fromkeys(filter(None, [*people, *likely]), centre.serial)
        return Solution(self.site, self.roster, free, serials)

    def _is_fixed(self, entry: Entry) -> bool:
        return entry.pinned or entry.camera == NO_CAMERA or entry.id in self._named_sightings

    def merge(self, kept: int, absorbed: int) -> list[Entry]:
        """Gives the entries that moved."""
        moved = self.roster.sightings_of(absorbed)
        for entry in moved:
            self.roster.assign(entry, kept)
        return moved

    def withdraw(self, entries: Iterable[Entry]) -> list[Entry]:
        """Takes back the hand-offs whose two sightings no longer share an identity."""
        broken = [
            entry
            for entry in entries
            if (source := self.entries.get(entry.came_from or "")) and source.person != entry.person
        ]
        for entry in broken:
            entry.came_from = None
        return broken

    def _announce(
        self, outcome: Outcome, solution: Solution, due: Callable[[Entry], bool], since: float = np.inf
    ) -> None:
        for index, entry in sorted(enumerate(solution.free), key=lambda each: each[1].serial):
            if not due(entry):
                continue
            if handoff := self.announcer.handoff(solution, index):
                entry.came_from = handoff.source.id
                outcome.handoffs.append(handoff)
                outcome.changed[entry] = None
            # Someone who has left may have been here before they were enrolled.
            in_view = entry is outcome.cause or entry.id in self.roster.open or entry.serial >= since
            for match in self.announcer.watched(solution, index, self._watched) if in_view else ():
                entry.flagged = [*entry.flagged, match.source.identity or 0]
                outcome.watched.append(match)
                outcome.changed[entry] = None


def _is_news(entry: Entry, judged: Entry) -> bool:
    """Deciding takes time, so a track that has an identity waits until its evidence has grown or changed."""
    return (
        entry.final
        or not entry.identity
        or (is_ripe(entry), entry.still, not entry.walk) != (is_ripe(judged), judged.still, not judged.walk)
        or entry.weight > _MORE_CROPS * judged.weight
        or entry.end - entry.start > _LONGER * (judged.end - judged.start)
        or entry.appearance @ judged.appearance < _SAME_COSINE
    )


def _stage(entry: Entry | None) -> int:
    """0 with too little to learn from, 1 with enough, and 2 when final."""
    return 0 if entry is None else 2 if entry.final else int(entry.weight >= SOLID_WEIGHT)
