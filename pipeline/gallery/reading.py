"""Reads a gallery's rows. Any process may do that at any time, within `Store.read`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pipeline.events import Event
from pipeline.gallery import codec, tables
from pipeline.gallery.store import (
    Snapshot,
    Span,
    Store,
    StoreError,
    Table,
    all_keys,
    chunks,
    keys,
    numbered,
    row,
    rows,
    under,
)
from pipeline.messages import Batch
from stages.errors import InputError
from stages.matching.tracklet import Tracklet
from stages.records import Sighting

Verdict = Literal["confirmed", "rejected"]


class NotFound(InputError):
    """No such person, sighting, event, decision or camera."""


@dataclass
class Head:
    """A gallery's format, model, retention and counters.

    Attributes:
        version: counts its writes.
        edits: counts those that were an operator's, or took something away.
        events, decisions: the numbers of the latest.
        longest: the most seconds that a sighting has lasted.
        until_learning, review_step: where an unfinished replay's matcher is.
        replays: counts those that workers and matchers have finished together.
        upgrading: some rows are still in an earlier format.
    """

    format: int
    model: str
    version: int = 0
    edits: int = 0
    retention: float | None = None
    next_identity: int = 1
    next_serial: int = 0
    events: int = 0
    decisions: int = 0
    people: int = 0
    sightings: int = 0
    cameras: list[str] = field(default_factory=list)
    longest: float = 0.0
    until_learning: int = -1
    review_step: int = 0
    replays: int = 0
    upgrading: bool = False


@dataclass(frozen=True)
class Logged:
    """An event in the gallery.

    Attributes:
        send: off for those of a replay that was not asked to send alerts.
        verdict, decision: an operator's answer to it, and the number of that decision.
    """

    number: int
    stored_at: float
    send: bool
    event: Event
    verdict: Verdict | None = None
    decision: int | None = None


def json_row(snapshot: Snapshot, table: Table, key: str) -> Any:
    return json.loads(row(snapshot, table, key) or "null")


def json_rows(snapshot: Snapshot, span: Span | Table) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in rows(snapshot, span)}


def numbered_rows(snapshot: Snapshot, table: Table, numbers: Iterable[int | str]) -> list[Any]:
    """Reads the JSON rows with these numbers, where they exist."""
    found = snapshot.get(table, [numbered(int(number)) for number in numbers])
    return [json.loads(value) for value in found if value]


def read_head(snapshot: Snapshot) -> Head | None:
    """Reads the head, or gives None for an empty store."""
    facts = json_row(snapshot, *tables.HEAD)
    if facts and facts["format"] > tables.FORMAT_VERSION:
        raise StoreError(f"This gallery has format {facts['format']}. Upgrade reid-pipeline to open it.")
    return (
        Head(**{name: facts[name] for name in facts.keys() & Head.__annotations__.keys()}) if facts else None
    )


def existing_head(snapshot: Snapshot) -> Head:
    if head := read_head(snapshot):
        return head
    raise InputError("There is no gallery at that address yet. A run makes one.")


def check_model(head: Head | None, fingerprint: str) -> None:
    if head and head.model != fingerprint:
        raise InputError(
            f"This gallery's vectors come from another appearance model ({head.model}, not "
            f"{fingerprint}). Use that model, or run `reid migrate` to embed its pictures again."
        )


def serial_of(snapshot: Snapshot, sighting_id: str) -> int | None:
    return next(map(int, keys(snapshot, under(tables.TRACKLETS, "id", sighting_id), 1)), None)


def facts_of(snapshot: Snapshot, sighting_id: str) -> dict[str, Any] | None:
    """A sighting's row in the table of tracklets."""
    found = keys(snapshot, under(tables.TRACKLETS, "id", sighting_id), 1)
    return next(iter(numbered_rows(snapshot, tables.TRACKLETS, found)), None)


def identity_of(snapshot: Snapshot, sighting_id: str) -> int | None:
    facts = facts_of(snapshot, sighting_id)
    return facts["identity"] if facts else None


def with_arrays(snapshot: Snapshot, facts: list[dict[str, Any]]) -> list[Tracklet]:
    """Reads the arrays that make tracklets of these rows."""
    arrays = (
        snapshot.get(table, [numbered(each["serial"]) for each in facts]) for table in codec.ARRAY_TABLES
    )
    return [codec.read_tracklet(*parts) for parts in zip(facts, *arrays, strict=True)]


def with_crops(snapshot: Snapshot, tracklets: list[Tracklet]) -> list[Sighting]:
    """The whole sightings of these tracklets."""
    crops = snapshot.get(tables.CROPS, [numbered(each.serial) for each in tracklets])
    return [codec.with_crops(each, own or b"") for each, own in zip(tracklets, crops, strict=True)]


def whole_sighting(snapshot: Snapshot, sighting_id: str) -> Sighting | None:
    facts = facts_of(snapshot, sighting_id)
    return with_crops(snapshot, with_arrays(snapshot, [facts]))[0] if facts else None


def every_sighting(store: Store) -> Iterator[tuple[Sighting, int | None]]:
    """Each with its identity, in the order in which they were first seen."""

    def read(snapshot: Snapshot, serials: list[str]) -> list[tuple[Sighting, int | None]]:
        tracklets = with_arrays(snapshot, numbered_rows(snapshot, tables.TRACKLETS, serials))
        return list(zip(with_crops(snapshot, tracklets), (each.identity for each in tracklets), strict=True))

    for serials in chunks(all_keys(store, Span(tables.TRACKLETS)), 100):
        yield from store.read(partial(read, serials=serials))


def missing_sighting(sighting_id: str) -> NotFound:
    return NotFound(f"There is no sighting '{sighting_id}'. It may have expired or been erased.")


def missing_event(event_id: str) -> NotFound:
    return NotFound(f"There is no alert or other event '{event_id}'. It may have expired or been erased.")


def missing_person(identity: int) -> NotFound:
    return NotFound(f"There is no person {identity}. They may have expired, or been merged or erased.")


def present_number(snapshot: Snapshot, identity: int) -> int:
    """Follows a number through the merges that it has been part of."""
    passed = set()
    while identity not in passed and not row(snapshot, tables.PEOPLE, numbered(identity)):
        passed.add(identity)
        for logged in numbered_events(snapshot, numbered_rows(snapshot, tables.MERGES, [identity])):
            identity = logged.event["identity"]
    return identity


def logged_events(snapshot: Snapshot, span: Span | None = None) -> Iterator[Logged]:
    return (Logged(**json.loads(value)) for _, value in rows(snapshot, span or tables.EVENTS))


def events_after(snapshot: Snapshot, number: int) -> Iterator[Logged]:
    return logged_events(snapshot, Span(tables.EVENTS, low=numbered(number + 1)))


def numbered_events(snapshot: Snapshot, numbers: Iterable[int | str]) -> list[Logged]:
    return [Logged(**facts) for facts in numbered_rows(snapshot, tables.EVENTS, numbers)]


def find_event(snapshot: Snapshot, event_id: str) -> Logged | None:
    return next(logged_events(snapshot, under(tables.EVENTS, "id", event_id)), None)


def read_batches(snapshot: Snapshot, camera: str | None = None) -> list[Batch]:
    """Reads the batches of one camera or all, in the order of their frames' numbers."""
    found = json_rows(snapshot, tables.BATCHES if camera is None else under(tables.BATCHES, "camera", camera))
    return sorted(map(Batch.from_facts, found.values()), key=lambda batch: (batch.frames_before, batch.start))


def is_spent(snapshot: Snapshot, batch: Batch) -> bool:
    """Whether a finished batch had sightings, and all of them have expired or been erased."""
    finished = batch.state == "reviewed" and batch.counts.get("tracks", 1) > 0
    return finished and not snapshot.positions(_of_batch(batch.key), 1)


def _of_batch(key: str) -> Span:
    return Span(tables.TRACKLETS, "id", f"{key}-", f"{key}.")


def batch_sightings(snapshot: Snapshot, key: str) -> list[dict[str, Any]]:
    """The rows of a batch's tracklets, in the order of their ids."""
    return list(json_rows(snapshot, _of_batch(key)).values())
