"""The interface of both stores: tables of rows, which the store keeps in order and indexes."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from stages.errors import ReidError

Result = TypeVar("Result")

# Parts an index's terms. It sorts before all printable characters, and END after them.
SEPARATOR, END = "\x1f", "\U0010ffff"
# A writer that was killed keeps a Redis lease for this long.
LEASE_SECONDS = 6.0


class StoreError(ReidError):
    """The store cannot be reached, read or written."""


class StoreAway(StoreError):
    """The store does not answer, has no room or takes no writes, and may again."""


class NotLeader(StoreError):
    """The lease is another process's, or the store has lost the gallery."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of bytes by key.

    Attributes:
        indexes: each gives the terms under which a JSON row is listed, or None to leave it out.
        numbered: its keys are `numbered` integers.
        personal: no byte of a deleted row may stay in the store's files.
        shared: in SQLite it lies in the one table that format 1 had, where every release finds the format.
    """

    name: str
    indexes: Mapping[str, Callable[[Any], Sequence[str] | None]] = field(default_factory=dict)
    numbered: bool = False
    personal: bool = False
    shared: bool = False

    def positions(self, key: str, value: bytes) -> dict[str, str]:
        """A row's place in each index that lists it."""
        facts = json.loads(value) if self.indexes else None
        listed = ((index, terms_of(facts)) for index, terms_of in self.indexes.items())
        return {index: SEPARATOR.join([*terms, key]) for index, terms in listed if terms is not None}


# A value for each table and key. None deletes.
Changes = dict[tuple[Table, str], bytes | None]


class Span(NamedTuple):
    """The positions in an index from `low` up to, but without, `high`. With no index, they are the keys."""

    table: Table
    by: str | None = None
    low: str = ""
    high: str = END
    backwards: bool = False

    def past(self, position: str) -> "Span":
        return self._replace(high=position) if self.backwards else self._replace(low=position + "\x01")


def under(table: Table, index: str, *terms: str, backwards: bool = False) -> Span:
    """The rows whose first terms are these."""
    prefix = SEPARATOR.join(terms)
    return Span(table, index, prefix + SEPARATOR, prefix + " ", backwards)


def numbered(number: int) -> str:
    """A key or term that sorts as the number does. One that no row can have comes out as the last."""
    return f"{number:012d}" if 0 <= number < 10**12 else "9" * 12


def key_at(position: str) -> str:
    return position.rpartition(SEPARATOR)[2]


class Snapshot(Protocol):
    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]: ...

    def positions(self, span: Span, limit: int, offset: int = 0) -> list[str]: ...

    def count(self, span: Span) -> int: ...


class Store(Snapshot, Protocol):
    """Keeps a gallery's rows.

    Its own reads see the latest state, which stands still only for the holder of the lease.

    Attributes:
        file: an embedded gallery's.
    """

    file: Path | None

    def read(self, reader: Callable[[Snapshot], Result]) -> Result:
        """Gives the reader one consistent state. It may be called again, so it must change nothing."""
        ...

    def write(self, changes: Changes, growing: bool = False) -> None:
        """All of the changes or none, for the holder of the lease.

        A full Redis refuses only `growing` changes, so that room can always be made.
        """
        ...

    def post(self, changes: Changes) -> None:
        """Writes without the lease, for rows that are no part of who is who."""
        ...

    def try_lease(self) -> bool:
        """Makes this the only writer, unless there is another."""
        ...

    def release_lease(self) -> None: ...

    def scrub(self) -> list[str]:
        """Removes deleted rows' bytes from the store's files. Gives the copies that it cannot reach."""
        ...

    def close(self) -> None: ...


def row(snapshot: Snapshot, table: Table, key: str) -> bytes | None:
    return snapshot.get(table, [key])[0]


def keys(snapshot: Snapshot, span: Span, limit: int, offset: int = 0) -> list[str]:
    return [key_at(position) for position in snapshot.positions(span, limit, offset)]


def pages(snapshot: Snapshot, span: Span, largest: int = 32768) -> Iterator[list[str]]:
    """All of a span's positions. Pages grow, since most callers want a few and some want all."""
    limit = min(32, largest)
    while page := snapshot.positions(span, limit):
        yield page
        if len(page) < limit:
            return
        span, limit = span.past(page[-1]), min(8 * limit, largest)


def all_keys(snapshot: Snapshot, span: Span) -> Iterator[str]:
    return (key_at(position) for page in pages(snapshot, span) for position in page)


def rows(snapshot: Snapshot, span: Span | Table) -> Iterator[tuple[str, bytes]]:
    span = Span(span) if isinstance(span, Table) else span
    for page in pages(snapshot, span, 512):
        found = [key_at(position) for position in page]
        pairs = zip(found, snapshot.get(span.table, found), strict=True)
        yield from ((key, value) for key, value in pairs if value)


def chunks(items: Iterator[Result], size: int = 500) -> Iterator[list[Result]]:
    while chunk := list(islice(items, size)):
        yield chunk
