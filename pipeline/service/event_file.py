"""events.jsonl and the pictures of its alerts. It is opened for each event, so that it can be rewritten."""

import json
import math
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pipeline.events import Event, event_seconds

MAX_BYTES = 64 << 20
_ID = re.compile(rb'"id": ?"(\w+)"')
_COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zip"}


class EventFile:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "events.jsonl"

    def __iter__(self) -> Iterator[Event]:
        """Passes over lines that are no events, such as blank ones and what a kill has cut short."""
        with self.path.open("rb") as file:
            yield from filter(None, map(_event, file))

    def mend(self) -> None:
        """Makes the file if need be, for its owner alone, and cuts half a line from its end."""
        with open(self.path, "a+b", opener=_private) as file:
            start = file.seek(max(0, file.tell() - (1 << 16)))
            whole, newline, rest = file.read().rpartition(b"\n")
            # An editor may have dropped the last line's end.
            if rest.endswith(b"}") and rest.count(b"{") == rest.count(b"}"):
                file.write(b"\n")
            else:
                file.truncate(start + len(whole + newline))
        if self.path.stat().st_mode & 0o007:
            self.path.chmod(0o600)

    def append(self, event: Event, picture: bytes | None) -> None:
        if picture:
            event = event | {"picture": f"alerts/{event['id']}.jpg"}
            (self.folder / "alerts").mkdir(0o700, exist_ok=True)
            (self.folder / event["picture"]).write_bytes(picture)
        with open(self.path, "ab", opener=_private) as file:
            file.write(_line(event))

    def retract(
        self, dropped: Collection[str], unnamed: Collection[str] = (), before: float = -math.inf
    ) -> None:
        """Removes events by their ids or their time, and others' names, here and in rotated copies."""
        for event_id in dropped:
            (self.folder / "alerts" / f"{event_id}.jpg").unlink(missing_ok=True)

        def edited(line: bytes) -> bytes:
            # Most lines need not be parsed.
            found = _ID.search(line)
            if not (
                found and (found[1].decode() in concerned or before > -math.inf) and (event := _event(line))
            ):
                return line
            if event["id"] in dropped or event_seconds(event) < before:
                return b""
            return _line({k: v for k, v in event.items() if k != "name"}) if event["id"] in unnamed else line

        concerned = {*dropped, *unnamed}
        for path in self._files():
            if path.suffix not in _COMPRESSED:
                lines = path.read_bytes().splitlines(keepends=True)
                if (kept := list(map(edited, lines))) != lines:
                    self._replace(path, kept)

    def compressed_copies(self) -> list[Path]:
        return [path for path in self._files() if path.suffix in _COMPRESSED]

    def expire_files(self, cutoff: float) -> None:
        """Removes the pictures, and the lines of files, that were last written before then."""
        for picture in (each for each in self.folder.glob("alerts/*.jpg") if each.stat().st_mtime < cutoff):
            picture.unlink()
        for path in (each for each in self._files() if each.stat().st_mtime < cutoff and each.stat().st_size):
            if path.suffix not in _COMPRESSED:
                self._replace(path, [])

    def trim(self) -> int:
        """Past the limit of size the oldest quarter goes. Gives how many events that was."""
        if not self.path.exists() or self.path.stat().st_size <= MAX_BYTES:
            return 0
        ids = [event["id"] for event in self]
        self.retract(oldest := set(ids[: len(ids) // 4 + 1]))
        return len(oldest)

    def _files(self) -> list[Path]:
        return [path for path in sorted(self.folder.glob("events*.jsonl*")) if path.is_file()]

    def _replace(self, path: Path, lines: list[bytes]) -> None:
        with open(partial := self.folder / ".events.part", "wb", opener=_private) as file:
            file.writelines(lines)
        shutil.copymode(path, partial)
        partial.replace(path)


def _event(line: bytes) -> Event | None:
    with suppress(ValueError, TypeError):
        if isinstance(event := json.loads(line), dict) and {"id", "type", "time"} <= event.keys():
            return event
    return None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _line(event: Event) -> bytes:
    return json.dumps(event, ensure_ascii=False).encode() + b"\n"
