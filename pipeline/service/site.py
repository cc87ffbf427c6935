"""The Python interface: frames or your own boxes in, identities and events out."""

import math
import os
import secrets
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from pipeline.alerts.outbox import Outbox
from pipeline.box_files import MOST_BOXES
from pipeline.events import Event
from pipeline.gallery.reading import events_after, identity_of
from pipeline.gallery.sqlite_store import SqliteStore
from pipeline.gallery.store import StoreAway
from pipeline.messages import Heartbeat, Message
from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import open_gallery
from pipeline.service.ingest import Ingest
from pipeline.service.models import SiteModels
from pipeline.settings.loading import check_camera_name, gallery_at, settings_for_frames
from stages.boxes import NO_BOXES, sizes
from stages.camera import CameraStages, in_view
from stages.detection.detections import Detections
from stages.errors import InputError, ReidError
from stages.reading.frame import Frame, View

_MOST_UNSTORED = 2048
_CHORE_SECONDS, _LAST_WAIT_SECONDS = 0.1, 3
_SMALLEST_FRAME = 16
# A clock that steps back by more than this starts the camera's tracks afresh.
_JITTER_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class FrameResult:
    """Who is in one frame.

    Attributes:
        boxes: N × 4: left, top, right and bottom, in the frame's pixels. Your own come back in their order.
        identities: N numbers. 0 is "not yet known".
        sightings: N ids, as events have them. A box that is on no track has None.
        events: all that the site has raised since the last call, on any camera.
    """

    boxes: np.ndarray
    identities: np.ndarray
    sightings: list[str | None]
    events: list[Event]


@dataclass
class _Camera:
    stages: CameraStages
    view: View
    own_boxes: bool
    time: float = -math.inf
    frames: int = 0
    heartbeat: Heartbeat = field(default_factory=Heartbeat)


class Site:
    """Re-identifies people in the frames that a program gives it. Each camera may have a thread of its own.

    Args:
        settings: a cams.yaml, or a dict of the same form. Cameras need no `source`, nor to be listed.
        gallery: a file, a folder or a Redis URL. Without one, the gallery is in memory.
        models: a folder that is searched for weights before anything is downloaded.
    """

    def __init__(
        self,
        settings: Path | str | Mapping[str, Any] | None = None,
        gallery: Path | str | None = None,
        models: Path | str | None = None,
    ) -> None:
        chosen, folder = settings_for_frames(settings), models or os.environ.get("REID_MODELS")
        if folder and not Path(folder).is_dir():
            raise InputError(f"The models' folder {folder} does not exist.")
        self._models = SiteModels(chosen, Path(folder) if folder else None)
        self._unstored: deque[Message] = deque(maxlen=_MOST_UNSTORED)
        self._cameras: dict[str, _Camera] = {}
        self._identities: dict[str | None, int] = {}
        self._identities_version, self._failure = 0, list[BaseException]()
        self._lock, self._closed = threading.RLock(), threading.Event()
        # As in a replay, the receivers get nothing from settings whose cameras are recordings.
        sending, monitor = chosen.live or not chosen.cameras, Monitor()
        # A retention beside a url is meant for that gallery.
        retention = chosen.gallery.retention if gallery or not chosen.gallery.url else None
        with ExitStack() as stack:
            store = open_gallery(gallery_at(str(gallery))) if gallery else SqliteStore(None)
            stack.enter_context(closing(store))
            self._ingest = Ingest(store, self._models, monitor, live=True, send=sending, retention=retention)
            self._ingest.lead()
            self._ingest.open()
            self._told = self._ingest.writer.head.events
            self._outbox = Outbox(
                self._ingest.writer, chosen.alerts if sending else (), monitor, chosen.console.url
            )
            stack.enter_context(closing(self._outbox))
            self._resources = stack.pop_all()
        self._pools = ThreadpoolController()
        self._chores = threading.Thread(target=self._do_chores, daemon=True)
        self._chores.start()

    def update(
        self,
        camera: str,
        rgb: np.ndarray,
        time: float,
        boxes: ArrayLike | None = None,
        scores: ArrayLike | None = None,
    ) -> FrameResult:
        """Takes a camera's next frame: height × width × 3 bytes, taken at `time` seconds since 1970.

        `boxes` and `scores` are from your own detector; give an empty list for a frame with nobody in it.
        """
        if self._closed.is_set():
            raise ReidError("This Site has been closed.")
        _check_frame(rgb, time)
        given = _given(boxes, scores)
        state = self._camera(camera, float(time), own_boxes=given is not None)
        state.time, state.frames = max(float(time), state.time + 1e-3), state.frames + 1
        frame = Frame.from_array(state.frames, state.time, rgb, state.view)
        # BLAS's idle threads would spin on the cores that the networks need.
        with self._pools.limit(limits=1, user_api="blas"):
            if given is None:
                findings = state.stages.process(frame)
                shown = np.array([*state.stages.in_view.values()], np.float32).reshape(-1, 4)
                sightings: list[str | None] = list(state.stages.in_view)
            else:
                inside, usable = in_view(given, frame)
                findings = state.stages.process(frame, inside)
                tracked = {usable[index]: each for index, each in state.stages.sighting_of.items()}
                shown, sightings = given.boxes, [tracked.get(index) for index in range(len(given))]
            with self._lock:
                in_sight, pending = (
                    list(state.stages.in_view),
                    findings.news or self._unstored or self._failure,
                )
                if state.heartbeat.is_due(state.time, in_sight, bool(pending)):
                    self._take(Message.of(camera, state.time, findings, in_view=in_sight))
                return FrameResult(shown, self._identities_of(sightings), sightings, self._new_events())

    def finish(self, camera: str | None = None) -> list[Event]:
        """Ends the open tracks of one camera, or of all, and gives the events since the last call."""
        with self._lock:
            for name in [each for each in self._cameras if camera in (None, each)]:
                self._end_tracks(name)
            return self._new_events()

    def close(self) -> None:
        """Ends all tracks, gives receivers a moment to catch up, and frees the gallery."""
        if not self._closed.is_set():
            self._closed.set()
            self._chores.join()
            with self._resources:
                self.finish()
                self._ingest.finish()
                self._outbox.flush(_LAST_WAIT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _camera(self, name: str, time: float, own_boxes: bool) -> _Camera:
        with self._lock:
            state = self._cameras.get(name)
            if state and state.own_boxes == own_boxes and time > state.time - _JITTER_SECONDS:
                return state
            check_camera_name(name)
            if state:
                self._end_tracks(name)
            stages = self._models.stages(name, secrets.token_hex(6), own_boxes=own_boxes)
            view, frames = self._models.view(name), state.frames if state else 0
            self._cameras[name] = _Camera(stages, view, own_boxes, frames=frames)
            return self._cameras[name]

    def _end_tracks(self, name: str) -> None:
        state = self._cameras.pop(name)
        self._take(Message.of(name, state.time, state.stages.finish()))

    def _take(self, message: Message) -> None:
        """What the store does not take now is offered again with the next frame."""
        if message.sightings:
            self._unstored.append(message)
        while self._unstored:
            self._ingest.take(self._unstored[0])
            self._unstored.popleft()
        if not message.sightings:
            self._ingest.take(message)
        if self._failure:
            raise self._failure.pop()

    def _identities_of(self, sightings: list[str | None]) -> np.ndarray:
        writer = self._ingest.writer
        if self._identities_version != writer.head.version or len(self._identities) > 10 * MOST_BOXES:
            self._identities, self._identities_version = {}, writer.head.version
        for each in set(sightings) - self._identities.keys():
            self._identities[each] = (each and identity_of(writer.store, each)) or 0
        return np.array([self._identities[each] for each in sightings], int)

    def _new_events(self) -> list[Event]:
        writer, told = self._ingest.writer, self._told
        new = [each.event for each in events_after(writer.store, told)] if writer.head.events > told else []
        self._told = writer.head.events
        return new

    def _do_chores(self) -> None:
        """Operators' edits and retention go on between frames too. A failure is raised by the next frame."""
        while not self._closed.wait(_CHORE_SECONDS):
            with self._lock:
                try:
                    self._ingest.chores()
                    self._failure.clear()
                except StoreAway:
                    # The next frame that has something to store finds that out for itself.
                    continue
                except ReidError as error:
                    self._failure[:] = [error]


def _check_frame(rgb: np.ndarray, time: float) -> None:
    shape, kind = getattr(rgb, "shape", ()), getattr(rgb, "dtype", type(rgb).__name__)
    if (
        not isinstance(rgb, np.ndarray)
        or kind != np.uint8
        or shape[2:] != (3,)
        or min(shape[:2]) < _SMALLEST_FRAME
    ):
        raise InputError(
            f"A frame is a uint8 array of height × width × 3, at least {_SMALLEST_FRAME} pixels each way, "
            f"not {kind} of shape {tuple(shape)}."
        )
    if not isinstance(time, int | float | np.number) or not 0 <= time < 1e11:
        raise InputError(f"A frame's time is in seconds since 1970, as time.time() gives it, not {time!r}.")


def _given(boxes: ArrayLike | None, scores: ArrayLike | None) -> Detections | None:
    if boxes is None:
        if scores is not None:
            raise InputError("Scores need their boxes.")
        return None
    rows = np.array(boxes, np.float32, ndmin=2)
    rows = rows if rows.size else NO_BOXES.copy()
    if rows.shape[1:] != (4,) or not np.isfinite(rows).all() or (sizes(rows) < 0).any():
        raise InputError("Boxes are N × 4 numbers: left, top, right and bottom, in pixels.")
    if len(rows) > MOST_BOXES:
        raise InputError(f"A frame may have at most {MOST_BOXES} boxes.")
    if len(rows) and rows.max() <= 1:
        raise InputError("These boxes look like fractions of the frame. Give them in pixels.")
    values = np.ones(len(rows), np.float32) if scores is None else np.array(scores, np.float32).ravel()
    if len(values) != len(rows) or not ((values >= 0) & (values <= 1)).all():
        raise InputError("Give one score from 0 to 1 for each box.")
    return Detections(rows, values)
