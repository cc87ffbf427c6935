"""Reading a gallery's rows, which any process may do at any time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pipeline.events import Event
from pipeline.gallery import codec, tables
from pipeline.gallery.store import Store, StoreError, row, rows
from stages.errors import InputError
from stages.records import Sighting


def json_row(store: Store, table: str, key: str) -> Any:
    return json.loads(row(store, table, key) or "null")


def json_rows(store: Store, table: str) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in rows(store, table)}


def read_head(store: Store) -> dict[str, Any] | None:
    """The gallery's format, model, retention and counters. None for an empty store."""
    head: dict[str, Any] | None = json_row(store, *tables.HEAD)
    if head and head["format"] > tables.FORMAT_VERSION:
        raise StoreError(f"This gallery has format {head['format']}. Upgrade reid-pipeline to open it.")
    return head


def existing_head(store: Store) -> dict[str, Any]:
    if head := read_head(store):
        return head
    raise InputError("There is no gallery at that address yet. A run makes one.")


def check_model(head: dict[str, Any] | None, fingerprint: str) -> None:
    if head and head["model"] != fingerprint:
        raise InputError(
            f"This gallery's vectors come from another appearance model ({head['model']}, not "
            f"{fingerprint}). Use that model, or run `reid migrate` to embed its pictures again."
        )


def changes_between(store: Store, old: int, new: int) -> set[tuple[str, str]] | None:
    """The rows in which two versions differ, or None if the journal no longer reaches back so far."""
    written = list(islice(rows(store, tables.JOURNAL, tables.numbered(old)), max(0, new - old)))
    if [int(key) for key, _ in written] != list(range(old + 1, new + 1)) or new < old:
        return None
    return {(table, key) for _, changed in written for table, key in json.loads(changed)}


@dataclass(frozen=True)
class Stored:
    sighting: Sighting
    serial: int
    stored_at: float
    assignment: dict[str, Any]


def find_sightings(
    store: Store, ids: Sequence[str], pictures: bool = False, tries: int = 20
) -> Iterator[Stored]:
    """Those of them that the store holds."""
    for start in range(0, len(ids), 200):
        keys = ids[start : start + 200]
        columns = [
            store.get(table, keys) if pictures or table != tables.PICTURES else [None] * len(keys)
            for table in tables.OF_SIGHTINGS
        ]
        for text, features, jpegs, assignment in zip(*columns, strict=True):
            # The writer may have added or removed it between the reads.
            if text and features and assignment and (jpegs or not pictures):
                facts = json.loads(text)
                sighting = codec.read_sighting(facts, features, jpegs)
                shots = len(sighting.shots)
                if len(sighting.vectors) == shots and (not pictures or len(sighting.pictures) in (0, shots)):
                    yield Stored(sighting, facts["serial"], facts["stored_at"], json.loads(assignment))
                elif tries:
                    # Or revised it, so that the parts do not fit together.
                    yield from find_sightings(store, [sighting.id], pictures, tries - 1)
                else:
                    raise StoreError(f"The parts of the sighting {sighting.id} do not fit together.")


def stored_sightings(store: Store, pictures: bool = False) -> Iterator[Stored]:
    return find_sightings(store, [key for key, _ in rows(store, tables.ASSIGNMENTS)], pictures)


def whole_sighting(store: Store, sighting_id: str) -> Sighting | None:
    return next((stored.sighting for stored in find_sightings(store, [sighting_id], pictures=True)), None)


@dataclass(frozen=True)
class Logged:
    """An event in the gallery. `send` is off for those of a replay that was not asked to send alerts."""

    number: int
    stored_at: float
    send: bool
    event: Event


def logged_events(store: Store, after: int = 0, backwards: bool = False) -> Iterator[Logged]:
    start = tables.numbered(after) if after else ""
    return (Logged(**json.loads(value)) for _, value in rows(store, tables.EVENTS, start, backwards))


def numbered_events(store: Store, numbers: Sequence[int]) -> list[Logged]:
    found = store.get(tables.EVENTS, [tables.numbered(number) for number in numbers])
    return [Logged(**json.loads(value)) for value in found if value]


def find_event(store: Store, event_id: str) -> Logged | None:
    number = json_row(store, tables.EVENT_NUMBERS, event_id)
    return next(iter(numbered_events(store, [number] if number else [])), None)
