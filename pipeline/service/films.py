"""Draws scenes as one MP4 that can be played while it is being made."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np

from pipeline.events import iso_time
from pipeline.gallery.profile import read_profile
from pipeline.gallery.store import Store
from pipeline.printing import clock, is_dated
from pipeline.service.encoder import Encoder
from pipeline.service.gallery_service import GalleryService
from pipeline.service.mosaic import annotated, identity_colour, label
from pipeline.service.scenes import Scene
from pipeline.service.videos import Videos
from pipeline.service.views import JsonObject
from stages.reading.frame import Frame

FPS = 10
_LARGEST, _LEAST_WIDTH, _CAPTION_HEIGHT = (720, 1280), 640, 28
# Past this, a frame no longer shows where the person is. Some cameras send one every other second.
_STALE_SECONDS = 2.5
_BLANK_GREY = 70


class Film:
    """Where there is no video, it draws the path on the empty scene. It serves one thread.

    Attributes:
        sources: the files that the latest film has shown.
    """

    def __init__(self, store: Store) -> None:
        self._videos, profile = Videos(store), read_profile(store)
        self._zone, self._zone_name = profile.zone, profile.zone_name
        self._backdrop = cache(self._videos.backdrop)
        self.sources: dict[Path, None] = {}

    def mp4(self, scenes: Sequence[Scene], at: float = 0) -> Iterator[bytes]:
        """Gives the file from `at` seconds on, in pieces, each as soon as it is ready."""
        self.sources, made = {}, _Pipe()
        canvas = np.zeros((*self._shape(scenes), 3), np.uint8)
        with closing(Encoder(made, canvas.shape, FPS, streaming=True)) as encoder:
            for scene in _from_frame(scenes, round(at * FPS)):
                for time, frame in self._ticks(scene):
                    self._draw(canvas, scene, time, frame)
                    encoder.write(canvas)
                    yield from made.take()
        yield from made.take()

    def has_video(self, scene: Scene) -> bool:
        return any(frame for _, frame in self._ticks(scene))

    def _shape(self, scenes: Sequence[Scene]) -> tuple[int, int]:
        """Small pictures are enlarged, so that the caption fits."""
        height, width = max((self._shown_size(scene) for scene in scenes), key=lambda size: size[0] * size[1])
        scale = min(max(1, _LEAST_WIDTH / width), _LARGEST[0] / height, _LARGEST[1] / width)
        return round(scale * height / 2) * 2 + _CAPTION_HEIGHT, max(
            _LEAST_WIDTH, round(scale * width / 2) * 2
        )

    def _shown_size(self, scene: Scene) -> tuple[int, int]:
        rows, columns = self._videos.view(scene.camera).window(scene.frame_size[::-1])
        return rows.stop - rows.start, columns.stop - columns.start

    def _ticks(self, scene: Scene) -> Iterator[tuple[float, Frame | None]]:
        """Each time of the film, with the frame that is nearest to it."""
        frames = self._videos.between(scene.camera, scene.sighting, scene.start, scene.end)
        shown, coming = None, next(frames, None)
        for time in (scene.start + np.arange(_frame_count(scene)) / FPS).tolist():
            while coming and (
                not shown or coming[0].time - time <= time - shown[0].time or coming[0].time <= time
            ):
                shown, coming = coming, next(frames, None)
            if shown and abs(shown[0].time - time) <= _STALE_SECONDS:
                self.sources[shown[1]] = None
                yield shown[0].time, shown[0]
            else:
                yield time, None

    def _draw(self, canvas: np.ndarray, scene: Scene, time: float, recorded: Frame | None) -> None:
        frame, room = recorded or self._empty(scene), canvas[_CAPTION_HEIGHT:]
        # A recorder's stream may be larger than the one that was tracked.
        to_pixels = np.array(frame.source_size * 2)
        picture = annotated(frame, [(scene.identity, scene.box_at(time) * to_pixels)], room.shape)
        if not recorded:
            boxes = frame.from_source(scene.path[:, 1:] * to_pixels) * picture.shape[1] / frame.shape[1]
            feet = np.column_stack([boxes[:, ::2].mean(axis=1), boxes[:, 3]]).round().astype(np.int32)
            cv2.polylines(picture, [feet], False, identity_colour(scene.identity), 2, cv2.LINE_AA)
        canvas[:] = 0
        top, left = ((own - used) // 2 for own, used in zip(room.shape[:2], picture.shape, strict=False))
        room[top:, left:][: picture.shape[0], : picture.shape[1]] = picture
        moment = clock(iso_time(time), self._zone)
        caption = f"{moment} {self._zone_name if is_dated(iso_time(time)) else 'elapsed'}   {scene.camera}"
        label(canvas, caption + ("" if recorded else "   no video, path only"), 4, 23, (255, 255, 255))

    def _empty(self, scene: Scene) -> Frame:
        if backdrop := self._backdrop(scene.camera):
            return backdrop
        blank = np.full((*scene.frame_size[::-1], 3), _BLANK_GREY, np.uint8)
        return replace(Frame.from_array(0, 0, blank), view=self._videos.view(scene.camera))


def play(service: GalleryService, who: str, scenes: Sequence[Scene], at: float = 0) -> Iterator[bytes]:
    service.audit(who, "play", identity=scenes[-1].identity)
    return Film(service.store).mp4(scenes, at)


def contents(scenes: Sequence[Scene]) -> JsonObject:
    *starts, end = accumulate(map(_frame_count, scenes), initial=0)
    listed = [
        {"sighting": each.sighting, "camera": each.camera, "start": iso_time(each.start), "at": start / FPS}
        for each, start in zip(scenes, starts, strict=True)
    ]
    return {"seconds": end / FPS, "scenes": listed}


def _from_frame(scenes: Sequence[Scene], skipped: int) -> Iterator[Scene]:
    for scene in scenes:
        if skipped < _frame_count(scene):
            yield replace(scene, start=scene.start + max(0, skipped) / FPS)
        skipped -= _frame_count(scene)


def _frame_count(scene: Scene) -> int:
    return int((scene.end - scene.start) * FPS + 1e-3) + 1


class _Pipe(io.RawIOBase):
    """Holds what is written until it is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, content: object) -> int:
        self._pieces.append(bytes(content))  # type: ignore[call-overload]
        return len(self._pieces[-1])

    def take(self) -> list[bytes]:
        pieces, self._pieces = self._pieces, []
        return pieces
