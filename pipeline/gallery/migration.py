"""Moving a gallery to another appearance model. Identity numbers, events and walks stay."""

from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from safetensors import numpy as safetensors

from pipeline.gallery import codec
from pipeline.gallery.gallery import ABOUT_KEY, read_about
from pipeline.gallery.sqlite_store import SqliteStore
from pipeline.gallery.store import Store, rows
from stages.appearance.embedders import Embedder
from stages.errors import InputError


def copy_store(source: Store, target: Store) -> None:
    for table in codec.TABLES:
        remaining = rows(source, table)
        while batch := list(islice(remaining, 200)):
            target.write({(table, key): value for key, value in batch})


def migrate(store: Store, embedder: Embedder, backup: Path, on_sighting: Callable[[], object]) -> bool:
    """False if the gallery already has this model. An interrupted migration is finished by the next."""
    store.take_lease()
    about = read_about(store)
    if about is None:
        raise InputError("There is no gallery at that address.")
    if about["model"] == embedder.fingerprint:
        return False
    with closing(SqliteStore(backup)) as copy:
        copy.take_lease()
        copy_store(store, copy)
    # No model matches this name, so a half-migrated gallery is never searched.
    store.write({ABOUT_KEY: codec.as_json(about | {"model": "an unfinished migration"})})
    for key, row in rows(store, codec.PICTURES):
        crops = [
            cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
            for jpeg in codec.read_pictures(row)
        ]
        features = safetensors.load(store.get(codec.FEATURES, [key])[0] or b"")
        store.write({(codec.FEATURES, key): safetensors.save(features | {"appearance": embedder(crops)})})
        on_sighting()
    store.write({ABOUT_KEY: codec.as_json(about | {"model": embedder.fingerprint})})
    return True
