"""The narrow interface that both stores have. Neither knows what the bytes mean."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from pipeline.settings.values import public_url
from stages.errors import ReidError

# A value for each table and key. None deletes.
Changes = Mapping[tuple[str, str], bytes | None]
REPLAY_GALLERY = "gallery.sqlite"


class StoreError(ReidError):
    """The store cannot be reached, read or written."""


class StoreAway(StoreError):
    """The store does not answer, and may again."""


class Store(Protocol):
    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...

    def page(self, table: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        """The first rows whose keys come after `after`, in the order of their keys."""
        ...

    def write(self, changes: Changes) -> None:
        """All of the changes or none. Only the holder of the lease may write."""
        ...

    def take_lease(self) -> None:
        """Makes this the only writer until `close`, or raises StoreError."""
        ...

    def close(self) -> None: ...


def rows(store: Store, table: str) -> Iterator[tuple[str, bytes]]:
    after = ""
    while page := store.page(table, after, 500):
        yield from page
        after = page[-1][0]


def open_store(address: Path | str) -> Store:
    """`address` is a Redis URL, the path of an embedded gallery, or a replay's output folder."""
    if isinstance(address, str):
        from pipeline.gallery.redis_store import RedisStore

        return RedisStore(address)
    from pipeline.gallery.sqlite_store import SqliteStore

    return SqliteStore(address / REPLAY_GALLERY if address.is_dir() else address)


def describe_address(address: Path | str) -> str:
    return public_url(address) if isinstance(address, str) else str(address)
