"""events.jsonl and the pictures of its alerts. It is opened for each event, so that it can be rewritten."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.events import Event, event_seconds

MAX_BYTES = 64 << 20


class EventFile:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "events.jsonl"

    def __iter__(self) -> Iterator[Event]:
        with self.path.open("rb") as file:
            # A kill or a full disk can leave half a line.
            yield from (json.loads(line) for line in file if line.endswith(b"\n"))

    def mend(self) -> None:
        """Makes the file if need be, and cuts half a line from its end."""
        with self.path.open("a+b") as file:
            start = file.seek(max(0, file.tell() - (1 << 16)))
            file.truncate(start + file.read().rfind(b"\n") + 1)

    def append(self, event: Event, picture: bytes | None) -> None:
        if picture:
            event = event | {"picture": f"alerts/{event['id']}.jpg"}
            (self.folder / "alerts").mkdir(0o700, exist_ok=True)
            (self.folder / event["picture"]).write_bytes(picture)
        with self.path.open("ab") as file:
            file.write(_line(event))

    def remove(self, unwanted: Callable[[Event], bool]) -> int:
        """Gives how many events went."""
        partial, count = self.folder / ".events.part", 0
        if not any(map(unwanted, self)):
            return 0
        with partial.open("wb") as file:
            for event in self:
                if unwanted(event):
                    count += 1
                    (self.folder / "alerts" / f"{event['id']}.jpg").unlink(missing_ok=True)
                else:
                    file.write(_line(event))
        partial.replace(self.path)
        return count

    def expire(self, cutoff: float) -> None:
        self.remove(lambda event: event_seconds(event) < cutoff)

    def trim(self) -> int:
        """Past the limit of size the oldest quarter goes. Gives how many events that was."""
        if self.path.stat().st_size <= MAX_BYTES:
            return 0
        ids = [event["id"] for event in self]
        oldest = set(ids[: len(ids) // 4 + 1])
        return self.remove(lambda event: event["id"] in oldest)


def _line(event: Event) -> bytes:
    return json.dumps(event, ensure_ascii=False).encode() + b"\n"
