"""A site's gallery: the matcher's decisions, each stored in one transaction with its events."""

import json
import logging
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline import events
from pipeline.events import Event
from pipeline.gallery import codec
from pipeline.gallery.store import Store, StoreAway, StoreError, rows
from stages.errors import InputError
from stages.matching.entry import Entry
from stages.matching.matcher import Matcher
from stages.records import Sighting

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
ABOUT_KEY = codec.ABOUT, "gallery"


def read_about(store: Store) -> dict[str, Any] | None:
    """The gallery's format, model, retention and next identity number. None for an empty store."""
    (row,) = store.get(ABOUT_KEY[0], [ABOUT_KEY[1]])
    about = json.loads(row) if row else None
    if about and about["format"] > FORMAT_VERSION:
        raise StoreError(f"This gallery has format {about['format']}. Upgrade reid-pipeline to open it.")
    return about


def check_model(about: dict[str, Any] | None, fingerprint: str) -> None:
    if about and about["model"] != fingerprint:
        raise InputError(
            f"This gallery's vectors come from another model ({about['model']}, not {fingerprint}). "
            "Run `reid migrate` with the same --cameras and --gallery to embed its pictures again."
        )


@dataclass(frozen=True)
class Stored:
    sighting: Sighting
    serial: int
    stored_at: float
    assignment: dict[str, Any]


def stored_sightings(store: Store, pictures: bool = False) -> Iterator[Stored]:
    after = ""
    while page := store.page(codec.SIGHTINGS, after, 200):
        keys, after = [key for key, _ in page], page[-1][0]
        jpegs = store.get(codec.PICTURES, keys) if pictures else [None] * len(keys)
        columns = zip(
            page, store.get(codec.FEATURES, keys), store.get(codec.ASSIGNMENTS, keys), jpegs, strict=True
        )
        for (key, row), features, assignment, jpeg in columns:
            if features is None or assignment is None:
                raise StoreError(f"The gallery is damaged: part of the sighting {key} is missing.")
            facts = json.loads(row)
            sighting = codec.read_sighting(key, facts, features, jpeg)
            yield Stored(sighting, facts["serial"], facts["stored_at"], json.loads(assignment))


class Gallery:
    """The only writer of its store.

    Args:
        retention: seconds to keep things; None keeps the gallery's own, or `usual_retention` for a new one.
        patience: while this is given and not set, a store that is away is waited for.
    """

    def __init__(
        self,
        store: Store,
        matcher: Matcher,
        fingerprint: str,
        retention: float | None = None,
        usual_retention: float = math.inf,
        patience: threading.Event | None = None,
    ) -> None:
        self._store, self.matcher, self._patience = store, matcher, patience
        store.take_lease()
        about = read_about(store)
        check_model(about, fingerprint)
        self._model, self._last_event = fingerprint, 0
        self.retention = retention or (usual_retention if about is None else about["retention"] or math.inf)
        self._stored_at: dict[str, float] = {}
        self._handoffs: dict[str, str] = {}
        matcher.restore(self._stored_entries(), about["next_identity"] if about else 1)
        self._write({})
        self.expire()

    def _stored_entries(self) -> list[Entry]:
        entries = []
        for stored in stored_sightings(self._store):
            entry = Entry.of(stored.sighting, stored.serial)
            entry.identity, entry.came_from = stored.assignment["identity"], stored.assignment["came_from"]
            self._stored_at[entry.id] = stored.stored_at
            if stored.assignment["handoff"]:
                self._handoffs[entry.id] = stored.assignment["handoff"]
            entries.append(entry)
        return entries

    def add(self, sighting: Sighting) -> list[Event]:
        """Matches and stores a revision. One that is already held changes nothing."""
        outcome = self.matcher.observe(sighting)
        if outcome is None:
            return []
        entry, raised = outcome.entry, []
        for arrival in outcome.withdrawn:
            raised.append(events.correction_event(self._handoffs.pop(arrival.id), arrival, entry))
        if outcome.merged:
            raised.append(events.merge_event(*outcome.merged, entry))
        if outcome.lead:
            raised.append(events.lead_event(outcome.lead))
        for handoff in outcome.handoffs:
            raised.append(events.handoff_event(handoff, entry))
            self._handoffs[handoff.arrival.id] = raised[-1]["id"]
        self._stored_at[entry.id] = time.time()
        changes = codec.sighting_rows(sighting, entry.serial, self._stored_at[entry.id])
        for changed in outcome.changed:
            changes |= codec.assignment_row(changed, self._handoffs.get(changed.id))
        self._write(changes | self._event_rows(raised))
        return raised

    def add_event(self, event: Event) -> None:
        self._write(self._event_rows([event]))

    def picture(self, sighting_id: str) -> bytes:
        """The JPEG of the sighting's best shot."""
        row, features, pictures = (
            self._store.get(table, [sighting_id])[0] or b""
            for table in (codec.SIGHTINGS, codec.FEATURES, codec.PICTURES)
        )
        sighting = codec.read_sighting(sighting_id, json.loads(row), features, pictures)
        return sighting.pictures[sighting.best]

    def expire(self) -> None:
        """Removes what was stored longer ago than the retention. Cameras' clocks play no part."""
        if math.isinf(self.retention):
            return
        cutoff = time.time() - self.retention
        expired = [key for key, stored_at in self._stored_at.items() if stored_at < cutoff]
        self.matcher.forget(expired)
        keys = [(table, key) for key in expired for table in codec.SIGHTING_TABLES]
        for key in expired:
            del self._stored_at[key]
            self._handoffs.pop(key, None)
        for key, _ in rows(self._store, codec.EVENTS):
            if int(key) >= cutoff * 1e6:
                break
            keys.append((codec.EVENTS, key))
        # A multiple of the number of tables, so that no sighting is left in part.
        step = 500 * len(codec.SIGHTING_TABLES)
        for start in range(0, len(keys), step):
            self._write(dict.fromkeys(keys[start : start + step]))

    def _event_rows(self, raised: list[Event]) -> dict[tuple[str, str], bytes]:
        """Keyed by the microsecond of storing, which orders and expires them."""
        changes = {}
        for event in raised:
            self._last_event = max(self._last_event + 1, time.time_ns() // 1000)
            changes[codec.EVENTS, f"{self._last_event:017d}"] = codec.as_json(event)
        return changes

    def _write(self, changes: dict[tuple[str, str], Any]) -> None:
        about = {
            "format": FORMAT_VERSION,
            "model": self._model,
            "retention": None if math.isinf(self.retention) else self.retention,
            "next_identity": self.matcher.next_identity,
        }
        while True:
            try:
                return self._store.write(changes | {ABOUT_KEY: codec.as_json(about)})
            except StoreAway as error:
                if self._patience is None or self._patience.wait(2):
                    raise
                log.warning("%s Trying again.", error)
