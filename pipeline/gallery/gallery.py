"""Writing a gallery: each of the matcher's decisions goes in one transaction with its events."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any, TypeVar

from pipeline import events
from pipeline.events import Cause, Event
from pipeline.gallery import codec, tables
from pipeline.gallery.holdings import Filing, Holdings
from pipeline.gallery.profile import Profile
from pipeline.gallery.reading import Logged, check_model, json_row, read_head
from pipeline.gallery.store import LEASE_SECONDS, Changes, NotLeader, Store, StoreAway, row
from stages.matching.entry import Entry
from stages.matching.matcher import Outcome
from stages.records import Sighting

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Rows = dict[tuple[str, str], bytes | None]
_JOURNAL_LENGTH = 10_000
_MOST_OUTPUTS = 20


def take_lease(store: Store) -> None:
    deadline = time.monotonic() + LEASE_SECONDS + 0.5
    while not store.try_lease():
        if time.monotonic() > deadline:
            raise NotLeader("Another process is writing this gallery. Stop it first.")
        time.sleep(0.2)


def patiently(attempt: Callable[[], Result], stop: threading.Event | None) -> Result:
    """Waits for a store that is away, until `stop` is set. Without `stop` it does not wait."""
    told = False
    while True:
        try:
            return attempt()
        except StoreAway as error:
            if stop is None or stop.is_set():
                raise
            if not told:
                log.warning("%s Trying again until it works.", error)
            told = True
            stop.wait(1)


class Gallery(Holdings):
    """Its methods are for the holder of the store's lease.

    Args:
        patience: while this is given and not set, a store that is away is waited for.
        send: whether its events are for the receivers of alerts.
    """

    def __init__(self, store: Store, patience: threading.Event | None = None, send: bool = True) -> None:
        super().__init__(store)
        self._patience, self._send = patience, send
        # `head` counts events as they are made. Other threads must go by those that are in the store.
        self.stored_events = 0

    @property
    def retention(self) -> float:
        return float(self.head["retention"] or math.inf)

    def open_for(
        self,
        model: str,
        profile: Profile,
        retention: float | None = None,
        usual_retention: float = math.inf,
        calibration: bytes | None = None,
    ) -> None:
        """Loads or makes the gallery, and records a run's settings in it.

        Without `retention` a gallery keeps its own, and a new one takes `usual_retention`.
        """
        head = read_head(self.store)
        check_model(head, model)
        if head is None:
            # If Redis has lost its data, numbers that receivers have seen must not be given out again.
            counters = {"next_identity": self.matcher.next_identity, "events": self.head.get("events", 0)}
            head = {"format": tables.FORMAT_VERSION, "model": model, "version": 0, **counters}
            self.store.write({tables.HEAD: codec.as_json(head | _lasting(usual_retention))} | _row(profile))
        self.catch_up()
        self.head |= _lasting(retention) if retention else {}
        earlier = [folder for folder in self.profile.outputs if folder not in profile.outputs]
        profile = replace(profile, outputs=[*earlier, *profile.outputs][-_MOST_OUTPUTS:])
        self.write(_row(profile) | {tables.SETTINGS_CALIBRATION: calibration})
        self.read_rules()

    def add(self, sighting: Sighting) -> list[Event]:
        """Matches and stores a revision. One that is already held, or was erased, changes nothing."""
        outcome = None if sighting.id in self.erased else self.matcher.observe(sighting)
        if outcome is None:
            return []
        return self._commit(outcome, Cause.of(outcome.cause), self.sighting_rows(sighting, outcome.cause))

    def review(self, ids: Iterable[str]) -> list[Event]:
        """Decides again on a replay's sightings, with all of them in view. Each is reviewed once."""
        entries = self.matcher.entries
        serials = [entries[key].serial for key in ids if key in entries]
        first = min((each for each in serials if each >= self.head.get("reviewed", 0)), default=None)
        if first is None:
            return []
        raised = []
        for step, outcome in enumerate(self.matcher.review(first)):
            raised += self._commit(outcome, Cause(outcome.cause.end, (outcome.cause.id, "review", step)), {})
        self.head["reviewed"] = self.matcher.next_serial
        self.write({})
        return raised

    def _commit(self, outcome: Outcome, cause: Cause, changes: Rows) -> list[Event]:
        raised = self.corrections(outcome.withdrawn, cause)
        raised += [events.reassign_event(*move, cause) for move in outcome.moved]
        raised += [events.merge_event(*merge, cause) for merge in outcome.merged]
        if outcome.lead:
            raised.append(events.lead_event(outcome.lead))
        for handoff in outcome.handoffs:
            raised.append(events.handoff_event(handoff, cause))
            self.filings[handoff.arrival.id].handoff = raised[-1]["id"]
        raised += [events.watchlist_event(match, cause) for match in outcome.watched]
        self.write(changes | self.event_rows(raised) | self.assignment_rows(outcome.changed))
        return raised

    def add_camera_event(self, event: Event) -> None:
        if not row(self.store, tables.EVENT_NUMBERS, event["id"]):
            self.write(self.event_rows([event]) | {(tables.CAMERAS, event["camera"]): codec.as_json(event)})

    def corrections(self, withdrawn: Iterable[Entry], cause: Cause) -> list[Event]:
        raised = []
        for arrival in withdrawn:
            filing = self.filings[arrival.id]
            raised.append(events.correction_event(filing.handoff or "", arrival, cause))
            filing.handoff = None
        return raised

    def sighting_rows(self, sighting: Sighting, entry: Entry) -> Rows:
        now = self.filings.setdefault(entry.id, Filing(0)).stored_at = time.time()
        parts = codec.sighting_rows(sighting, serial=entry.serial, stored_at=now)
        return {(table, entry.id): value for table, value in parts.items()}

    def assignment_rows(self, entries: Iterable[Entry]) -> Rows:
        changes: Rows = {}
        for entry in entries:
            filing = self.filings[entry.id]
            facts = entry.decisions | {"handoff": filing.handoff, "events": filing.events}
            changes[tables.ASSIGNMENTS, entry.id] = codec.as_json(facts)
        return changes

    def event_rows(self, raised: Iterable[Event]) -> Rows:
        """Also notes each event with the sightings that it shows, so that erasing them finds it."""
        changes: Rows = {}
        for event in raised:
            if name := self.name_of(event.get("identity")):
                event["name"] = name
            number = self.head["events"] = self.head["events"] + 1
            logged = Logged(number, time.time(), self._send, event)
            changes[tables.EVENTS, tables.numbered(number)] = codec.as_json(vars(logged))
            changes[tables.EVENT_NUMBERS, event["id"]] = codec.as_json(number)
            shown = [self.entry(event[side]["sighting"]) for side in ("from", "to") if side in event]
            for entry in shown:
                self.filings[entry.id].events.append(number)
            changes |= self.assignment_rows(shown)
        return changes

    def write(self, changes: Changes) -> None:
        version = self.head["version"] + 1
        head = self.head | {"version": version, "next_identity": self.matcher.next_identity}
        records: Rows = {
            tables.HEAD: codec.as_json(head),
            (tables.JOURNAL, tables.numbered(version)): codec.as_json(list(changes)),
            (tables.JOURNAL, tables.numbered(version - _JOURNAL_LENGTH)): None,
        }
        try:
            patiently(lambda: self.store.write({**changes, **records}), self._patience)
        except BaseException:
            # Memory is now ahead of the store, and no journal leads on from this version.
            self.head["version"] = -_JOURNAL_LENGTH
            raise
        self.head, self.stored_events = head, head["events"]

    def cursor(self, reader: str) -> Any:
        """What a reader of the events has noted of its progress."""
        return json_row(self.store, tables.DELIVERIES, reader)

    def set_cursor(self, reader: str, value: object) -> None:
        self.store.write({(tables.DELIVERIES, reader): codec.as_json(value)})


def _row(profile: Profile) -> Rows:
    return {tables.PROFILE: codec.as_json(asdict(profile))}


def _lasting(retention: float) -> dict[str, float | None]:
    return {"retention": None if math.isinf(retention) else retention}
