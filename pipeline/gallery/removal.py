"""Takes sightings, events and names out of a gallery: for their age, or because someone is to be erased."""

import json
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.names import Name, read_name
from pipeline.gallery.reading import Logged, existing_head, logged_events, numbered_rows
from pipeline.gallery.store import Snapshot, Span, all_keys, chunks, numbered, rows, under
from pipeline.gallery.transaction import Transaction
from pipeline.gallery.writer import Writer
from stages.matching.tracklet import NO_CAMERA

# A sighting's row in the table of tracklets.
Facts = dict[str, Any]


def erase(transaction: Transaction, sightings: list[Facts]) -> int:
    """Removes these sightings, every event that shows them, and the name of anyone who has none left.

    Gives the number of events.
    """
    count = _remove_with_events(transaction, sightings)
    for each in sightings:
        transaction.put_json(tables.TOMBSTONES, each["id"], time.time())
    transaction.outdate_tracks(each["camera"] for each in sightings)
    for identity in {each["identity"] for each in sightings} & transaction.names.keys():
        if not transaction.pool.members(identity):
            end_name(transaction, identity)
        elif name := anchored_name(transaction, identity):
            transaction.put_name(identity, name)
    return count


def anchored_name(transaction: Transaction, identity: int) -> Name | None:
    """A person's name with new kept sightings, if they have lost all that they had."""
    name, pool = transaction.names.get(identity), transaction.pool
    if name is None or any(each.identity == identity for each in pool.load(name.kept)):
        return None
    return replace(name, kept=[*name.kept, *(each.serial for each in pool.exemplars(identity))])


def end_name(transaction: Transaction, identity: int) -> None:
    """Removes a name from everywhere that it stands, and the enrolled photos with their alerts."""
    if (name := transaction.names.get(identity)) is None:
        return
    transaction.put_name(identity, None)
    photos = [each.serial for each in transaction.pool.load(name.kept) if each.camera == NO_CAMERA]
    _remove_with_events(transaction, numbered_rows(transaction.store, tables.TRACKLETS, photos))
    transaction.unname_events(named_events(transaction, name))
    for key in map(numbered, name.decisions):
        if decision := transaction.json(tables.DECISIONS, key):
            transaction.put_json(tables.DECISIONS, key, decision | {"names": {}})


def named_events(transaction: Transaction, name: Name) -> list[Logged]:
    """Those that hold it, or an earlier form of it."""
    spans = (under(tables.EVENTS, "named", numbered(each)) for each in name.identities)
    return transaction.logged(key for span in spans for key in all_keys(transaction.store, span))


def _remove_with_events(transaction: Transaction, sightings: list[Facts]) -> int:
    shown_in = transaction.logged(sorted({number for each in sightings for number in each["events"]}))
    transaction.drop_events(shown_in)
    _remove(transaction, sightings)
    return len(shown_in)


def _remove(transaction: Transaction, sightings: list[Facts]) -> None:
    for each in sightings:
        transaction.pool.forget(each["serial"], each["id"], each["camera"], each["identity"])
        for table in tables.OF_SIGHTINGS:
            transaction.put(table, numbered(each["serial"]), None)
    transaction.head.sightings -= len(sightings)
    transaction.head.edits += 1
    transaction.relearn()


def expire(writer: Writer) -> bool:
    """Removes lapsed names, and what was stored longer ago than the retention. True if anything went.

    Cameras' clocks play no part.
    """
    store, version = writer.store, existing_head(writer.store).version
    lapsed, sightings, events, tombstones = _expired(store)
    for identity in lapsed:
        with writer.transaction() as transaction:
            end_name(transaction, int(identity))
    for some_sightings in chunks(sightings):
        with writer.transaction() as transaction:
            _remove(transaction, some_sightings)
    for some_events in chunks(events):
        with writer.transaction() as transaction:
            transaction.expiry = True
            transaction.drop_events(some_events)
    for some_keys in chunks(tombstones):
        with writer.transaction() as transaction:
            for key in some_keys:
                transaction.put(tables.TOMBSTONES, key, None)
    return existing_head(store).version != version


def anything_expired(snapshot: Snapshot) -> bool:
    return any(next(each, None) for each in _expired(snapshot))


def expiring_sightings(snapshot: Snapshot) -> Iterator[Facts]:
    return _expired(snapshot)[1]


def _expired(snapshot: Snapshot) -> tuple[Iterator[str], Iterator[Facts], Iterator[Logged], Iterator[str]]:
    """The keys of names, sightings, events and the keys of tombstones. Each is read when it is asked for."""
    now = time.time()
    cutoff = now - (existing_head(snapshot).retention or math.inf)
    old = (json.loads(value) for _, value in rows(snapshot, _before(tables.TRACKLETS, "stored", cutoff)))
    return (
        all_keys(snapshot, _before(tables.NAMES, "expiry", now)),
        (each for each in old if not _is_kept(snapshot, each)),
        takewhile(lambda logged: logged.stored_at < cutoff, logged_events(snapshot)),
        all_keys(snapshot, _before(tables.TOMBSTONES, "time", cutoff)),
    )


def _before(table: Any, index: str, moment: float) -> Span:
    return Span(table, index, high=tables.time_term(moment))


def _is_kept(snapshot: Snapshot, sighting: Facts) -> bool:
    name = read_name(snapshot, sighting["identity"])
    return name is not None and sighting["serial"] in name.kept
