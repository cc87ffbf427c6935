"""The one writer of a gallery. Each step is one transaction, and memory keeps only what was committed."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from pipeline import events
from pipeline.events import Cause, Event
from pipeline.gallery import codec, tables
from pipeline.gallery.presence import Presence
from pipeline.gallery.profile import Profile, read_profile
from pipeline.gallery.reading import (
    Head,
    check_model,
    find_event,
    is_spent,
    json_row,
    read_batches,
    read_head,
)
from pipeline.gallery.rule_alerts import RuleAlerts
from pipeline.gallery.store import NotLeader, Span, Store, all_keys, chunks, numbered, row
from pipeline.gallery.transaction import Transaction, WorkingSet
from pipeline.messages import Batch, Message
from stages.matching.tracklet import Tracklet
from stages.records import Sighting

if TYPE_CHECKING:
    from stages.matching.matcher import Outcome

# A working set that has looked at more tracklets is dropped, and read again as it is needed.
MOST_IN_MEMORY = 20_000


class Writer:
    """Matches and stores cameras' messages, for the holder of the store's lease.

    Args:
        send: whether its events are for the receivers of alerts.
        replaying: it can stop at any step and go on later with the same result.

    Attributes:
        head: as it was last committed. Other threads may read it.
        impostors_look_alike: the site has shown itself to be one of uniforms or infrared.
        counting: set it to have `presence` follow every place.
    """

    def __init__(self, store: Store, send: bool = True, replaying: bool = False) -> None:
        self.store, self._send, self._replaying = store, send, replaying
        self.head, self.impostors_look_alike = Head(tables.FORMAT_VERSION, ""), False
        self._working: WorkingSet | None = None
        self._floors: dict = {}
        self.presence, self.counting = Presence(), False

    @cached_property
    def rules(self) -> RuleAlerts:
        """Those of the latest run's settings."""
        return RuleAlerts(read_profile(self.store), self.presence, self._replaying)

    @contextmanager
    def transaction(self, growing: bool = False) -> Iterator[Transaction]:
        """Commits what is done inside it.

        The working set is the transaction's until the commit. If anything fails, it is dropped.
        """
        working, self._working, head = self._working, None, read_head(self.store)
        if head is None:
            raise NotLeader("The store has lost the gallery.")
        if working is None or working.head != head or working.pool.size > MOST_IN_MEMORY:
            # A replica that takes over may lack the last writes, whose numbers receivers have seen.
            head.next_identity = max(head.next_identity, self.head.next_identity)
            head.events = max(head.events, self.head.events)
            working = WorkingSet(self.store, head, self._replaying, self._floors)
        transaction = Transaction(working, self._send)
        yield transaction
        if working.pool.any_reassigned and not head.upgrading:
            self.rules.correct(transaction, time.time())
        if changes := transaction.changes():
            self.store.write(changes, growing)
        self._working, self._floors, self.head = working, working.floors, replace(working.head)

    def open_for(
        self,
        model: str,
        profile: Profile,
        retention: float | None = None,
        usual_retention: float = math.inf,
        calibration: bytes | None = None,
    ) -> None:
        """Makes the gallery if need be, and records a run's settings in it.

        Without `retention` a gallery keeps its own, and a new one takes `usual_retention`.
        """
        head = read_head(self.store)
        check_model(head, model)
        settings = {tables.PROFILE: codec.as_json(asdict(profile)), tables.SETTINGS_CALIBRATION: calibration}
        if head is None:
            head = Head(tables.FORMAT_VERSION, model, retention=_finite(usual_retention))
            self.store.write(settings | {tables.HEAD: codec.as_json(vars(head))})
        with self.transaction() as transaction:
            if retention:
                transaction.head.retention = _finite(retention)
            if not self._replaying or any(row(self.store, *key) != value for key, value in settings.items()):
                transaction.relearn()
            for (table, key), value in settings.items():
                transaction.put(table, key, value)
        self.rules = RuleAlerts(profile, self.presence, self._replaying)

    def settle(self, unrevised_seconds: float = -math.inf) -> None:
        """Takes open sightings as finished, since no camera is following them any more."""
        with self.transaction() as transaction:
            for tracklet in list(transaction.pool.open.values()):
                if time.time() - transaction.stored_at(tracklet) > unrevised_seconds:
                    transaction.pool.settle(tracklet)

    def add(self, sighting: Sighting) -> list[Event]:
        return self.take(Message(sighting.camera, sighting.end, [sighting]))

    def take(self, *messages: Message, growing: bool = True) -> list[Event]:
        """Matches and stores cameras' messages. What is already held, or was erased, changes nothing.

        One transaction for several gives the result of one for each, with less to write.
        """
        # Whether one has news may depend on those before it.
        due = filter(self._has_news, messages)
        if (first := next(due, None)) is None:
            return []
        with self.transaction(growing) as transaction:
            for message in chain([first], due):
                self._take(transaction, message)
        return transaction.raised

    def _is_watched(self, message: Message) -> bool:
        return bool(self.counting or self.rules.rules) and not message.event

    def _has_news(self, message: Message) -> bool:
        news = message.sightings or message.event or message.trails or message.batch or message.backdrop
        return bool(news) or (self._is_watched(message) and self.presence.concerns(message))

    def _take(self, transaction: Transaction, message: Message) -> None:
        if message.batch:
            _note_progress(transaction, message.batch)
        for sighting in message.sightings:
            self._observe(transaction, sighting)
        if self._is_watched(message):
            self.rules.take(transaction, message, self.counting)
        for trail in message.trails:
            if tracklet := transaction.pool.get(trail.sighting):
                transaction.put(tables.TRAILS, numbered(tracklet.serial), codec.pack_trail(trail))
        if message.backdrop:
            transaction.put(tables.BACKDROPS, message.camera, message.backdrop)
        if message.event and not find_event(self.store, message.event["id"]):
            transaction.raise_events([message.event])
            transaction.put_json(tables.CAMERAS, message.camera, message.event)
        transaction.pool.average_people()

    def _observe(self, transaction: Transaction, sighting: Sighting) -> None:
        if not transaction.pool.get(sighting.id) and row(self.store, tables.TOMBSTONES, sighting.id):
            return
        if outcome := transaction.matcher.observe(sighting):
            transaction.keep(sighting, outcome.cause)
            _raise_events(transaction, outcome, Cause.of(outcome.cause))
            self.impostors_look_alike = transaction.matcher.site.appearance.impostors_look_alike

    def review(self, first_serial: int | None = None) -> list[Event]:
        """Decides again on the sightings of the batches that have been played, or on those from a number."""
        played = [batch for batch in read_batches(self.store) if batch.state == "played"]
        first = min((batch.first_serial for batch in played), default=first_serial)
        if first is None:
            return []
        self.settle()
        raised: list[Event] = []
        while (step_events := self._review_step(first)) is not None:
            raised += step_events
        raised += self._raise_missed(first)
        with self.transaction() as transaction:
            transaction.relearn()
            transaction.head.review_step = 0
            transaction.put(*tables.REPLAY_CLOCK, None)
            for batch in played:
                transaction.put_json(tables.BATCHES, batch.key, vars(replace(batch, state="reviewed")))
        return raised

    def _review_step(self, first_serial: int) -> list[Event] | None:
        """None if no step is left."""
        with self.transaction() as transaction:
            step = transaction.head.review_step
            if outcome := next(transaction.matcher.review(first_serial, step), None):
                _raise_events(
                    transaction, outcome, Cause(outcome.cause.end, (outcome.cause.id, "review", step))
                )
                self.rules.correct(transaction, outcome.cause.end)
                transaction.head.review_step += 1
        return transaction.raised if outcome else None

    def apply_rules(self, key: str) -> None:
        """Raises the alerts of rules that are newer than the stored sightings. `key` stands for the rules."""
        if json_row(self.store, *tables.APPLIED_RULES) != key:
            self._raise_missed(0)
            self.store.write({tables.APPLIED_RULES: codec.as_json(key)})

    def _raise_missed(self, first_serial: int) -> list[Event]:
        raised, span = [], Span(tables.TRACKLETS, low=numbered(first_serial))
        for serials in chunks(all_keys(self.store, span)) if self.rules.rules else ():
            with self.transaction() as transaction:
                self.rules.raise_missed(transaction, transaction.pool.load([*map(int, serials)]))
            raised += transaction.raised
        return raised


def _note_progress(transaction: Transaction, batch: Batch) -> None:
    """A worker that was restarted sends some of its progress twice."""
    facts = transaction.json(tables.BATCHES, batch.key)
    if facts and not is_spent(transaction.store, known := Batch.from_facts(facts)):
        if known.state != "playing" or known.frames > batch.frames:
            return
        batch = replace(batch, first_serial=known.first_serial)
    else:
        batch = replace(batch, first_serial=transaction.pool.next_serial)
    if file := transaction.store.file:
        batch = replace(batch, relative_source=os.path.relpath(batch.footage["source"], file.parent))
    transaction.put_json(tables.BATCHES, batch.key, vars(batch))


def _raise_events(transaction: Transaction, outcome: "Outcome", cause: Cause) -> None:
    raised = corrections(transaction, outcome.withdrawn, cause)
    raised += [events.reassign_event(*move, cause) for move in outcome.moved]
    raised += [events.merge_event(*merge, cause) for merge in outcome.merged]
    if outcome.lead:
        raised.append(events.lead_event(outcome.lead))
    for handoff in outcome.handoffs:
        raised.append(events.handoff_event(handoff, cause))
        transaction.storage(handoff.arrival).handoff = raised[-1]["id"]
    transaction.raise_events([*raised, *(events.watchlist_event(match, cause) for match in outcome.watched)])


def corrections(transaction: Transaction, withdrawn: list[Tracklet], cause: Cause) -> list[Event]:
    return [
        events.correction_event(transaction.storage(each).handoff or "", each, cause) for each in withdrawn
    ]


def _finite(seconds: float) -> float | None:
    return None if math.isinf(seconds) else seconds
