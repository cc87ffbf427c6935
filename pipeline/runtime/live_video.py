"""A live run's mosaic, drawn on a thread of its own."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pipeline.gallery.reading import identity_of
from pipeline.gallery.store import Store
from pipeline.monitoring import WatchedCameras
from pipeline.service.mosaic import Mosaic
from stages.errors import ReidError

_FPS = 10
_TILE = 432, 768


@contextmanager
def live_video(folder: Path, cameras: WatchedCameras, store: Store) -> Iterator[None]:
    """Records a mosaic of the cameras that the run began with."""
    names, stop = list(cameras.health()), threading.Event()

    def draw() -> None:
        due = time.monotonic()
        while not stop.wait(due - time.monotonic()):
            due = max(due + 1 / _FPS, time.monotonic() - 1)
            for name in names:
                with suppress(ReidError):
                    preview = cameras.preview(name, max(_TILE), False)
                    frame, boxes = (preview.frame, preview.boxes) if preview else (None, {})
                    people = [(identity_of(store, key), box) for key, box in boxes.items()]
                    mosaic.show(name, frame, people)
            mosaic.write()

    with closing(Mosaic(folder / time.strftime("mosaic-%Y%m%d-%H%M%S.mp4"), names, _TILE, _FPS)) as mosaic:
        thread = threading.Thread(target=draw)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
