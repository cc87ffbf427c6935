"""The folder that `--out` names: whether a run may use it, and whether it goes on from what is there."""

import json
import shutil
from contextlib import closing
from typing import Any

from filelock import FileLock, Timeout

from pipeline.gallery.folders import folder_at
from pipeline.gallery.opening import REPLAY_GALLERY
from pipeline.runtime.plan import Plan
from pipeline.service.gallery_service import open_gallery
from stages.errors import InputError

LIVE, REPLAY = "live", "replay"
_RESULTS = "events.jsonl", "summary.json", "mot/*.txt", "alerts/*.jpg", "mosaic.mp4"


class Output:
    """A live run appends to earlier live runs, and a replay goes on from those with the same settings.

    Anything else needs `overwrite`. Nothing is touched until `prepare`.

    Args:
        key: LIVE, or REPLAY and a digest of the settings.
        objection: why a replay's footage is not the folder's own.

    Attributes:
        continuing: what the folder holds is part of this run's results.
    """

    def __init__(self, plan: Plan, key: str, objection: str | None = None) -> None:
        self.folder, self._plan, self._key, self._objection = plan.out, plan, key, objection
        self._lock, self.continuing = FileLock(plan.out / ".lock", timeout=0), False

    def prepare(self) -> None:
        """Locks the folder, and clears it if its results are to be replaced."""
        folder, plan, marker = self.folder, self._plan, self.folder / ".run"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot use {folder} as the output folder: {error.strerror}.") from None
        patterns = *_RESULTS, *([] if plan.gallery else [f"{REPLAY_GALLERY}*"])
        earlier = [path for pattern in patterns for path in folder.glob(pattern)]
        objection = self._objection_to(marker.read_text() if marker.is_file() else "")
        self.continuing = not objection and (self._key == LIVE or not plan.overwrite)
        if earlier and objection and not plan.overwrite:
            raise InputError(
                f"{folder} holds the results of a different run: {objection}. Choose another --out, or add "
                "--overwrite to replace them."
            )
        for path in () if self.continuing else earlier:
            path.unlink(missing_ok=True)
        shutil.rmtree(folder / ".unfinished", ignore_errors=True)
        marker.write_text(self._key)

    def _objection_to(self, marked: str) -> str | None:
        plan = self._plan
        # The key of release 0.1.0 covered the footage too, so it cannot be compared.
        if marked != self._key and not (self._key != LIVE and len(marked) == 12):
            return "its settings were not the same"
        if self._key == LIVE or plan.role == "worker":
            return None
        if plan.gallery:
            with closing(open_gallery(plan.gallery)) as store:
                known = folder_at(store, store.file, self.folder) is not None
        else:
            known = (self.folder / REPLAY_GALLERY).is_file()
        return self._objection if known else "it had another gallery"

    def write_summary(self, summary: dict[str, Any]) -> None:
        partial = self.folder / ".summary.part"
        partial.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        partial.replace(self.folder / "summary.json")

    def close(self) -> None:
        self._lock.release()
