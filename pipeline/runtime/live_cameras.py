"""Live cameras, each through its stages on a thread of its own."""

import logging
import secrets
import threading
import time
from collections import Counter

import numpy as np

from pipeline.events import camera_event
from pipeline.messages import Heartbeat, Message
from pipeline.monitoring import CameraHealth
from pipeline.runtime.report import SKIPPED, skipped_tracks
from pipeline.runtime.transport import Mailbox, discard_the_rest
from pipeline.service.models import SiteModels, camera_address, camera_trust
from pipeline.service.status import shapes_digest
from pipeline.settings import Settings
from stages.camera import Findings
from stages.reading.frame import Frame, Preview
from stages.reading.live import LiveCamera

log = logging.getLogger(__name__)

_WAITING_MESSAGES = 2048
_RATE_SECONDS = 2.0
_BETWEEN_FAULTS_SECONDS = 60
# Flickers are skipped all night, so a camera that has followed someone is given longer.
_FIRST_SKIPPED, _LATER_SKIPPED = 4, 50


class RunningCamera:
    """One live camera of a run.

    Attributes:
        latest: the last frame, and each sighting's box in it. Keeping it costs nothing until someone looks.
        lag: how old that frame was when its turn came, in seconds.
    """

    def __init__(self, site: SiteModels, name: str, messages: Mailbox) -> None:
        self.name, self.settings, self._messages = name, site.settings.cameras[name], messages
        self._camera = LiveCamera(
            camera_address(self.settings),
            site.view(name),
            self._changed,
            camera_trust(self.settings),
            lambda: self.stages.vigil,
        )
        self._new_stages = lambda: site.stages(name, secrets.token_hex(6))
        self.stages, self._failed_at = self._new_stages(), -np.inf
        self.latest: tuple[Frame, dict[str, np.ndarray]] | None = None
        self.lag = self.fps = 0.0
        self._counted: tuple[float, int] | None = None
        self._site, self._heartbeat, self._frame_time = site, Heartbeat(), time.time()
        self._skipping, self._at_last_track = "", Counter[str]()
        self.stop, self.thread = threading.Event(), threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    @property
    def state(self) -> str:
        return self._camera.state

    def _changed(self, problem: str | None) -> None:
        now = time.time()
        self._messages.put(Message(self.name, now, event=camera_event(self.name, problem, now)))

    def _work(self) -> None:
        try:
            for frame in self._camera.frames(self.stop):
                if frame:
                    self._frame_time = frame.time
                    self.lag = 0 if frame.still else max(0, time.time() - frame.time)
                    self._process(frame)
                    self.latest = frame, self.stages.in_view
                elif self.state != "online":
                    self._send(self.stages.finish())
                    self.latest = None
                self._count_rate()
                self._tell_if_skipping()
            self._send(self.stages.finish())
        except BaseException as error:
            self._messages.put(error)

    def _process(self, frame: Frame) -> None:
        """One odd frame must not end a site's run, but a lasting fault must not be hidden."""
        try:
            self._send(self.stages.process(frame))
        except Exception as error:
            if time.monotonic() < self._failed_at + _BETWEEN_FAULTS_SECONDS:
                raise
            log.error("%s failed on a frame (%r), and its tracks start afresh.", self.name, error)
            counts, self.stages, self._failed_at = self.stages.counts, self._new_stages(), time.monotonic()
            self.stages.counts = counts

    def _send(self, findings: Findings) -> None:
        in_view = list(self.stages.in_view) if self._site.settings.follows_presence else []
        if self._heartbeat.is_due(self._frame_time, in_view, findings.news):
            self._messages.put(Message.of(self.name, self._frame_time, findings, in_view=in_view))

    def _count_rate(self) -> None:
        """By the frames' own times, since those of an empty scene come in bursts."""
        if self.latest is None:
            self.fps, self._counted = 0.0, None
        elif self._counted is None:
            self._counted = self.latest[0].time, self.latest[0].number
        elif abs(seconds := self.latest[0].time - self._counted[0]) > (_RATE_SECONDS if self.fps else 0):
            self.fps = max(0, (self.latest[0].number - self._counted[1]) / seconds)
            self._counted = self.latest[0].time, self.latest[0].number

    def _tell_if_skipping(self) -> None:
        """Says so once, when many tracks in a row have been of no use."""
        counts, before = self.stages.counts, self._at_last_track
        most = _LATER_SKIPPED if counts["tracks"] else _FIRST_SKIPPED
        if counts["tracks"] > before["tracks"]:
            self._skipping, self._at_last_track = "", counts.copy()
        elif sum(counts[reason] - before[reason] for reason in SKIPPED) >= most:
            told, self._skipping = self._skipping, skipped_tracks(counts - before)
            if not told:
                log.warning(
                    "%s skips everyone: %s. `reid doctor` says what to change.", self.name, self._skipping
                )

    def health(self) -> CameraHealth:
        stages, shapes = self.stages, shapes_digest(self.settings.zones, self.settings.privacy_masks)
        # Copying a dict is one step, so the other threads cannot change it meanwhile.
        counts = Counter(dict(self._camera.counts) | dict(stages.counts))
        return CameraHealth(
            self.state,
            self.fps,
            self.lag,
            len(stages.in_view),
            counts,
            dict(stages.seconds),
            shapes,
            self._skipping,
        )


class LiveCameras:
    """A worker's job: starts and stops its share of a run's cameras, and gathers their messages."""

    def __init__(self, site: SiteModels, halt: threading.Event) -> None:
        self._site, self._messages = site, Mailbox(_WAITING_MESSAGES)
        # It is replaced whole at each change, so other threads may read it.
        self._running: dict[str, RunningCamera] = {}
        self._ending: list[RunningCamera] = []
        self._stopped = False

    def follow(self, settings: Settings, names: list[str]) -> None:
        """Starts, restarts and stops cameras to match these. The others are not disturbed."""
        site, running = self._site, {}
        site.settings = settings
        for name in names:
            old, wanted = self._running.get(name), settings.cameras[name]
            same = old and old.settings.model_copy(update={"zones": wanted.zones}) == wanted
            running[name] = old if old and same else RunningCamera(site, name, self._messages)
            running[name].settings, running[name].stages.zones = wanted, site.zones(name)
        self._ending += [camera for name, camera in self._running.items() if running.get(name) is not camera]
        self._ending = [camera for camera in self._ending if camera.thread.is_alive()]
        for camera in self._ending:
            camera.stop.set()
        self._running = running

    def health(self) -> dict[str, CameraHealth]:
        return {name: camera.health() for name, camera in self._running.items()}

    def preview(self, name: str, side: int, rouse: bool) -> Preview | None:
        if (camera := self._running.get(name)) is None:
            return None
        if rouse:
            camera.stages.vigil.rouse()
        return Preview.of(*latest, side) if (latest := camera.latest) else None

    def waiting(self) -> list[Message] | None:
        """Some of what has come, after a short wait if nothing has. None after the last."""
        everyone = *self._running.values(), *self._ending
        return self._messages.take([each.thread for each in everyone] if self._stopped else None)

    def stop(self) -> None:
        """Stops the cameras, which ends their open tracks."""
        self._stopped = True
        for camera in self._running.values():
            camera.stop.set()

    def close(self) -> None:
        self.stop()
        discard_the_rest(self.waiting)
