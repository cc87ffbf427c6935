"""The embedded store: one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.gallery.store import Changes, StoreError

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS gallery (kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key));
"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._lease = FileLock(f"{path}.lock", thread_local=False)
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                # Biometric data is for its owner alone. SQLite gives its side files the same mode.
                path.touch(0o600)
            self._database = sqlite3.connect(path, check_same_thread=False)
            tables = {name for (name,) in self._database.execute("SELECT name FROM sqlite_master")}
            if tables and "gallery" not in tables:
                raise StoreError(f"{path} is some other database, not a gallery.")
            self._database.executescript(_SET_UP)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot use the gallery {self._path}: {error}") from error

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        query = "SELECT max(value) FROM gallery WHERE kind = ? AND key = ?"
        with self._guarded():
            return [self._database.execute(query, (table, key)).fetchone()[0] for key in keys]

    def page(self, table: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        query = "SELECT key, value FROM gallery WHERE kind = ? AND key > ? ORDER BY key LIMIT ?"
        with self._guarded():
            return self._database.execute(query, (table, after, limit)).fetchall()

    def write(self, changes: Changes) -> None:
        if not self._lease.is_locked:
            raise StoreError(f"This process does not hold the lease on the gallery {self._path}.")
        with self._guarded(), self._database:
            for (table, key), value in changes.items():
                if value is None:
                    self._database.execute("DELETE FROM gallery WHERE kind = ? AND key = ?", (table, key))
                else:
                    self._database.execute("REPLACE INTO gallery VALUES (?, ?, ?)", (table, key, value))

    def take_lease(self) -> None:
        try:
            self._lease.acquire(timeout=0)
        except Timeout:
            raise StoreError(f"Another process is writing the gallery {self._path}. Stop it first.") from None

    def close(self) -> None:
        with self._guarded():
            self._database.close()
            self._lease.release()
