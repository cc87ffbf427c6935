"""One recording's messages, and the progress that is saved from them."""

import queue
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pipeline.run.footage import Footage, content_key, digest
from pipeline.run.messages import Message, Played
from pipeline.run.player import Cue, Item, Player
from pipeline.run.side_processes import SideProcess
from pipeline.run.site import Site
from stages.files import natural_order
from stages.reading.recording import Recording

# How far one camera may run ahead of the slowest, in messages.
_AHEAD = 128


class RecordedCamera:
    def __init__(
        self, site: Site, name: str, recording: Recording, start: float, halt: threading.Event
    ) -> None:
        """`start` stands in for an unknown one."""
        self._site, self.name, self.recording, self._halt = site, name, recording, halt
        self.start = start if recording.start is None else recording.start
        settings = site.settings
        footage, content = Footage.of(settings.cameras[name]), content_key(recording)
        # The same footage, seen the same way, gives the same sighting ids, so a gallery takes it only once.
        how = replace(footage, source=""), site.detector.name, settings.detector.every_frame
        self.key = digest(name, content, how, settings.gait.enabled)
        self._facts: dict[str, Any] = {"key": self.key, "footage": asdict(footage), "content": content}
        self._facts |= {"start": self.start, "timed": recording.start is not None}
        self._queue: queue.Queue[Item] = queue.Queue(_AHEAD)
        self.played = Played()

    def messages(self, progress: Path, elsewhere: SideProcess | None) -> Iterator[Message]:
        """Goes on from what the folder `progress` holds. Asking for a message says the last is stored."""
        for file in sorted(progress.glob(f"{self.key}-*.saved"), key=natural_order):
            self.played.extend(Played.from_bytes(file.read_bytes()))
        cue = Cue(self.name, self.played.facts | self._facts, next(reversed(self.played.bookmarks), None))
        if elsewhere:
            elsewhere.play(cue, self._queue.put)
        else:
            Player(self._site, cue, self._halt, self._queue.put).start(lambda: self.recording)
        return self._received(progress)

    def _received(self, progress: Path) -> Iterator[Message]:
        while True:
            item = self._queue.get()
            if isinstance(item, BaseException):
                raise item
            if isinstance(item, Played):
                (progress / f"{self.key}.part").write_bytes(item.as_bytes())
                (progress / f"{self.key}.part").replace(
                    progress / f"{self.key}-{item.bookmarks[-1].number}.saved"
                )
                self.played.extend(item)
            elif item.played:
                self.played.extend(item.played)
                yield replace(item, played=self.played)
                return
            else:
                yield item
