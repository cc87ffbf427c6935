"""Raises and corrects the alerts of a site's rules, in the transaction that gives cause for them.

Whether a rule holds is worked out from a person's stored tracks. The only other state is a mark on the
track that each alert shows, and one row for each occupancy rule.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from pipeline import events
from pipeline.events import Cause
from pipeline.gallery import tables
from pipeline.gallery.presence import Presence, has_moved
from pipeline.gallery.profile import Profile
from pipeline.gallery.transaction import Transaction
from pipeline.messages import Message
from stages.matching.pool import TrackletPool
from stages.matching.tracklet import Tracklet
from stages.rules.crowds import Crowd, head_count
from stages.rules.places import SITE, Place, Stay
from stages.rules.triggers import Rule, Trigger, triggers

# A visit that ended longer ago raises no alert, except in a replay's last pass.
_FRESH_SECONDS = 30.0
_RECHECK_SECONDS, _LAGGING_SECONDS = 10.0, 2.0
# How long a track that appears inside a place waits for its identity. Its person may have been there.
_UNDECIDED_SECONDS = 1.0
_AT_ONCE = 16


class RuleAlerts:
    """The rules of one profile. With `replaying`, messages that come a second time change nothing."""

    def __init__(self, profile: Profile, presence: Presence, replaying: bool) -> None:
        self.profile, self._presence, self._replaying = profile, presence, replaying
        places = self.places = profile.places()
        self.rules = {rule.name: rule for rule in profile.site_rules(places)}
        self._places: dict[str | None, list[Place]] = defaultdict(list)
        self._ending_at: dict[str | None, list[Rule]] = defaultdict(list)
        for place in places.values():
            self._places[place.camera].append(place)
        for rule in self.rules.values():
            self._ending_at[rule.places[-1].camera].append(rule)
        self._zones: dict[str | None, list[Place]] = defaultdict(list)
        for place in dict.fromkeys(rule.places[-1] for rule in self.rules.values()):
            self._zones[place.camera] += [place] * (place.corners is not None)
        self._horizon = max((rule.horizon for rule in self.rules.values()), default=0)
        # By open sighting: where and who it was at the last look, and when another is due even if that holds.
        self._looks: dict[str, tuple[tuple, float]] = {}

    def take(self, transaction: Transaction, message: Message, counting: bool) -> None:
        """Follows a message whose sightings have been matched. `counting` keeps every place's count fresh."""
        pool, now = transaction.pool, message.time
        self._presence.note(message)
        shown = map(pool.get, [*(each.id for each in message.sightings), *message.in_view])
        due = [each for each in dict.fromkeys(shown) if each and self._needs_a_look(transaction, each, now)]
        affected = [
            each for each in self.correct(transaction, now) if each.end > now - _FRESH_SECONDS or each.open
        ]
        for tracklet in dict.fromkeys([*due, *affected]):
            self._raise_for(transaction, tracklet, now - _FRESH_SECONDS, now)
        for sighting in (each for each in message.sightings if each.final):
            self._looks.pop(sighting.id, None)
        crowds = [rule for rule in self._rules_at(message.camera) if rule.kind == "occupancy"]
        if crowds or counting:
            own = self._places.get(message.camera) or [Place(message.camera, message.camera)]
            counted = [*self._places[None], *own] if counting else {rule.places[0] for rule in crowds}
            self._presence.look(message, pool, counted)
        if crowds and self._is_new(transaction, message):
            for rule in crowds:
                self._follow_crowd(transaction, rule, now)

    def raise_missed(self, transaction: Transaction, tracklets: Iterable[Tracklet]) -> None:
        """Raises what hindsight shows to be due, however long ago."""
        for tracklet in tracklets:
            self._raise_for(transaction, tracklet, -math.inf, math.inf)

    def _needs_a_look(self, transaction: Transaction, tracklet: Tracklet, now: float) -> bool:
        situation, due = self._looks.get(tracklet.id, ((), -math.inf))
        return due <= now or situation != self._situation(transaction, tracklet)

    def _situation(self, transaction: Transaction, tracklet: Tracklet) -> tuple:
        stays = (self._presence.stays(zone, tracklet) for zone in self._zones.get(tracklet.camera, ()))
        whereabouts = ((len(own), bool(own) and own[-1].end >= tracklet.end) for own in stays)
        return tracklet.identity, _name(transaction, tracklet.identity), tracklet.still, *whereabouts

    def _rules_at(self, camera: str) -> list[Rule]:
        return [*self._ending_at.get(camera, ()), *self._ending_at.get(None, ())]

    def _triggers(
        self, pool: TrackletPool, rule: Rule, tracklet: Tracklet
    ) -> tuple[list[Trigger], list[Tracklet]]:
        """Also gives the person's tracks that were looked at."""
        if not self._presence.stays(rule.places[-1], tracklet):
            return [], []
        person = _around(pool, tracklet, tracklet.identity, rule.horizon, rule.horizon)
        if not has_moved(person) and not has_moved(pool.exemplars(tracklet.identity)):
            return [], []
        return list(triggers(rule, tracklet, partial(self._stays, person))), person

    def _stays(self, person: list[Tracklet], place: Place) -> list[Stay]:
        return [stay for each in person for stay in self._presence.stays(place, each)]

    def _raise_for(
        self, transaction: Transaction, tracklet: Tracklet, fresh_since: float, now: float
    ) -> None:
        name, due = _name(transaction, tracklet.identity), now + _RECHECK_SECONDS
        for rule in self._rules_at(tracklet.camera):
            if rule.kind == "occupancy" or not rule.is_about(name):
                continue
            found, person = self._triggers(transaction.pool, rule, tracklet)
            for trigger in (each for each in found if each.whole and each.until >= fresh_since):
                if (ready := _ready_at(rule, trigger)) > trigger.until:
                    # A visit that has ended grows only if the situation changes.
                    due = min(due, ready) if trigger.until > now - _LAGGING_SECONDS else due
                elif _is_news(transaction, rule, trigger, person):
                    _raise(transaction, rule, trigger.time, trigger.stay.tracklet, _facts(rule, trigger))
        if not tracklet.final and math.isfinite(now):
            self._looks[tracklet.id] = self._situation(transaction, tracklet), due

    def correct(self, transaction: Transaction, now: float) -> list[Tracklet]:
        """Checks the alerts around each track that has changed its person, and gives the tracks there."""
        pool, affected = transaction.pool, dict[Tracklet, None]()
        for tracklet, former in pool.take_reassigned() if self.rules else ():
            for identity in (tracklet.identity, former):
                # A track has no bearing on what came before it.
                affected |= dict.fromkeys(_around(pool, tracklet, identity, 0, self._horizon))
        in_order = sorted(affected, key=lambda each: each.serial)
        for tracklet in in_order:
            for mark in transaction.marks(tracklet):
                stands, told = self._stands(transaction, tracklet, mark), mark["identity"]
                if stands != mark["stands"] or (stands and told and told != tracklet.identity):
                    cause = Cause(now, (tracklet.id, len(transaction.storage(tracklet).events)))
                    correction = events.correction_event(mark["event"], tracklet, cause)
                    transaction.raise_events([correction | {"rule": mark["rule"], "stands": stands}])
                if (stands, tracklet.identity) != (mark["stands"], told):
                    transaction.pool.touch(tracklet)
                    mark |= {"stands": stands, "identity": tracklet.identity}
        return in_order

    def _stands(self, transaction: Transaction, tracklet: Tracklet, mark: dict) -> bool:
        if (rule := self.rules.get(mark["rule"])) is None or rule.kind == "occupancy":
            return bool(mark["stands"])
        if not rule.is_about(_name(transaction, tracklet.identity)):
            return False
        found = [
            each for each in self._triggers(transaction.pool, rule, tracklet)[0] if each.covers(mark["time"])
        ]
        if rule.kind == "enters":
            # It was no entry if its person turns out to have been there already.
            return all(each.stay.tracklet is tracklet or each.time > mark["time"] - 2 for each in found)
        return any(not each.whole or each.time <= mark["time"] + 2 + each.stay.precision for each in found)

    def _is_new(self, transaction: Transaction, message: Message) -> bool:
        """A replay that goes on after a stop sends its last minutes again."""
        if not self._replaying:
            return True
        reached = transaction.json(*tables.REPLAY_CLOCK)
        if new := not reached or message.time > reached.get(message.camera, -math.inf):
            transaction.put_json(*tables.REPLAY_CLOCK, (reached or {}) | {message.camera: message.time})
        return new

    def _follow_crowd(self, transaction: Transaction, rule: Rule, now: float) -> None:
        cameras = [
            [each for each in own if rule.is_about(_name(transaction, each.identity))]
            for own in self._presence.people(rule.places[0], now)
        ]
        count = head_count([each.identity for each in own] for own in cameras)
        before = Crowd(**transaction.json(tables.CROWDS, rule.name) or {})
        after = before.after(rule, count, now)
        if after.alerted_at != before.alerted_at:
            newest = sorted((each for own in cameras for each in own), key=lambda each: -each.since)
            if (
                shown := next(filter(None, (transaction.pool.get(each.sighting) for each in newest)), None)
            ) is None:
                return
            _raise(transaction, rule, now, shown, {"count": count})
        if after != before:
            transaction.put_json(tables.CROWDS, rule.name, vars(after))


def _ready_at(rule: Rule, trigger: Trigger) -> float:
    """When the visit will have lasted long enough for the alert."""
    stay = trigger.stay
    if rule.kind != "enters" or stay.crossed or stay.tracklet.identity:
        return trigger.time
    return trigger.time + (math.inf if rule.places[0].name == SITE else _UNDECIDED_SECONDS)


def _is_news(transaction: Transaction, rule: Rule, trigger: Trigger, person: list[Tracklet]) -> bool:
    """Whether neither this visit, nor its person within the cool-down, has had the rule's alert."""

    def alerts(tracklets: list[Tracklet]) -> Iterator[float]:
        marks = (mark for each in tracklets for mark in transaction.marks(each))
        return (mark["time"] for mark in marks if mark["rule"] == rule.name and mark["stands"])

    if any(map(trigger.covers, alerts(person))):
        return False
    shown, pause = trigger.stay.tracklet, rule.cooldown
    lately = _around(transaction.pool, shown, shown.identity, pause, pause) if pause else []
    return not any(abs(trigger.time - time) < pause for time in alerts(lately))


def _facts(rule: Rule, trigger: Trigger) -> dict:
    if rule.kind == "enters":
        return {}
    since = trigger.since if rule.kind == "dwells" else min(trigger.origin.end, trigger.time)
    facts = {"since": events.iso_time(since), "seconds": round(trigger.time - since, 1)}
    origin = trigger.origin.tracklet
    return facts if origin is trigger.stay.tracklet else facts | {"from": events.place(origin)}


def _raise(transaction: Transaction, rule: Rule, time: float, shown: Tracklet, facts: dict) -> None:
    marks = transaction.storage(shown).marks
    event = events.rule_event(rule, shown, Cause(time, len(marks))) | facts
    marks.append(
        {"rule": rule.name, "time": time, "event": event["id"], "identity": shown.identity, "stands": True}
    )
    transaction.raise_events([event])


def _name(transaction: Transaction, identity: int | None) -> str | None:
    name = transaction.names.get(identity or 0)
    return name.name if name else None


def _around(
    pool: TrackletPool, tracklet: Tracklet, identity: int | None, before: float, after: float
) -> list[Tracklet]:
    """A person's tracks from so many seconds before this one to so many after. An undecided one is alone."""
    if not (members := pool.members(identity)):
        return [tracklet] * (identity == tracklet.identity)
    place, first, last = (
        bisect_left(members, tracklet.serial),
        tracklet.start - before,
        tracklet.end + after,
    )

    def near(starts: range) -> Iterator[Tracklet]:
        for start in starts:
            some = pool.load(members[max(0, start) : start + _AT_ONCE])
            if not (
                close := [each for each in some if (each.open or each.end >= first) and each.start <= last]
            ):
                return
            yield from close

    return [*near(range(place - _AT_ONCE, -_AT_ONCE, -_AT_ONCE)), *near(range(place, len(members), _AT_ONCE))]
