"""Finds the moments at which a rule holds for one person."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal

from stages.matching.tracklet import Tracklet
from stages.rules.places import Place, Stay, visits

Kind = Literal["enters", "dwells", "route", "occupancy"]
# From and to, in minutes of the day.
Hours = tuple[int, int]

# Seconds out of sight after which coming back is a new visit: to a camera or a zone, and to the site.
_UNSEEN_SECONDS, _AWAY_SECONDS = 5.0, 300.0
# A box that jumps out of a zone for less has been cut by something in front.
_OUTSIDE_SECONDS = 1.0
_LONGEST_DWELL_GAP = 120.0


@dataclass(frozen=True, eq=False)
class Rule:
    """One rule of a site.

    Attributes:
        places: one, or a route's in order.
        seconds: how long a dwell or a crowd must last, or the most that a route may take.
        gap: the longest break that does not end a stay or a crowd, if not the usual one.
        names: in lower case. With any, it is only about these people, and "*" is anyone with a name.
    """

    name: str
    kind: Kind
    places: tuple[Place, ...]
    seconds: float = 0.0
    above: int = 0
    gap: float | None = None
    hours: Hours | None = None
    zone: tzinfo | None = None
    names: frozenset[str] = frozenset()
    cooldown: float = 0.0

    @property
    def unseen_seconds(self) -> float:
        if self.kind == "dwells":
            return self.gap or min(max(self.seconds / 4, _UNSEEN_SECONDS), _LONGEST_DWELL_GAP)
        return self.gap or usual_gap(self.places[-1])

    @property
    def horizon(self) -> float:
        """How far before and after a track its person's other tracks matter."""
        lasting = 2 * self.seconds if self.kind == "dwells" else self.seconds
        return lasting + 3 * self.unseen_seconds

    def is_about(self, name: str | None) -> bool:
        return is_among(name, self.names)

    def in_force_since(self, moment: float) -> float | None:
        return hours_began(self.hours, self.zone, moment) if self.hours else -math.inf


@dataclass(frozen=True)
class Trigger:
    """A rule comes to hold at `time`, in a visit to its last place.

    Attributes:
        since, until: the visit. One that is going on may not have reached `time` yet.
        stay: the part of it in which the rule came to hold.
        origin: where the dwell or the route began.
        whole: the visit's beginning is among the tracks that were looked at.
    """

    time: float
    since: float
    until: float
    stay: Stay
    origin: Stay
    whole: bool

    def covers(self, moment: float) -> bool:
        return self.since - _OUTSIDE_SECONDS - self.stay.precision <= moment <= self.until + _OUTSIDE_SECONDS


def is_among(name: str | None, names: frozenset[str]) -> bool:
    """`names` are in lower case, and "*" is any name. Without any, everyone passes."""
    return not names or (name is not None and bool({"*", name.casefold()} & names))


def usual_gap(place: Place) -> float:
    return _UNSEEN_SECONDS if place.camera else _AWAY_SECONDS


def usual_visits(stays: Sequence[Stay], unseen: float) -> list[list[Stay]]:
    return visits(stays, unseen, _OUTSIDE_SECONDS)


def hours_began(hours: Hours, zone: tzinfo | None, moment: float) -> float | None:
    """When the hours that hold a moment began, or None if it is outside them."""
    local = datetime.fromtimestamp(moment, zone)
    into = (60 * local.hour + local.minute - hours[0]) % 1440
    if into >= ((hours[1] - hours[0]) % 1440 or 1440):
        return None
    return (local.replace(second=0, microsecond=0) - timedelta(minutes=into)).timestamp()


def triggers(rule: Rule, tracklet: Tracklet, stays_in: Callable[[Place], list[Stay]]) -> Iterator[Trigger]:
    """Gives a rule's triggers in the visits that a track is part of.

    `stays_in` gives its person's stays within the rule's horizon.
    """
    unseen, last = rule.unseen_seconds, stays_in(rule.places[-1])
    found = visits(last, unseen, unseen) if rule.kind == "dwells" else usual_visits(last, unseen)
    completed = -math.inf
    for visit in found:
        first, until = visit[0], max(stay.end for stay in visit)
        origin = _route_origin(rule, first, completed, stays_in) if rule.kind == "route" else first
        if origin is None:
            continue
        completed, whole = first.start, first.start - unseen >= tracklet.start - rule.horizon
        if not any(stay.tracklet is tracklet for stay in visit):
            continue
        if rule.kind == "dwells":
            yield from _dwell(rule, visit, until, whole)
        elif rule.in_force_since(first.start) is not None:
            yield Trigger(first.start, first.start, until, first, origin, whole)


def _dwell(rule: Rule, visit: list[Stay], until: float, whole: bool) -> Iterator[Trigger]:
    """Only time within the rule's hours counts, so someone who stays on into them is reported too."""
    first = visit[0]
    beginnings = {rule.in_force_since(moment) for moment in (first.start, until)}
    for since in sorted({max(first.start, each) for each in beginnings if each is not None}):
        due = since + rule.seconds
        if (began := rule.in_force_since(due)) is None or (began > since and rule.seconds < 86400):
            continue
        stay = next((each for each in visit if each.end >= due), visit[-1])
        yield Trigger(max(due, stay.start), since, until, stay, first, whole or since > first.start)


def _route_origin(
    rule: Rule, arrival: Stay, not_before: float, stays_in: Callable[[Place], list[Stay]]
) -> Stay | None:
    """The latest stay in a route's first place from which the others follow in order, and in time."""
    entered, visit = arrival.start, [arrival]
    for place in reversed(rule.places[:-1]):
        before = [each for each in usual_visits(stays_in(place), usual_gap(place)) if each[0].start < entered]
        if not before:
            return None
        entered, visit = before[-1][0].start, before[-1]
    origin = max((stay for stay in visit if stay.start < arrival.start), key=lambda stay: stay.end)
    return origin if entered >= not_before and arrival.start - origin.end <= rule.seconds else None
