"""The folder that `--out` names."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline.gallery import tables
from pipeline.gallery.store import REPLAY_GALLERY, open_store
from stages.errors import InputError

LIVE = "live"
_RESULTS = "events.jsonl", "summary.json", "mot/*.txt", "alerts/*.jpg", "mosaic.mp4"


class Output:
    """Opens the folder for a run, which `key` identifies.

    A live run appends to earlier live runs. A replay goes on from its own unfinished results, and
    replaces finished ones that it would only repeat. Anything else needs `overwrite`.

    Attributes:
        resumed: the folder holds part of this run.
        progress: a folder for what a replay needs to go on. It is there until `finish`.
    """

    def __init__(self, folder: Path, key: str, overwrite: bool, own_gallery: bool) -> None:
        self.folder, self.progress = folder, folder / ".unfinished"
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
        self.resumed = same and (key == LIVE or (self.progress.is_dir() and not overwrite))
        if self.resumed:
            return
        # What a named gallery holds changes the results, and an operator's work cannot be repeated.
        if earlier and not overwrite and not (same and own_gallery and not _worked_on(folder)):
            self._lock.release()
            what = "results that a new run would not repeat" if same else "the results of a different run"
            raise InputError(f"{folder} holds {what}. Choose another --out, or add --overwrite.")
        self.finish()
        for path in earlier:
            path.unlink(missing_ok=True)
        marker.write_text(key)
        if key != LIVE:
            self.progress.mkdir()

    def write_summary(self, summary: dict[str, Any]) -> None:
        partial = self.folder / ".summary.part"
        partial.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        partial.replace(self.folder / "summary.json")

    def finish(self) -> None:
        shutil.rmtree(self.progress, ignore_errors=True)

    def close(self) -> None:
        self._lock.release()


def _worked_on(folder: Path) -> bool:
    if not (folder / REPLAY_GALLERY).is_file():
        return False
    with closing(open_store(folder)) as store:
        return bool(store.page(tables.AUDIT, "", 1))
