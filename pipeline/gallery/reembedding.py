"""Moves a gallery to another appearance model. Numbers, names, decisions, events and walks stay."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from pipeline.gallery import codec, tables
from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.opening import take_lease
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import existing_head, with_crops
from pipeline.gallery.sqlite_store import SqliteStore
from pipeline.gallery.store import Span, Store, all_keys, chunks, numbered, row
from pipeline.gallery.vectors import centre_key
from pipeline.gallery.writer import Writer
from stages.appearance.embedders import Embedder
from stages.errors import InputError
from stages.files import decode_jpeg
from stages.matching.tracklet import Tracklet

# No model has this name, so a half-migrated gallery is never searched.
_UNFINISHED = "an unfinished migration"


def migrate(
    store: Store, name: str, embedder: Embedder, backup: Path, on_sighting: Callable[[], object]
) -> str:
    """Says what it did. An interrupted migration is finished by the next."""
    take_lease(store)
    if existing_head(store).model == embedder.fingerprint:
        return "The gallery already has this model."
    if store.count(Span(tables.QUEUE)):
        raise InputError(
            "Workers' sightings are waiting. Stop the workers, and let a matcher take them first."
        )
    with closing(SqliteStore(backup)) as copy:
        copy_gallery(store, copy)
    calibrated = row(store, *tables.CALIBRATION) or row(store, *tables.SETTINGS_CALIBRATION)
    with Writer(store).transaction() as transaction:
        transaction.head.model = _UNFINISHED
        transaction.relearn()
    _embed_again(store, embedder, on_sighting)
    _index_again(store)
    with Writer(store).transaction() as transaction:
        transaction.head.model = embedder.fingerprint
        profile = replace(read_profile(store), appearance=name, threshold=embedder.threshold)
        transaction.put_json(*tables.PROFILE, asdict(profile))
        transaction.put(*tables.CALIBRATION, None)
        transaction.put(*tables.SETTINGS_CALIBRATION, None)
    told = f"Migrated. The backup is {backup}; it does not expire, so delete it when you are satisfied."
    if calibrated:
        told += (
            "\nThe calibration was for the old model, and is now only in the backup. Run `reid calibrate`."
        )
    return told


def _embed_again(store: Store, embedder: Embedder, on_sighting: Callable[[], object]) -> None:
    writer = Writer(store)
    for serials in chunks(map(int, all_keys(store, Span(tables.TRACKLETS))), 50):
        with writer.transaction() as transaction:
            tracklets = transaction.pool.load(serials)
            for old, sighting in zip(tracklets, with_crops(store, tracklets), strict=True):
                sighting = replace(
                    sighting, vectors=embedder([decode_jpeg(each) for each in sighting.pictures])
                )
                transaction.pool.describe_again(old, Tracklet.of(sighting, old.serial))
                transaction.put(tables.APPEARANCES, numbered(old.serial), codec.pack_vector(old.appearance))
                transaction.put(tables.CROPS, numbered(old.serial), codec.pack_crops(sighting))
                transaction.note_clothes(sighting, old, embedder.fingerprint)
                on_sighting()


def _index_again(store: Store) -> None:
    stale = tables.MEAN_APPEARANCES, tables.VECTORS["sightings"][1], tables.VECTORS["people"][1]
    store.write({centre_key("sightings"): None, centre_key("people"): None})
    for table in stale:
        for keys in chunks(all_keys(store, Span(table))):
            store.write({(table, key): None for key in keys})
    writer = Writer(store)
    for serials in chunks(map(int, all_keys(store, Span(tables.TRACKLETS)))):
        with writer.transaction() as transaction:
            for tracklet in transaction.pool.load(serials):
                transaction.pool.settle(tracklet)
