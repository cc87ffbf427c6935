"""Recorded footage. Cameras run side by side, and the matcher gets their sightings in footage order."""

import hashlib
import heapq
import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.console import console, progress_bar
from pipeline.events import iso_time
from pipeline.gallery.gallery import Gallery
from pipeline.gallery.store import REPLAY_GALLERY, describe_address, open_store
from pipeline.run.mot import mot_path, mot_rows, write_mot
from pipeline.run.output import Output
from pipeline.run.replay_video import draw_replay
from pipeline.run.report import Report, camera_summary
from pipeline.run.site import Site, open_recording
from pipeline.settings import Settings
from stages.errors import ReidError
from stages.reading.decoding import SourceError
from stages.reading.recording import Recording
from stages.records import Sighting, Trail
from stages.tracking.tracker import LOST_SECONDS

log = logging.getLogger(__name__)

# How far one camera may run ahead of the slowest, in messages.
_AHEAD = 512


@dataclass(frozen=True)
class _Message:
    """A camera has reached `time`, after `frames` more frames."""

    time: float
    frames: int
    sightings: list[Sighting]


class _Worker:
    """One recording, through its stages, on a thread."""

    def __init__(
        self, site: Site, name: str, recording: Recording, start: float, halt: threading.Event
    ) -> None:
        self.name, self.recording, self._halt = name, recording, halt
        self.start = start if recording.start is None else recording.start
        self.end, self.frames = self.start, 0
        self.trails: list[Trail] = []
        self._view: list[float] | None = None
        # The same footage, seen the same way, gives the same sighting ids, so a gallery takes it only once.
        files = [(file.name, file.stat().st_size, _opening(file)) for file in recording.files]
        camera = site.settings.cameras[name].model_dump(exclude={"source"})
        self.key = _digest(
            name, files, camera, site.detector.name, site.settings.detector, site.settings.gait.enabled
        )
        self.stages = site.stages(name, self.key, timed=recording.start is not None)
        self._queue: queue.Queue[_Message | BaseException | None] = queue.Queue(_AHEAD)

    @property
    def fps(self) -> float:
        return (self.frames - 1) / (self.end - self.start) if self.end > self.start else 1.0

    def messages(self) -> Iterator[_Message]:
        threading.Thread(target=self._work, daemon=True).start()
        return self._received()

    def _received(self) -> Iterator[_Message]:
        while message := self._queue.get():
            if isinstance(message, BaseException):
                raise message
            yield message

    def _work(self) -> None:
        try:
            told_at, told_frames = self.start, 0
            for frame in self.recording.frames(self.start):
                if self._halt.is_set():
                    break
                self.end, self.frames = frame.time, self.frames + 1
                self._view = self._view or frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()
                findings = self.stages.process(frame)
                self.trails += findings.trails
                if findings.sightings or self.end > told_at + 1:
                    self._queue.put(_Message(self.end, self.frames - told_frames, findings.sightings))
                    told_at, told_frames = self.end, self.frames
            findings = self.stages.finish()
            self.trails += findings.trails
            self._queue.put(_Message(self.end, self.frames - told_frames, findings.sightings))
            self._queue.put(None)
        except BaseException as error:
            self._queue.put(error)

    def summary(self) -> dict[str, Any]:
        counts = self.stages.counts + self.recording.counts + Counter(frames=self.frames)
        start = None if self.recording.start is None else iso_time(self.start)
        return camera_summary(
            counts,
            list(self.recording.problems),
            start=start,
            fps=round(self.fps, 3),
            view=self._view,
            notes=list(self.recording.notes),
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _opening(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return _digest(content.read(1 << 14))
    except OSError:
        return ""


def open_recordings(settings: Settings) -> tuple[dict[str, Recording], dict[str, str]]:
    """The recordings that open, and the reason for each that does not."""
    recordings, failures = {}, {}
    for name, camera in settings.cameras.items():
        try:
            recordings[name] = open_recording(camera)
        except SourceError as error:
            failures[name] = str(error)
            log.error("%s: %s", name, error)
    if not recordings:
        raise ReidError("No recording can be read.")
    return recordings, failures


class Replay:
    def __init__(
        self, site: Site, recordings: dict[str, Recording], failures: dict[str, str], stop: threading.Event
    ) -> None:
        self._site, self._failures, self._stop = site, failures, stop
        starts = [recording.start for recording in recordings.values() if recording.start is not None]
        self._timed = bool(starts)
        self._workers = [
            _Worker(site, name, each, min(starts, default=0.0), stop) for name, each in recordings.items()
        ]

    def run(self, out: Path, gallery_address: Path | str | None, overwrite: bool, video: bool) -> bool:
        """True if every recording was read to its end."""
        site, settings = self._site, self._site.settings
        with ExitStack() as stack:
            stack.callback(self._stop.set)
            if gallery_address:
                # First, so that nothing in `out` is replaced if this gallery cannot be used.
                gallery = self._open_gallery(gallery_address, settings.gallery.retention, stack)
            # What a named gallery holds changes the results, so no two such runs are the same.
            keys = [worker.key for worker in self._workers], gallery_address and time.time_ns()
            key = _digest(
                keys,
                site.embedder.fingerprint,
                settings.model_dump(exclude={"cameras"}),
                version("reid-pipeline"),
            )
            output = stack.enter_context(
                closing(Output(out, key, overwrite, own_gallery=not gallery_address))
            )
            if not gallery_address:
                gallery = self._open_gallery(out / REPLAY_GALLERY, None, stack)
            self._introduce(gallery_address)
            report, began = Report(site, gallery, output, self._timed), time.perf_counter()
            self._match(report)
            rows = {
                worker.name: mot_rows(
                    worker.trails, gallery.matcher.identity_of, round(LOST_SECONDS * worker.fps)
                )
                for worker in self._workers
            }
            for name, own in rows.items():
                write_mot(mot_path(out, name), own)
            cameras = {worker.name: worker.summary() for worker in self._workers}
            for name, camera in cameras.items():
                for note in camera["notes"][:3]:
                    log.warning("%s: %s", name, note)
            cameras |= {name: camera_summary(Counter(), [reason]) for name, reason in self._failures.items()}
            report.finish(
                cameras, time.perf_counter() - began, mode="replay", interrupted=self._stop.is_set()
            )
            if video and not self._stop.is_set():
                self._draw(out / "mosaic.mp4", rows)
            if self._stop.is_set():
                log.warning("Stopped early. The results cover the footage that was read.")
            return not self._stop.is_set() and not any(camera["errors"] for camera in cameras.values())

    def _open_gallery(self, address: Path | str, retention: float | None, stack: ExitStack) -> Gallery:
        store = stack.enter_context(closing(open_store(address)))
        return Gallery(store, self._site.matcher(), self._site.embedder.fingerprint, retention)

    def _introduce(self, gallery_address: Path | str | None) -> None:
        unknown = [worker.name for worker in self._workers if worker.recording.start is None]
        for worker in self._workers:
            if worker.name not in unknown:
                log.info(
                    "%s starts at %s, by %s.",
                    worker.name,
                    iso_time(worker.start),
                    worker.recording.start_origin,
                )
        if unknown:
            log.info(
                "The start of %s is unknown, so no rule about time between cameras applies there. Set start_time to add it.",
                ", ".join(unknown),
            )
        if gallery_address:
            log.info(
                "Gallery: %s. Footage that it already holds raises no new alerts.",
                describe_address(gallery_address),
            )
        elif self._site.settings.gallery.url:
            log.info(
                "A replay keeps its own gallery and leaves gallery.url alone. To use that one, name it with --gallery."
            )

    def _match(self, report: Report) -> None:
        with progress_bar() as progress:
            task = progress.add_task("Frames", total=sum(w.recording.expected_frames for w in self._workers))
            for message in heapq.merge(
                *[worker.messages() for worker in self._workers], key=lambda each: each.time
            ):
                for sighting in message.sightings:
                    report.add_sighting(sighting)
                progress.advance(task, message.frames)

    def _draw(self, path: Path, rows: dict[str, Any]) -> None:
        frames = {worker.name: worker.recording.frames(worker.start) for worker in self._workers}
        fps = min(25.0, max(1.0, *(worker.fps for worker in self._workers)))
        with progress_bar() as progress:
            task = progress.add_task("Video", total=sum(worker.frames for worker in self._workers))
            for used in draw_replay(path, frames, rows, fps, self._stop):
                progress.advance(task, used)
        console.print(f"The annotated video is {path}")
