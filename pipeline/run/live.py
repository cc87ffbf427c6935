"""Live cameras. Each runs at its own pace, and the matcher takes sightings as they come."""

import logging
import queue
import secrets
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rich.live import Live
from rich.text import Text

from pipeline.console import console
from pipeline.events import Event, camera_event
from pipeline.gallery.gallery import Gallery
from pipeline.gallery.store import describe_address, open_store
from pipeline.run.mosaic import Mosaic
from pipeline.run.output import LIVE, Output
from pipeline.run.report import Report, camera_summary
from pipeline.run.site import Site, camera_address, camera_view
from stages.matching.matcher import Matcher
from stages.reading.live import LiveCamera
from stages.records import Sighting

log = logging.getLogger(__name__)

USUAL_RETENTION = 7 * 86400.0
_WAITING_MESSAGES = 4096
_VIDEO_FPS = 10
_VIDEO_TILE = 432, 768
_EXPIRY_SECONDS = 60
# Where the output is a log rather than a screen.
_LOGGED_STATUS_SECONDS = 60

_Messages = queue.Queue[Sighting | Event | BaseException]


class _Worker:
    """One camera, through its stages, on a thread."""

    def __init__(
        self, site: Site, name: str, messages: _Messages, matcher: Matcher, mosaic: Mosaic | None
    ) -> None:
        self.name, self._messages, self._matcher, self._mosaic = name, messages, matcher, mosaic
        settings = site.settings.cameras[name]
        self.camera = LiveCamera(camera_address(settings), camera_view(settings), self._changed)
        self.stages = site.stages(name, secrets.token_hex(6), timed=True)
        self._counted = time.monotonic(), 0

    def _changed(self, problem: str | None) -> None:
        self._messages.put(camera_event(self.name, problem, time.time()))

    def work(self, stop: threading.Event) -> None:
        try:
            drawn_at = 0.0
            for frame in self.camera.frames(stop):
                if frame is None and self.camera.state == "online":
                    continue
                for sighting in (self.stages.process(frame) if frame else self.stages.finish()).sightings:
                    self._messages.put(sighting)
                if self._mosaic and time.monotonic() - drawn_at > 0.8 / _VIDEO_FPS:
                    drawn_at = time.monotonic()
                    people = [
                        (self._matcher.identity_of(key), box) for key, box in self.stages.in_view.items()
                    ]
                    self._mosaic.show(self.name, frame, people)
            for sighting in self.stages.finish().sightings:
                self._messages.put(sighting)
        except BaseException as error:
            self._messages.put(error)

    def status(self) -> str:
        counts = self.camera.counts
        (since, before), self._counted = self._counted, (time.monotonic(), counts["frames"])
        if self.camera.state != "online":
            return f"{self.name}: {self.camera.state}"
        fps = (counts["frames"] - before) / max(time.monotonic() - since, 1e-3)
        return f"{self.name}: online, {fps:.0f} fps, {len(self.stages.in_view)} in view, {counts['dropped']} dropped"

    def summary(self) -> dict[str, Any]:
        counts = self.camera.counts
        errors = [] if counts["frames"] else [f"no frames came ({self.camera.state})"]
        return camera_summary(counts + self.stages.counts, errors, connections=counts["connections"])


def run_live(
    site: Site, out: Path, address: Path | str, overwrite: bool, video: bool, stop: threading.Event
) -> bool:
    """Runs until `stop` is set. True if every camera gave frames."""
    with ExitStack() as stack:
        stack.callback(stop.set)
        store = stack.enter_context(closing(open_store(address)))
        retention = site.settings.gallery.retention
        gallery = Gallery(
            store, site.matcher(), site.embedder.fingerprint, retention, USUAL_RETENTION, patience=stop
        )
        output = stack.enter_context(closing(Output(out, LIVE, overwrite, own_gallery=False)))
        log.info(
            "Gallery: %s, with %d people. Ctrl-C stops.", describe_address(address), gallery.matcher.people
        )
        names, mosaic = list(site.settings.cameras), None
        if video:
            path = out / time.strftime("mosaic-%Y%m%d-%H%M%S.mp4")
            mosaic = stack.enter_context(closing(Mosaic(path, names, _VIDEO_TILE, _VIDEO_FPS)))
        messages: _Messages = queue.Queue(_WAITING_MESSAGES)
        workers = [_Worker(site, name, messages, gallery.matcher, mosaic) for name in names]
        threads = [threading.Thread(target=worker.work, args=(stop,), daemon=True) for worker in workers]
        report, began = Report(site, gallery, output, timed=True), time.monotonic()
        for thread in threads:
            thread.start()
        _serve(report, workers, threads, messages, mosaic)
        cameras = {worker.name: worker.summary() for worker in workers}
        report.finish(cameras, time.monotonic() - began, mode="live")
        return not any(camera["errors"] for camera in cameras.values())


def _serve(
    report: Report,
    workers: list[_Worker],
    threads: list[threading.Thread],
    messages: _Messages,
    mosaic: Mosaic | None,
) -> None:
    """Handles messages and the periodic chores until every camera has finished."""
    status_seconds = 1 if console.is_terminal else _LOGGED_STATUS_SECONDS
    video_due = expiry_due = time.monotonic()
    status_due = time.monotonic() + min(status_seconds, 5)
    with Live(console=console, auto_refresh=False, transient=True) as screen:
        while any(thread.is_alive() for thread in threads) or not messages.empty():
            try:
                _handle(messages.get(timeout=0.5 / _VIDEO_FPS if mosaic else 0.25), report)
            except queue.Empty:
                pass
            now = time.monotonic()
            if mosaic and now >= video_due:
                video_due = max(video_due + 1 / _VIDEO_FPS, now - 1)
                mosaic.write()
            if now >= status_due:
                status_due, lines = (
                    now + status_seconds,
                    Text("\n".join(worker.status() for worker in workers)),
                )
                screen.update(lines, refresh=True) if console.is_terminal else console.print(lines)
            if now >= expiry_due:
                expiry_due = now + min(_EXPIRY_SECONDS, report.gallery.retention)
                report.gallery.expire()
                report.output.expire_pictures(report.gallery.retention)


def _handle(message: Sighting | Event | BaseException, report: Report) -> None:
    if isinstance(message, BaseException):
        raise message
    if isinstance(message, Sighting):
        report.add_sighting(message)
    else:
        report.add_event(message)
