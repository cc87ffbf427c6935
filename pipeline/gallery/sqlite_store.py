"""The embedded store: one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.gallery.store import Changes, NotLeader, StoreAway, StoreError

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS gallery (kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key));
"""
_PASSING = "SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"
_LAST_KEY = "\U0010ffff"


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self.folder: Path | None = path.resolve().parent
        self._lease = FileLock(f"{path.resolve()}.lock", thread_local=False)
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
            kind = StoreAway if getattr(error, "sqlite_errorname", "").startswith(_PASSING) else StoreError
            raise kind(f"Cannot use the gallery {self._path}: {error}.") from error

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        query = "SELECT max(value) FROM gallery WHERE kind = ? AND key = ?"
        with self._guarded():
            return [self._database.execute(query, (table, key)).fetchone()[0] for key in keys]

    def page(self, table: str, after: str, limit: int, backwards: bool = False) -> list[tuple[str, bytes]]:
        order = "key < ? ORDER BY key DESC" if backwards else "key > ? ORDER BY key"
        values = table, after or (_LAST_KEY if backwards else ""), limit
        with self._guarded():
            query = f"SELECT key, value FROM gallery WHERE kind = ? AND {order} LIMIT ?"
            return self._database.execute(query, values).fetchall()

    def write(self, changes: Changes) -> None:
        if not self._lease.is_locked:
            raise NotLeader(f"This process does not hold the lease on the gallery {self._path}.")
        self.post(changes)

    def post(self, changes: Changes) -> None:
        with self._guarded(), self._database:
            for (table, key), value in changes.items():
                if value is None:
                    self._database.execute("DELETE FROM gallery WHERE kind = ? AND key = ?", (table, key))
                else:
                    self._database.execute("REPLACE INTO gallery VALUES (?, ?, ?)", (table, key, value))

    def try_lease(self) -> bool:
        with suppress(Timeout):
            self._lease.acquire(timeout=0)
        return self._lease.is_locked

    def release_lease(self) -> None:
        self._lease.release(force=True)

    def scrub(self) -> None:
        # `secure_delete` has cleared the pages; their old copies are in the write-ahead log.
        with self._guarded():
            busy = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise StoreAway(f"Another program is reading {self._path}, so its -wal file cannot be emptied.")

    def close(self) -> None:
        with self._guarded():
            self._database.close()
        self.release_lease()
