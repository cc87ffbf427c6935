"""The folder that `--out` names."""

import json
import os
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock, Timeout

from pipeline.events import Event
from pipeline.gallery.gallery import Gallery
from pipeline.gallery.store import REPLAY_GALLERY
from stages.appearance.crops import resize_crop
from stages.errors import InputError

LIVE = "live"
_RESULTS = "events.jsonl", "summary.json", "mot/*.txt", "alerts/*.jpg", "mosaic.mp4"
_PICTURE_SIZE = 256, 112


class Output:
    """Opens the folder for a run, which `key` identifies.

    A live run appends to earlier live runs. A replay replaces its own earlier results, which it would
    only repeat. Anything else needs `overwrite`.
    """

    def __init__(self, folder: Path, key: str, overwrite: bool, own_gallery: bool) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(folder / ".lock", timeout=0).acquire().lock
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot use {folder} as the output folder: {error.strerror}.") from None
        patterns = *_RESULTS, *([f"{REPLAY_GALLERY}*"] if own_gallery else [])
        earlier = [path for pattern in patterns for path in folder.glob(pattern)]
        marker = folder / ".run"
        same = marker.is_file() and marker.read_text() == key
        if earlier and not same and not overwrite:
            self._lock.release()
            raise InputError(
                f"{folder} holds the results of a different run. Choose another --out, or add --overwrite."
            )
        if key != LIVE or not same:
            for path in earlier:
                path.unlink()
        marker.write_text(key)
        self._events = (folder / "events.jsonl").open("a", encoding="utf-8", buffering=1)

    def add_event(self, event: Event, gallery: Gallery) -> None:
        """A hand-off or a lead gets a picture of both sightings side by side."""
        if "from" in event:
            event = event | {"picture": f"alerts/{event['id']}.jpg"}
            jpegs = (
                np.frombuffer(gallery.picture(event[side]["sighting"]), np.uint8) for side in ("from", "to")
            )
            pair = np.hstack(
                [resize_crop(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), *_PICTURE_SIZE) for jpeg in jpegs]
            )
            (self.folder / "alerts").mkdir(0o700, exist_ok=True)
            (self.folder / event["picture"]).write_bytes(cv2.imencode(".jpg", pair)[1].tobytes())
        self._events.write(json.dumps(event, ensure_ascii=False) + "\n")

    def expire_pictures(self, retention: float) -> None:
        for picture in self.folder.glob("alerts/*.jpg"):
            if picture.stat().st_mtime < time.time() - retention:
                picture.unlink()

    def write_summary(self, summary: dict[str, Any]) -> None:
        partial = self.folder / ".summary.part"
        partial.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        partial.replace(self.folder / "summary.json")

    def close(self) -> None:
        os.fsync(self._events.fileno())
        self._events.close()
        self._lock.release()
