"""Brings a gallery of format 1 to format 2, in place.

Each transaction deletes the old rows that it has converted, so an interrupted upgrade goes on from there.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.gallery import codec, decisions, format_1, tables
from pipeline.gallery.names import Name
from pipeline.gallery.opening import take_lease
from pipeline.gallery.reading import Logged, find_event, json_row, read_head
from pipeline.gallery.store import Span, Store, StoreError, Table, all_keys, chunks, row, rows
from pipeline.gallery.transaction import Transaction
from pipeline.gallery.upgrade_outputs import convert_recording, recover_folders
from pipeline.gallery.writer import Writer
from stages.matching import constraints

log = logging.getLogger(__name__)

_WHO = "an earlier release"
# The pin of a sighting whose identity an operator chose before there was a log.
_BEFORE_THE_LOG = 0


def upgrade_if_old(store: Store) -> None:
    """Upgrades the store's gallery if it needs it. Call it before the lease is taken."""
    if _is_old(store):
        take_lease(store)
        try:
            if _is_old(store):
                _upgrade(Writer(store))
        finally:
            store.release_lease()


def _is_old(store: Store) -> bool:
    head = read_head(store)
    return head is not None and (head.upgrading or head.format < tables.FORMAT_VERSION)


def _upgrade(writer: Writer) -> None:
    log.info("Upgrading the gallery to format %d. This happens once.", tables.FORMAT_VERSION)
    store, profile = writer.store, json_row(writer.store, *tables.PROFILE)
    with writer.transaction() as transaction:
        head = transaction.head
        head.format, head.upgrading = tables.FORMAT_VERSION, True
        transaction.relearn()
    in_order = sorted((json.loads(facts)["serial"], key) for key, facts in rows(store, format_1.SIGHTINGS))
    for chunk in chunks(iter(in_order), 200):
        with writer.transaction() as transaction:
            for _, key in chunk:
                _convert_sighting(transaction, key)
    _convert_table(writer, format_1.RECORDINGS, convert_recording)
    if "outputs" in profile:
        with writer.transaction() as transaction:
            recover_folders(transaction, profile.pop("outputs"))
            transaction.put_json(*tables.PROFILE, profile)
    _convert_table(writer, format_1.NAMES, _convert_name)
    _convert_table(writer, format_1.EVENTS, _convert_event)
    _convert_table(writer, format_1.VERDICTS, _convert_verdict)
    _convert_table(writer, format_1.ASSIGNMENTS, _convert_assignment)
    _convert_table(
        writer, format_1.ERASED, lambda step, key, when: step.put_json(tables.TOMBSTONES, key, when)
    )
    for table in (format_1.EVENT_NUMBERS, *format_1.PASSING):
        for keys in chunks(all_keys(store, Span(table)), 5000):
            store.write({(table, key): None for key in keys})
    with writer.transaction() as transaction:
        transaction.head.upgrading = False
    # The next erasure tries again, and says so if it cannot.
    with suppress(StoreError):
        store.scrub()


def _convert_table(writer: Writer, table: Table, convert: Callable[[Transaction, str, Any], object]) -> None:
    for some_rows in chunks(rows(writer.store, table)):
        with writer.transaction() as transaction:
            for key, value in some_rows:
                convert(transaction, key, json.loads(value))
                transaction.put(table, key, None)


def _convert_sighting(transaction: Transaction, key: str) -> None:
    store, pool = transaction.store, transaction.pool
    parts = {
        t.name: row(store, t, key) or b"" for t in (format_1.SIGHTINGS, format_1.FEATURES, format_1.PICTURES)
    }
    sighting, facts = codec.unpack_sighting(codec.bundle(parts)), json.loads(parts["sightings"])
    if "ends" in facts:
        # Only its first and last boxes were kept.
        ends = [(facts[time], *box) for time, box in zip(("start", "end"), facts["ends"], strict=False)]
        sighting = replace(sighting, path=np.array(ends, float).reshape(-1, 5))
    assignment, tracklet = json_row(store, format_1.ASSIGNMENTS, key), pool.hold(sighting)
    pool.assign(tracklet, assignment["identity"])
    pool.settle(tracklet)
    transaction.keep(sighting, tracklet)
    storage = transaction.storage(tracklet)
    storage.stored_at, storage.handoff, storage.events = (
        facts["stored_at"],
        assignment["handoff"],
        assignment["events"],
    )
    for table in (format_1.SIGHTINGS, format_1.FEATURES, format_1.PICTURES):
        transaction.put(table, key, None)


def _convert_name(transaction: Transaction, key: str, facts: dict[str, Any]) -> None:
    kept = [each.serial for each in map(transaction.pool.get, facts["kept"]) if each]
    transaction.put_name(int(key), Name(**{**facts, "kept": kept, "identities": [int(key)]}))


def _convert_event(transaction: Transaction, key: str, facts: dict[str, Any]) -> None:
    """Format 1 left names in events after they had ended."""
    logged = Logged(**facts)
    event = logged.event
    holders = {
        identity: name for identity, name in transaction.names.items() if name.name == event.get("name")
    }
    for identity, name in holders.items():
        if event["identity"] not in name.identities:
            transaction.put_name(identity, replace(name, identities=[*name.identities, event["identity"]]))
    transaction.put_event(logged)
    if "name" in event and not holders:
        transaction.unname_events([logged])


def _convert_verdict(transaction: Transaction, key: str, verdict: dict[str, Any]) -> None:
    if (logged := find_event(transaction.store, key)) is None:
        return
    pool, same = transaction.pool, verdict["same"]
    decision = decisions.begin(transaction, _WHO, "confirm" if same else "reject", event=key)
    decision.alert, source, arrival = logged.number, pool.get(verdict["from"]), pool.get(verdict["to"])
    # Format 1 let a later edit contradict a verdict without a word.
    if source and arrival and (source.person == arrival.person) != same:
        decision.state = "overruled"
        return decisions.save(transaction, decision)
    if source and arrival:
        (constraints.confirm if same else constraints.reject)(pool, decision.ruling, source, arrival)
    decisions.record(transaction, decision)


def _convert_assignment(transaction: Transaction, key: str, assignment: dict[str, Any]) -> None:
    pool = transaction.pool
    if (tracklet := pool.get(key)) is None:
        return
    pool.restore_marks(tracklet, assignment["came_from"], assignment["flagged"])
    if assignment["pinned"]:
        constraints.pin(pool, constraints.Ruling(_BEFORE_THE_LOG), [tracklet])
    if apart := [
        each for each in map(pool.get, assignment["apart"]) if each and each.person != tracklet.person
    ]:
        # A rejection's split is part of that decision.
        rejections = (number for numbers in tracklet.cannot_link.values() for number in numbers)
        own = next((each for n in rejections if (each := decisions.load(transaction, n)).alert), None)
        decision = own or decisions.begin(transaction, _WHO, "split", identity=tracklet.identity)
        constraints.link(pool, decision.ruling, "cannot_link", [(tracklet, other) for other in apart])
        decisions.save(transaction, decision)
