"""Keeps runs' output folders in step with the gallery. Only the holder of the lease touches their files."""

import logging
import math
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.gallery import codec, tables
from pipeline.gallery.folders import MARKER, Folder, Retraction, folder_at, read_folders, whereabouts
from pipeline.gallery.reading import batch_sightings, existing_head, json_rows, read_batches
from pipeline.gallery.store import Snapshot, Span, Store, keys, numbered
from pipeline.gallery.writer import Writer
from pipeline.messages import Batch
from pipeline.mot import mot_path, mot_rows, write_mot
from pipeline.service.event_file import EventFile
from pipeline.service.footage import laid_end_to_end
from stages.records import Trail

log = logging.getLogger(__name__)


def register_folder(writer: Writer, path: Path, first_event: int, live: bool, afresh: bool) -> None:
    """Makes it the folder that new events go to. `afresh` says that it holds nothing from before."""
    store = writer.store
    if found := folder_at(store, store.file, path):
        key, earlier = found
    else:
        key = secrets.token_hex(8)
        (path / MARKER).write_text(key)
        earlier = Folder("", None, None, key, first_event)
    first, batches = (first_event, {}) if afresh else (earlier.first, earlier.batches)
    folder = Folder(*whereabouts(path, store.file), earlier.marker, first, None, live, batches)
    with writer.transaction() as transaction:
        for other_key, other in read_folders(store).items():
            if other.last is None:
                transaction.put_json(
                    tables.FOLDERS, other_key, vars(replace(other, last=transaction.head.events))
                )
        transaction.put_json(tables.FOLDERS, key, vars(folder))


def write_tracks(writer: Writer, path: Path, batches: Mapping[str, list[str]]) -> dict[str, np.ndarray]:
    """Writes each camera's MOT file from these batches, and gives its rows. Later edits write it again."""
    store = writer.store
    if found := folder_at(store, store.file, path):
        with writer.transaction() as transaction:
            folder = replace(found[1], batches={**found[1].batches, **batches})
            transaction.put_json(tables.FOLDERS, found[0], vars(folder))
    return {camera: _write_mot(store, path, camera, own) for camera, own in batches.items()}


def chosen_batches(snapshot: Snapshot, camera: str, chosen: Sequence[str]) -> list[tuple[Batch, int]]:
    return list(laid_end_to_end(each for each in read_batches(snapshot, camera) if each.key in chosen))


def _write_mot(store: Store, path: Path, camera: str, chosen: Sequence[str]) -> np.ndarray:
    trails, identities, fps = list[Trail](), dict[str, int | None](), 1.0
    cuts: list[int] = []
    for batch, shift in chosen_batches(store, camera, chosen):
        sightings, fps = batch_sightings(store, batch.key), max(fps, batch.fps)
        stored = store.get(tables.TRAILS, [numbered(each["serial"]) for each in sightings])
        found = (
            codec.unpack_trail(each["id"], own) for each, own in zip(sightings, stored, strict=True) if own
        )
        trails += (replace(trail, frames=trail.frames + shift) for trail in found)
        cuts += (span.first_frame + shift for span in batch.spans[1:])
        identities |= {each["id"]: each["identity"] for each in sightings}
    rows = mot_rows(trails, identities.get, fps, cuts)
    write_mot(mot_path(path, camera), rows)
    return rows


def _retractions(key: str, since_version: int = 0) -> Span:
    return Span(tables.RETRACTIONS, None, f"{key}/{numbered(since_version)}", f"{key}0")


def folders_due(snapshot: Snapshot, since_version: int = 0) -> Iterator[tuple[str, Folder]]:
    """The folders that have yet to follow a write, from that one on."""
    found = read_folders(snapshot).items()
    return ((key, folder) for key, folder in found if keys(snapshot, _retractions(key, since_version), 1))


def tidy(store: Store) -> None:
    """Carries out the retractions in each folder that is at hand. The others keep theirs."""
    for key, folder in folders_due(store):
        if path := folder.locate(store.file):
            due = json_rows(store, _retractions(key))
            try:
                _retract(store, folder, path, [Retraction(**each) for each in due.values()])
            except OSError as error:
                log.error("Cannot bring %s up to date: %s.", path, error.strerror)
                continue
            store.write({(tables.RETRACTIONS, each): None for each in due})


def _retract(store: Store, folder: Folder, path: Path, due: list[Retraction]) -> None:
    file, retention = EventFile(path), existing_head(store).retention
    # Going by age as well catches what the gallery has lost track of, as when Redis has lost its data.
    cutoff = time.time() - retention if retention and any(each.expiry for each in due) else -math.inf
    if cutoff > -math.inf:
        file.expire_files(cutoff)
    dropped, unnamed = (
        {key for each in due for key in getattr(each, name)} for name in ("dropped", "unnamed")
    )
    file.retract(dropped, unnamed, cutoff if folder.live else -math.inf)
    for camera in {camera for each in due for camera in each.cameras} & folder.batches.keys():
        _write_mot(store, path, camera, folder.batches[camera])


def not_reached(store: Store, since_version: int) -> list[str]:
    """What may still show the people whom the writes from that one on have removed."""
    due = store.read(lambda snapshot: list(folders_due(snapshot, since_version)))
    paths = filter(None, (folder.locate(store.file) for folder in store.read(read_folders).values()))
    compressed = [str(copy) for path in paths for copy in EventFile(path).compressed_copies()]
    return [*(f"events, pictures and tracks in {folder.path}" for _, folder in due), *compressed]
