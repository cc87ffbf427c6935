"""Opens the store at an address, and takes its lease."""

import time
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.gallery.sqlite_store import SqliteStore
from pipeline.gallery.store import LEASE_SECONDS, NotLeader, Store
from pipeline.settings.values import public_url
from stages.errors import InputError

# A Redis URL, the path of an embedded gallery, or a replay's output folder.
Address = Path | str
REPLAY_GALLERY = "gallery.sqlite"


def open_store(address: Address, create: bool = True) -> Store:
    if isinstance(address, str):
        from pipeline.gallery.redis_store import RedisStore

        return RedisStore(address)
    path = address / REPLAY_GALLERY if address.is_dir() else address
    if not create and not path.is_file():
        raise InputError(f"There is no gallery at {path}.")
    return SqliteStore(path)


def describe_address(address: Address) -> str:
    return public_url(address) + urlsplit(address).path if isinstance(address, str) else str(address)


def take_lease(store: Store) -> None:
    deadline = time.monotonic() + LEASE_SECONDS + 0.5
    while not store.try_lease():
        if time.monotonic() > deadline:
            raise NotLeader("Another process is writing this gallery. Stop it first.")
        time.sleep(0.2)
