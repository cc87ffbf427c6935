"""One recording through its stages.

Now and then the stages start afresh, at a moment when nobody is in view if there is one. What came before
is handed over there, so a run that was killed goes on from that frame and finds the same sightings.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.run.messages import Message, Played
from pipeline.run.site import Site
from stages.camera import CameraStages, Findings
from stages.reading.frame import Frame
from stages.reading.recording import Bookmark, Recording

REST_SECONDS = 300.0
_LONGEST_WAIT_FOR_REST = 6
_BOOKMARK_SECONDS = 30.0

# A player gives messages, and a part to save at each rest. The last message has `played`, unless it fails.
Item = Message | Played | BaseException


@dataclass(frozen=True)
class Cue:
    """What a camera is to play. `facts` are those known so far, and `mark` is where to go on from."""

    camera: str
    facts: dict[str, Any]
    mark: Bookmark | None


class Player:
    def __init__(self, site: Site, cue: Cue, halt: threading.Event, give: Callable[[Item], None]) -> None:
        self._site, self._name, self._halt, self._give = site, cue.camera, halt, give
        self._facts, self._mark = dict(cue.facts), cue.mark

    def start(self, recording: Callable[[], Recording]) -> None:
        """Plays on a thread of its own."""

        def work() -> None:
            try:
                self._recording = recording()
                self._play()
            except BaseException as error:
                self._give(error)

        threading.Thread(target=work, daemon=True).start()

    def _play(self) -> None:
        recording, mark, start = self._recording, self._mark, self._facts["start"]
        for name in ("problems", "notes"):
            getattr(recording, name)[:0] = self._facts.get(name, ())
        self._time = self._told_at = began = marked_at = start + (mark.elapsed if mark else 0)
        self._frames = 0
        stages, part = self._stages(mark.number if mark else 0), Played()
        for frame in recording.frames(start, mark):
            if self._halt.is_set():
                break
            resting = frame.time - began >= REST_SECONDS * (1 if stages.idle else _LONGEST_WAIT_FOR_REST)
            if resting or frame.time - marked_at >= _BOOKMARK_SECONDS:
                marked_at = frame.time
                part.bookmarks.append(recording.bookmark(frame))
            if resting:
                self._give(self._finished(stages, part))
                stages, part, began = self._stages(frame.number), Played(), frame.time
            self._note(frame, part)
            findings = stages.process(frame)
            if findings.sightings or frame.time > self._told_at + 1:
                self._tell(findings, part)
        self._give(Message(self._name, self._time, played=self._finished(stages, part)))

    def _stages(self, first_frame: int) -> CameraStages:
        return self._site.stages(self._name, f"{self._facts['key']}-{first_frame}", self._facts["timed"])

    def _note(self, frame: Frame, part: Played) -> None:
        self._time, self._frames = frame.time, self._frames + 1
        part.counts["frames"] += 1
        if "view" not in self._facts:
            self._facts["view"] = frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()

    def _tell(self, findings: Findings, part: Played) -> None:
        part.trails += findings.trails
        self._give(Message(self._name, self._time, findings.sightings, self._frames))
        self._told_at, self._frames = self._time, 0

    def _finished(self, stages: CameraStages, part: Played) -> Played:
        self._tell(stages.finish(), part)
        recording = self._recording
        part.counts.update(stages.counts + recording.counts)
        recording.counts.clear()
        said = {name: list(dict.fromkeys(getattr(recording, name))) for name in ("problems", "notes")}
        part.facts = self._facts | said | {"end": self._time, "interrupted": self._halt.is_set()}
        return part
