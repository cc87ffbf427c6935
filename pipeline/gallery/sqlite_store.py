"""The embedded store: one SQLite file, with a column and an SQL index for each of a table's indexes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline.gallery.store import (
    END,
    Changes,
    NotLeader,
    Result,
    Snapshot,
    Span,
    StoreAway,
    StoreError,
    Table,
    chunks,
    numbered,
)

_SHARED = (
    "CREATE TABLE IF NOT EXISTS gallery (kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key))"
)
# Erasing someone with thousands of sightings holds the file for seconds.
_BUSY_SECONDS = 30
_PASSING = "SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"
# `secure_delete` clears a row where it lies, but not the copies that moving it between pages has left.
# Only about a page's worth from the start of a row is ever moved, so personal rows start with that much
# padding, and pages are small.
PAGE_BYTES = 1024
# Rewriting a page that has left SQLite's cache costs a further read and write.
_SET_UP = f"""
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA page_size = {PAGE_BYTES};
PRAGMA cache_size = -32000;
PRAGMA wal_autocheckpoint = 8000;
"""
_REWRITE = f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {PAGE_BYTES}; VACUUM; PRAGMA journal_mode = WAL"


class SqliteStore:
    """A store in an SQLite file.

    Without a file it is in memory. Only a write changes the file, and makes the tables that it needs.
    """

    def __init__(self, file: Path | None) -> None:
        self.file, self._lock = file and file.resolve(), threading.RLock()
        self._lease = FileLock(f"{self.file}.lock", thread_local=False) if file else None
        self._made: set[Table] = set()
        with self._guarded():
            if file and not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                # Biometric data is for its owner alone. SQLite gives its side files the same mode.
                file.touch(0o600)
            self._opened = file and file.stat()
            self._database = sqlite3.connect(
                file or ":memory:", _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            tables = {name for (name,) in self._database.execute("SELECT name FROM sqlite_master")}
            if tables and "gallery" not in tables:
                raise StoreError(f"{file} is some other database, not a gallery.")
            self._database.executescript(_SET_UP)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            kind = StoreAway if getattr(error, "sqlite_errorname", "").startswith(_PASSING) else StoreError
            raise kind(f"Cannot use the gallery {self.file}: {error}.") from error

    def _select(self, columns: str, table: Table, condition: str, values: Sequence[object]) -> list[Any]:
        with self._guarded():
            try:
                return self._database.execute(
                    f"SELECT {columns} FROM {_where(table)} {condition}", values
                ).fetchall()
            except sqlite3.OperationalError as error:
                if "no such table" not in str(error):
                    raise
                return []

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        found: dict[object, bytes] = {}
        wanted = [int(key) for key in keys] if table.numbered else keys
        for chunk in chunks(iter(wanted)):
            found.update(self._select("key, value", table, f"key IN ({','.join('?' * len(chunk))})", chunk))
        return [found.get(key) for key in wanted]

    def positions(self, span: Span, limit: int, offset: int = 0) -> list[str]:
        column, condition, bounds = _range(span)
        order = f"{condition} ORDER BY {column} {'DESC' * span.backwards} LIMIT ? OFFSET ?"
        found = self._select(column, span.table, order, (*bounds, limit, offset))
        return [numbered(each) if isinstance(each, int) else each for (each,) in found]

    def count(self, span: Span) -> int:
        return sum(count for (count,) in self._select("count(*)", span.table, *_range(span)[1:]))

    def read(self, reader: Callable[[Snapshot], Result]) -> Result:
        with self._lock:
            with self._guarded():
                self._database.execute("BEGIN")
            try:
                return reader(self)
            finally:
                self._database.rollback()

    def write(self, changes: Changes, growing: bool = False) -> None:
        if self._lease and not self._lease.is_locked:
            raise NotLeader(f"This process does not hold the lease on the gallery {self.file}.")
        self.post(changes)

    def post(self, changes: Changes) -> None:
        with self._guarded():
            self._check_file()
            if not changes:
                return
            if new := {table for table, _ in changes} - self._made:
                self._make(new)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                for (table, key), value in changes.items():
                    self._database.execute(*_statement(table, key, value))

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that has no name any more."""
        if self.file and self._opened:
            with suppress(FileNotFoundError):
                if self.file.stat().st_ino == self._opened.st_ino:
                    return
            raise StoreError(f"The gallery {self.file} was deleted, moved or replaced while it was in use.")

    def _make(self, tables: set[Table]) -> None:
        statements = [_SHARED]
        for table in sorted((each for each in tables if not each.shared), key=lambda each: each.name):
            columns = "".join(f'"{index}" TEXT, ' for index in table.indexes)
            key = f"key {'INTEGER' if table.numbered else 'TEXT'} PRIMARY KEY"
            definition = f"{key}, {columns}padding BLOB, value BLOB NOT NULL"
            statements.append(f'CREATE TABLE IF NOT EXISTS "{table.name}" ({definition})')
            statements += [
                f'CREATE INDEX IF NOT EXISTS "{table.name} by {index}" ON "{table.name}" ("{index}") '
                f'WHERE "{index}" IS NOT NULL'
                for index in table.indexes
            ]
        self._database.execute("PRAGMA journal_mode = WAL")
        with self._database:
            for statement in ("BEGIN IMMEDIATE", *statements):
                self._database.execute(statement)
        self._made |= tables

    def try_lease(self) -> bool:
        if self._lease:
            with self._guarded(), suppress(Timeout):
                self._lease.acquire(timeout=0)
        return not self._lease or self._lease.is_locked

    def release_lease(self) -> None:
        if self._lease:
            self._lease.release(force=True)

    def scrub(self) -> list[str]:
        with self._guarded():
            if self._database.execute("PRAGMA page_size").fetchone()[0] != PAGE_BYTES:
                # A file from format 1 is written anew, once.
                self._database.executescript(_REWRITE)
            # `secure_delete` has cleared the pages; their old copies are in the write-ahead log.
            busy = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise StoreAway(f"Another program is reading {self.file}, so its -wal file cannot be emptied.")
        return []

    def close(self) -> None:
        with self._guarded():
            self._database.close()
        self.release_lease()


def _where(table: Table) -> str:
    return f"gallery WHERE kind = '{table.name}' AND" if table.shared else f'"{table.name}" WHERE'


def _range(span: Span) -> tuple[str, str, Sequence[object]]:
    """The column, a condition on it, and the condition's values."""
    column, bounds = f'"{span.by or "key"}"', (span.low, span.high)
    as_numbers = span.table.numbered and not span.by
    return column, f"{column} >= ? AND {column} < ?", [*map(_number, bounds)] if as_numbers else bounds


def _number(bound: str) -> int:
    """The least number whose key does not come before this bound."""
    digits = bound.rstrip("\x01")
    return 10**12 if bound == END else int(digits or 0) + (digits != bound)


def _statement(table: Table, key: str, value: bytes | None) -> tuple[str, Sequence[object]]:
    if value is None:
        return f"DELETE FROM {_where(table)} key = ?", (key,)
    if table.shared:
        return "REPLACE INTO gallery VALUES (?, ?, ?)", (table.name, key, value)
    positions, padding = map(table.positions(key, value).get, table.indexes), PAGE_BYTES * table.personal
    columns = f"?, {'?, ' * len(table.indexes)}zeroblob({padding}), ?"
    return f'REPLACE INTO "{table.name}" VALUES ({columns})', (key, *positions, value)
