"""Gives each sighting an identity, again at each revision, and says which are hand-offs."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean

import numpy as np

from stages.matching.arrivals import arrived_from
from stages.matching.entry import DECISIONS, NO_CAMERA, SOLID_WEIGHT, Entry
from stages.matching.roster import Roster
from stages.matching.routes import Routes, travel_seconds
from stages.matching.scoring import Evidence, Scorer
from stages.records import Sighting

# In deviations above strangers.
_MATCH = 2.7
_GROWTH, _MOST_GROWTH, _SMALL_GALLERY = 1.3, 3.6, 10
# Fewer people than that are fewer chances of a stranger who looks alike.
_SMALL_GROWTH, _FEWEST_PEOPLE = 0.6, 3
_MARGIN = 0.8
_HYSTERESIS = 0.6
# One sighting is less alike than a person's several are.
_ONE_SIGHTING = 0.5
# In a large gallery, a person with many sightings resembles more strangers, and would snowball.
_MANY_SIGHTINGS = 0.11
_CONTINUING, _SHARED_VIEW, _TWO_PLACES, _UNUSUAL_TIME = 0.8, 0.5, 2.0, 1.0
# What a track lacks if it has next to no clean crop, since a poor one often shows someone else too.
_GLIMPSE = 1.5
# For each clean crop that an open track lacks of this many: the next second may settle a doubtful match.
_HASTE, _PATIENT_WEIGHT = 1.0, 4.0
# The summed quality of shots from which a sighting gives a fair picture to judge an alert by.
_CLEAR_WEIGHT = 3.0
_RECENT_RIVALS, _WATCHED_RIVALS = 20, 60
# Gait alone is weak, so it needs more, and is asked only once clothes may have changed.
_LEAD_PENALTY, _LEAD_SECONDS = 1.5, 6 * 3600
# The summed quality of shots from which an unmatched sighting counts as someone new.
_NEW_WEIGHT = 3.7
_RECENT = 300
_RECONSIDERED_PEOPLE = 3


@dataclass(frozen=True)
class Handoff:
    source: Entry
    arrival: Entry
    evidence: Evidence


@dataclass
class Outcome:
    """What one revision led to.

    Attributes:
        changed: entries whose identity or hand-off may have changed.
        withdrawn: arrivals whose earlier hand-off no longer holds.
        merged: an identity, and another that has been found to be the same person.
        lead: someone in other clothes who walks the same way. The identities stay apart.
        watched: the watched people that the entry has newly come to resemble.
    """

    entry: Entry
    changed: list[Entry] = field(default_factory=list)
    withdrawn: list[Entry] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)
    merged: tuple[int, int] | None = None
    lead: Handoff | None = None
    watched: list[Handoff] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    """`rivals` are the person's sightings that the new one cannot share them with; `rest` are the others."""

    identity: int
    deviations: float
    evidence: Evidence
    rest: list[Entry]
    rivals: list[Entry]


class Matcher:
    """`named` identities are never merged unasked, and a likeness to a `watched` one is reported."""

    def __init__(self, scorer: Scorer, routes: Routes | None = None) -> None:
        self.roster = Roster()
        self.entries = self.roster.entries
        self.named: Container[int] = ()
        self.watched: Container[int] = ()
        self.next_identity, self.next_serial = 1, 0
        self.judge_by(scorer, routes or Routes())

    def judge_by(self, scorer: Scorer, routes: Routes) -> None:
        self.scorer, self._routes, self._until_learning = scorer, routes, -1
        routes.usual = scorer.calibration.travel if scorer.calibration else {}

    @property
    def people(self) -> int:
        return len(self.roster.identities)

    @property
    def needed(self) -> float:
        """The deviations above strangers that make a match."""
        least = self.scorer.calibration.deviations if self.scorer.calibration else _MATCH
        few = min(1, max(self.people, _FEWEST_PEOPLE) / _SMALL_GALLERY)
        return least + crowd_allowance(self.people) + _SMALL_GROWTH * math.log(few)

    def new_identity(self) -> int:
        self.next_identity += 1
        return self.next_identity - 1

    def identity_of(self, sighting_id: str) -> int | None:
        entry = self.entries.get(sighting_id)
        return entry.identity if entry else None

    def restore(self, entries: Iterable[Entry], settled: bool) -> None:
        """Takes entries as already decided. `settled` says that no run is following the open ones."""
        for entry in sorted(entries, key=lambda entry: entry.serial):
            self.roster.hold(entry, settled or entry.final)
            self.next_serial, self._until_learning = max(self.next_serial, entry.serial + 1), -1

    def forget(self, ids: Sequence[str]) -> None:
        if ids:
            self.roster.forget(ids)
            self._until_learning = -1

    def observe(self, sighting: Sighting) -> Outcome | None:
        """None if this revision, or a later one, has been seen."""
        before = self.entries.get(sighting.id)
        if before and (before.final or before.revision >= sighting.revision):
            return None
        entry = Entry.of(sighting, before.serial if before else self.next_serial)
        for name in DECISIONS if before else ():
            setattr(entry, name, getattr(before, name))
        self.next_serial += before is None
        self.roster.hold(entry, settled=entry.final)
        self._until_learning -= _stage(entry) != _stage(before)
        self.learn()

        identity_before, candidates = entry.identity, self._candidates(entry)
        displaced = self._decide(
            entry, [each for each in candidates if not each.rivals or self._outbids(each)]
        )
        for rival in displaced:
            self._decide(rival, [each for each in self._candidates(rival) if not each.rivals])
        outcome = Outcome(entry, [entry, *displaced])
        if entry.final and not displaced:
            others = [each for each in candidates if each.identity != entry.identity and not each.rivals]
            self._merge_twin(outcome, others)
            outcome.lead = self._lead(entry, others)
        left = self._reconsider(outcome, candidates) if _stage(entry) > max(1, _stage(before)) else set()
        outcome.watched = self._watched(entry, candidates)
        self._announce(outcome, {identity_before, *left, *(each.identity for each in outcome.changed)})
        return outcome

    def learn(self) -> None:
        """Updates the scorer if due: at every change while the site is new, and less often later."""
        if self._until_learning < 0:
            recent = list(islice(reversed(self.entries.values()), _RECENT))
            self.scorer.learn(recent)
            self._routes.learn((self.entries[e.came_from], e) for e in recent if e.came_from in self.entries)
            self._until_learning = len(recent) ** 2 // (10 * _RECENT)

    def withdraw(self, entry: Entry) -> bool:
        """Takes back its hand-off if the two sightings no longer share an identity."""
        source = self.entries.get(entry.came_from or "")
        broken = source is not None and (source.identity != entry.identity or entry.identity is None)
        if broken:
            entry.came_from = None
        return broken

    def _impossible(self, first: Entry, second: Entry) -> bool:
        too_quick = first.camera != second.camera and self._routes.too_quick(first, second)
        return too_quick or first.seen_with(second) or first.told_apart(second)

    def _known_apart(self, ours: Sequence[Entry], theirs: Sequence[Entry]) -> bool:
        return any(self._impossible(first, second) for first in ours for second in theirs)

    def _candidates(self, entry: Entry) -> list[_Candidate]:
        """Best first."""
        candidates = []
        near = [entry, *self.roster.near(entry)] if _stage(entry) else []
        for identity in sorted({other.identity for other in near if other.identity is not None}):
            others = self.roster.latest(identity, but=entry)
            rivals = [other for other in others if self._impossible(entry, other)]
            if rest := [other for other in others if other not in rivals]:
                evidence = self.scorer.compare(entry, rest)
                deviations = evidence.deviations + self._circumstances(entry, rest)
                candidates.append(_Candidate(identity, deviations, evidence, rest, rivals))
        return sorted(candidates, key=lambda candidate: -candidate.deviations)

    def _circumstances(self, entry: Entry, person: Sequence[Entry]) -> float:
        """What time, place and the number and quality of views add to the evidence, in deviations."""
        source = arrived_from(entry, person)
        # Someone who was here a moment ago has few rivals, however large the gallery.
        since = _RECENT_RIVALS + min(abs(entry.serial - other.serial) for other in person)
        since = min(since, _WATCHED_RIVALS) if person[0].identity in self.watched else since
        views = {self._routes.in_shared_view(entry, other) for other in person}
        return (
            max(0, crowd_allowance(self.people) - crowd_allowance(since))
            + _CONTINUING * any(entry.continues(other) or other.continues(entry) for other in person)
            + _SHARED_VIEW * (True in views)
            - _TWO_PLACES * (False in views)
            - _UNUSUAL_TIME * bool(source and self._routes.unusual(source, entry))
            - _MANY_SIGHTINGS * math.log(len(person)) * crowd_allowance(self.people)
            - _GLIMPSE * max(0, 1 - entry.weight)
            - _HASTE * max(0, _PATIENT_WEIGHT - entry.weight) * (not entry.final)
        )

    def _outbids(self, candidate: _Candidate) -> bool:
        """Of people who arrive together, the better match gets the identity, whoever asked first."""
        return candidate.deviations >= self.needed and all(
            not (rival.final or rival.pinned)
            and self.scorer.compare(rival, candidate.rest).deviations + _MARGIN < candidate.deviations
            for rival in candidate.rivals
        )

    def _decide(self, entry: Entry, candidates: list[_Candidate]) -> list[Entry]:
        """Assigns the entry, and returns any that it took the identity from."""
        if entry.pinned:
            return []
        current = next((each for each in candidates if each.identity == entry.identity), None)
        chosen = current if current and current.deviations >= self.needed - _HYSTERESIS else None
        better = candidates and (chosen is None or candidates[0].deviations > chosen.deviations + _HYSTERESIS)
        if better and self._clearly_best(candidates):
            chosen = candidates[0]
        if chosen:
            for rival in chosen.rivals:
                self.roster.assign(rival, None)
            self.roster.assign(entry, chosen.identity)
            return chosen.rivals
        # A person's first sighting keeps the number; those that joined it answer for themselves.
        if any(other.began_before(entry) for other in self.roster.latest(entry.identity)):
            self.roster.assign(entry, None)
        if entry.identity is None and (entry.weight >= _NEW_WEIGHT or entry.final):
            self.roster.assign(entry, self.new_identity())
        return []

    def _clearly_best(self, candidates: list[_Candidate]) -> bool:
        """A close runner-up blocks the match, unless it may be the same person under a second number."""
        best = candidates[0]
        close = (other for other in candidates[1:] if other.deviations > best.deviations - _MARGIN)
        return best.deviations >= self.needed and all(self._may_be_one(best, other) for other in close)

    def _may_be_one(self, first: _Candidate, second: _Candidate) -> bool:
        alike = self.scorer.compare(second.rest[0], first.rest).deviations >= self.needed - _HYSTERESIS
        return alike and not self._known_apart(first.rest, second.rest)

    def _watched(self, entry: Entry, candidates: list[_Candidate]) -> list[Handoff]:
        """A watched person may have a second number, so the entry need not have been given theirs."""
        own = next((each for each in candidates if each.identity == entry.identity), None)
        found = [
            each
            for each in candidates
            if each.identity in self.watched and each.identity not in entry.flagged and not each.rivals
            if each is own or (own and each.deviations >= self.needed and self._may_be_one(own, each))
        ]
        entry.flagged = [*entry.flagged, *(each.identity for each in found)]
        return [Handoff(min(each.rest, key=_enrolled_first), entry, each.evidence) for each in found]

    def _merge_twin(self, outcome: Outcome, others: list[_Candidate]) -> None:
        """Joins the entry's identity with another that it, and the rest of both, match too."""
        identity, ours = outcome.entry.identity, self.roster.latest(outcome.entry.identity)
        if identity is None or len(ours) < 2 or not others or others[0].deviations < self.needed:
            return
        twin = others[0]
        if identity in self.named or twin.identity in self.named:
            return
        alike = fmean(self.scorer.compare(each, ours).deviations for each in twin.rest) >= self.needed
        if alike and not self._known_apart(ours, twin.rest):
            outcome.merged = min(identity, twin.identity), max(identity, twin.identity)
            outcome.changed += [
                each for each in self.roster.merge(*outcome.merged) if each is not outcome.entry
            ]

    def _reconsider(self, outcome: Outcome, candidates: list[_Candidate]) -> set[int]:
        """Decides again on other people's sightings that are more like this one than like their own.

        Look-alikes share a number until both are known. Gives the identities that lost a sighting.
        """
        entry, left = outcome.entry, set()
        for candidate in candidates[:_RECONSIDERED_PEOPLE]:
            person = self.roster.latest(candidate.identity)
            if candidate.identity == entry.identity or len(person) < 2:
                continue
            vectors = np.array([each.appearance for each in person])
            like_own = (vectors @ vectors.sum(axis=0) - 1) / (len(person) - 1)
            for index in np.flatnonzero(vectors @ entry.appearance > like_own):
                other = person[index]
                if other.final and not other.pinned and len(self.roster.latest(candidate.identity)) > 1:
                    self._decide(other, [each for each in self._candidates(other) if not each.rivals])
                    if other.identity != candidate.identity:
                        outcome.changed.append(other)
                        left.add(candidate.identity)
        return left

    def _lead(self, entry: Entry, others: list[_Candidate]) -> Handoff | None:
        if not entry.timed or self.roster.latest(entry.identity, but=entry):
            return None
        walkers = sorted(others, key=lambda each: -each.evidence.gait_deviations)
        bar = max(
            [
                self.needed + _LEAD_PENALTY,
                *(each.evidence.gait_deviations + _MARGIN for each in walkers[1:2]),
            ]
        )
        if not walkers or walkers[0].evidence.gait_deviations < bar:
            return None
        long_ago = all(
            other.timed and travel_seconds(other, entry) >= _LEAD_SECONDS for other in walkers[0].rest
        )
        return Handoff(walkers[0].rest[0], entry, walkers[0].evidence) if long_ago else None

    def _source(self, entry: Entry, person: list[Entry]) -> Entry | None:
        """Where it came from. A sighting that is too unlike it may not belong, and is passed over."""
        if (latest := arrived_from(entry, person)) is None:
            return None
        least = self.needed - self._circumstances(entry, person) - _ONE_SIGHTING
        # A glimpse makes a poor picture to judge by, so a clear sighting on that camera comes first.
        clear = [other for other in person if other.weight >= _CLEAR_WEIGHT]
        if (better := arrived_from(entry, clear)) and better.camera == latest.camera:
            person = clear
        while (source := arrived_from(entry, person)) and not entry.pinned:
            if self.scorer.compare(entry, [source]).deviations >= least:
                break
            person = [other for other in person if other is not source]
        return source

    def _announce(self, outcome: Outcome, identities: set[int | None]) -> None:
        """Raises and withdraws hand-offs among the people whom this revision touched."""
        people = [
            entry for identity in sorted(filter(None, identities)) for entry in self.roster.latest(identity)
        ]
        for entry in dict.fromkeys([*outcome.changed, *people]):
            announced = entry.came_from
            if self.withdraw(entry):
                outcome.withdrawn.append(entry)
            # Old arrivals are not announced afresh because someone else's sighting moved.
            if entry.came_from is None and entry.end >= outcome.entry.start:
                others = self.roster.latest(entry.identity, but=entry)
                if source := self._source(entry, others):
                    entry.came_from = source.id
                    outcome.handoffs.append(Handoff(source, entry, self.scorer.compare(entry, others)))
            if entry.came_from != announced and entry not in outcome.changed:
                outcome.changed.append(entry)


def crowd_allowance(people: int) -> float:
    """The best of many strangers' scores rises with the logarithm of their number, until cosines near 1."""
    return _MOST_GROWTH * math.tanh(_GROWTH * math.log(max(1, people / _SMALL_GALLERY)) / _MOST_GROWTH)


def _enrolled_first(entry: Entry) -> tuple[bool, int]:
    return entry.camera != NO_CAMERA, entry.serial


def _stage(entry: Entry | None) -> int:
    """0 with too little to match, 1 with enough, 2 with enough to be someone new, and 3 when final."""
    if entry is None:
        return 0
    return 3 if entry.final else (entry.weight >= SOLID_WEIGHT) + (entry.weight >= _NEW_WEIGHT)
