"""One recording, through its stages, on a thread.

Now and then the stages start afresh, at a moment when nobody is in view if there is one. What came before
is saved there, so a run that was killed goes on from that frame and finds the same sightings.
"""

import queue
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.run.footage import Footage, content_key, digest
from pipeline.run.messages import Message, Played
from pipeline.run.site import Site
from stages.camera import CameraStages, Findings
from stages.files import natural_order
from stages.reading.frame import Frame
from stages.reading.recording import Recording

REST_SECONDS = 300.0
_LONGEST_WAIT_FOR_REST = 6
_BOOKMARK_SECONDS = 30.0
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
        self._queue: queue.Queue[Message | Played | BaseException] = queue.Queue(_AHEAD)
        self.played = Played()

    def messages(self, progress: Path) -> Iterator[Message]:
        """Goes on from what the folder `progress` holds. Asking for a message says the last is stored."""
        for file in sorted(progress.glob(f"{self.key}-*.saved"), key=natural_order):
            self.played.extend(Played.from_bytes(file.read_bytes()))
        threading.Thread(target=self._work, daemon=True).start()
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

    def _work(self) -> None:
        try:
            self._play()
        except BaseException as error:
            self._queue.put(error)

    def _play(self) -> None:
        recording, mark = self.recording, self.played.bookmarks[-1] if self.played.bookmarks else None
        for name in ("problems", "notes"):
            getattr(recording, name)[:0] = self.played.facts.get(name, ())
        self._time = self._told_at = began = marked_at = self.start + (mark.elapsed if mark else 0)
        self._frames = 0
        stages, part = self._stages(mark.number if mark else 0), Played()
        for frame in recording.frames(self.start, mark):
            if self._halt.is_set():
                break
            resting = frame.time - began >= REST_SECONDS * (1 if stages.idle else _LONGEST_WAIT_FOR_REST)
            if resting or frame.time - marked_at >= _BOOKMARK_SECONDS:
                marked_at = frame.time
                part.bookmarks.append(recording.bookmark(frame))
            if resting:
                self._queue.put(self._finished(stages, part))
                stages, part, began = self._stages(frame.number), Played(), frame.time
            self._note(frame, part)
            findings = stages.process(frame)
            if findings.sightings or frame.time > self._told_at + 1:
                self._tell(findings, part)
        self._queue.put(Message(self.name, self._time, played=self._finished(stages, part)))

    def _stages(self, first_frame: int) -> CameraStages:
        return self._site.stages(self.name, f"{self.key}-{first_frame}", self.recording.start is not None)

    def _note(self, frame: Frame, part: Played) -> None:
        self._time, self._frames = frame.time, self._frames + 1
        part.counts["frames"] += 1
        if "view" not in self._facts:
            self._facts["view"] = frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()

    def _tell(self, findings: Findings, part: Played) -> None:
        part.trails += findings.trails
        self._queue.put(Message(self.name, self._time, findings.sightings, self._frames))
        self._told_at, self._frames = self._time, 0

    def _finished(self, stages: CameraStages, part: Played) -> Played:
        self._tell(stages.finish(), part)
        recording = self.recording
        part.counts.update(stages.counts + recording.counts)
        recording.counts.clear()
        said = {name: list(dict.fromkeys(getattr(recording, name))) for name in ("problems", "notes")}
        part.facts = self._facts | said | {"end": self._time, "interrupted": self._halt.is_set()}
        return part
