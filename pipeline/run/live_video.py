"""A live run's mosaic, drawn on a thread of its own."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pipeline.gallery.holdings import Holdings
from pipeline.run.live_cameras import LiveCameras
from pipeline.run.mosaic import Mosaic

_FPS = 10
_TILE = 432, 768


@contextmanager
def live_video(folder: Path, cameras: LiveCameras, gallery: Holdings) -> Iterator[None]:
    """It shows the cameras that the run began with."""
    names, stop = list(cameras.running), threading.Event()

    def draw() -> None:
        due = time.monotonic()
        while not stop.wait(due - time.monotonic()):
            due = max(due + 1 / _FPS, time.monotonic() - 1)
            for name in names:
                camera = cameras.running.get(name)
                frame, boxes = (camera and camera.latest) or (None, {})
                people = [(gallery.matcher.identity_of(key), box) for key, box in boxes.items()]
                mosaic.show(name, frame.copy() if frame else None, people)
            mosaic.write()

    with closing(Mosaic(folder / time.strftime("mosaic-%Y%m%d-%H%M%S.mp4"), names, _TILE, _FPS)) as mosaic:
        thread = threading.Thread(target=draw)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
