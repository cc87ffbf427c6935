"""One video of all cameras, with a colour for each identity."""

import colorsys
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from pipeline.service.encoder import Encoder
from stages.reading.frame import Frame

_LARGEST = 1080, 1920
_UNKNOWN = 160, 160, 160
_GOLDEN_RATIO = 0.618034


def identity_colour(identity: int | None) -> tuple[int, ...]:
    """Consecutive numbers get hues that are far apart."""
    if identity is None:
        return _UNKNOWN
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(identity * _GOLDEN_RATIO % 1, 0.8, 1))


def annotated(
    frame: Frame, people: Iterable[tuple[int | None, np.ndarray]], room: tuple[int, ...]
) -> np.ndarray:
    """The frame fitted to a height and width. `people` are identities with boxes in the uncropped frame."""
    scale = min(room[0] / frame.shape[0], room[1] / frame.shape[1])
    picture = cv2.resize(frame.image, [max(1, round(side * scale)) for side in frame.shape[::-1]])
    for identity, box in people:
        left, top, right, bottom = (frame.from_source(box) * scale).round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), identity_colour(identity), 2)
        label(picture, str(identity or "?"), left - 1, max(top, 18), identity_colour(identity))
    return np.asarray(picture)


class Mosaic:
    """Writes a video with a tile for each camera.

    `show` replaces a camera's tile, and `write` adds the mosaic as it stands to the video.
    """

    def __init__(self, path: Path, cameras: Sequence[str], shape: tuple[int, int], fps: float) -> None:
        def fit(columns: int) -> float:
            return min(
                _LARGEST[0] / shape[0] / math.ceil(len(cameras) / columns), _LARGEST[1] / shape[1] / columns
            )

        columns = max(range(1, len(cameras) + 1), key=fit)
        height, width = (max(2, int(side * min(1.0, fit(columns))) // 2 * 2) for side in shape)
        self._canvas = np.zeros((math.ceil(len(cameras) / columns) * height, columns * width, 3), np.uint8)
        self._tiles = {
            name: self._canvas[index // columns * height :, index % columns * width :][:height, :width]
            for index, name in enumerate(cameras)
        }
        self._encoder = Encoder(path, self._canvas.shape, fps)

    def show(
        self, camera: str, frame: Frame | None, people: Iterable[tuple[int | None, np.ndarray]] = ()
    ) -> None:
        tile = self._tiles[camera]
        picture = annotated(frame, people, tile.shape) if frame else tile[:0, :0]
        if picture.shape != tile.shape:
            tile[:] = 0
        tile[: picture.shape[0], : picture.shape[1]] = picture
        label(tile, camera, 0, 18, (255, 255, 255))

    def write(self) -> None:
        self._encoder.write(self._canvas)

    def close(self) -> None:
        self._encoder.close()


def label(tile: np.ndarray, text: str, left: int, bottom: int, colour: tuple[int, ...]) -> None:
    width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0][0]
    cv2.rectangle(tile, (left, bottom - 18), (left + width + 6, bottom), colour, cv2.FILLED)
    cv2.putText(tile, text, (left + 3, bottom - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
