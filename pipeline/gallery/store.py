"""The narrow interface that both stores have. Neither knows what the bytes mean."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from pipeline.settings.values import public_url
from stages.errors import InputError, ReidError

# A value for each table and key. None deletes.
Changes = Mapping[tuple[str, str], bytes | None]
# A Redis URL, the path of an embedded gallery, or a replay's output folder.
Address = Path | str
REPLAY_GALLERY = "gallery.sqlite"
# A writer that was killed keeps a Redis lease for this long.
LEASE_SECONDS = 6.0


class StoreError(ReidError):
    """The store cannot be reached, read or written."""


class StoreAway(StoreError):
    """The store does not answer or has no room, and may again."""


class NotLeader(StoreError):
    """The lease is another process's."""


class Store(Protocol):
    folder: Path | None

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...

    def page(self, table: str, after: str, limit: int, backwards: bool = False) -> list[tuple[str, bytes]]:
        """The rows that follow the key `after`, in the order of their keys. "" starts at the beginning."""
        ...

    def write(self, changes: Changes) -> None:
        """All of the changes or none. Only the holder of the lease may write."""
        ...

    def post(self, changes: Changes) -> None:
        """As `write` but without the lease, for rows that are no part of who is who."""
        ...

    def try_lease(self) -> bool:
        """Makes this the only writer, unless there is another."""
        ...

    def release_lease(self) -> None: ...

    def scrub(self) -> None:
        """Removes deleted rows' bytes from the store's files."""
        ...

    def close(self) -> None: ...


def row(store: Store, table: str, key: str) -> bytes | None:
    return store.get(table, [key])[0]


def rows(store: Store, table: str, after: str = "", backwards: bool = False) -> Iterator[tuple[str, bytes]]:
    # Most callers want a few rows, and some want all.
    limit = 32
    while page := store.page(table, after, limit, backwards):
        yield from page
        after, limit = page[-1][0], min(4 * limit, 512)


def open_store(address: Address, create: bool = True) -> Store:
    if isinstance(address, str):
        from pipeline.gallery.redis_store import RedisStore

        return RedisStore(address)
    from pipeline.gallery.sqlite_store import SqliteStore

    path = address / REPLAY_GALLERY if address.is_dir() else address
    if not create and not path.is_file():
        raise InputError(f"There is no gallery at {path}.")
    return SqliteStore(path)


def describe_address(address: Address) -> str:
    return public_url(address) + urlsplit(address).path if isinstance(address, str) else str(address)
