"""Moving a gallery to another appearance model. Identity numbers, names, events and walks stay."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from safetensors import numpy as safetensors

from pipeline.gallery import codec, tables
from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.gallery import take_lease
from pipeline.gallery.reading import existing_head, json_row
from pipeline.gallery.sqlite_store import SqliteStore
from pipeline.gallery.store import Store, row, rows
from stages.appearance.embedders import Embedder
from stages.errors import InputError
from stages.files import decode_jpeg


def migrate(
    store: Store, name: str, embedder: Embedder, backup: Path, on_sighting: Callable[[], object]
) -> bool:
    """False if the gallery already has this model. An interrupted migration is finished by the next."""
    take_lease(store)
    head = existing_head(store)
    if head["model"] == embedder.fingerprint:
        return False
    if store.page(tables.QUEUE, "", 1):
        raise InputError(
            "Workers' sightings are waiting. Stop the workers, and let a matcher take them first."
        )
    with closing(SqliteStore(backup)) as copy:
        copy_gallery(store, copy)
    # No model matches this name, so a half-migrated gallery is never searched.
    store.write({tables.HEAD: codec.as_json(head | {"model": "an unfinished migration"})})
    for key, pictures in rows(store, tables.PICTURES):
        vectors = embedder([decode_jpeg(jpeg) for jpeg in codec.read_pictures(pictures)])
        features = safetensors.load(row(store, tables.FEATURES, key) or b"")
        store.write({(tables.FEATURES, key): safetensors.save(features | {"appearance": vectors})})
        on_sighting()
    profile = json_row(store, *tables.PROFILE) | {"appearance": name, "threshold": embedder.threshold}
    # A version without a journal row makes every reader load afresh.
    head |= {"model": embedder.fingerprint, "version": head["version"] + 1}
    store.write({tables.HEAD: codec.as_json(head), tables.PROFILE: codec.as_json(profile)})
    return True
