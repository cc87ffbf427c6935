"""A gallery opened for an operator, whether or not a run is writing it."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.gallery import codec
from pipeline.gallery.audit import audit_row
from pipeline.gallery.gallery import Gallery
from pipeline.gallery.holdings import Holdings
from pipeline.gallery.reading import check_model
from pipeline.gallery.requests import request, tend
from pipeline.gallery.store import Address, StoreError, open_store
from pipeline.run.site import Models
from pipeline.settings.values import duration_seconds
from stages.errors import InputError
from stages.inference import Compute
from stages.probes import read_probe
from stages.records import Sighting

MAX_NAME, MAX_REASON = 100, 500
_TEND_SECONDS = 60
_UNREACHED = "case exports", "backups", "alerts already sent", "logs", "recordings, videos and MOT files"


class Desk:
    """Safe to call from many threads.

    Without `models` it loads those that the gallery names, looking in `folder` first. `appearance` names
    the appearance model if it lies elsewhere on this machine.
    """

    def __init__(
        self,
        address: Address,
        models: Models | None = None,
        folder: Path | None = None,
        appearance: str | None = None,
    ) -> None:
        self.store = open_store(address, create=False)
        self._models, self._folder, self._appearance = models, folder, appearance
        self._gallery, self._lock, self._tended_at = Gallery(self.store), threading.RLock(), -math.inf

    @contextmanager
    def current(self) -> Iterator[Holdings]:
        with self._lock:
            self._gallery.catch_up()
            # While no run writes the gallery, nobody else would expire anything.
            expiring = self._gallery.retention < math.inf or self._gallery.names
            if expiring and time.monotonic() > self._tended_at + _TEND_SECONDS:
                self._tended_at = time.monotonic()
                tend(self._gallery)
            yield self._gallery

    def refresh(self) -> None:
        with self.current():
            pass

    def probe(self, files: Sequence[tuple[str, bytes]], picks: Sequence[int] = ()) -> Sighting:
        with self.current() as gallery:
            profile, head = gallery.profile, gallery.head
            self._models = models = self._models or Models(
                profile.detector, self._appearance or profile.appearance, self._folder, Compute()
            )
        check_model(head, models.embedder.fingerprint)
        return read_probe(files, lambda: models.detector, models.embedder, picks)

    def audit(self, who: str, action: str, **facts: Any) -> None:
        self.store.post(audit_row(who, action, **facts))

    def edit(self, who: str, action: str, **arguments: Any) -> dict[str, Any]:
        with self._lock:
            return request(self._gallery, who, action, **arguments)

    def enrol(
        self,
        who: str,
        files: Sequence[tuple[str, bytes]],
        name: str,
        reason: str,
        expires: str,
        picks: Sequence[int] = (),
    ) -> dict[str, Any]:
        naming = _naming(name, reason, expires)
        if not (naming["name"] and naming["reason"]):
            raise InputError("Enrolling someone takes a name and a reason.")
        content = codec.pack_sighting(self.probe(files, picks))
        return self.edit(who, "enroll", content=content, **naming)

    def name(self, who: str, identity: int, name: str, reason: str, expires: str) -> None:
        self.edit(who, "name", identity=identity, **_naming(name, reason, expires))

    def erase(self, who: str, identity: int | None, sightings: Sequence[str] = ()) -> dict[str, Any]:
        """Says what went, and what it could not reach."""
        if not (identity or sightings):
            raise InputError("Name the person or the sightings to erase.")
        answer, unreached = self.edit(who, "erase", identity=identity, sightings=sightings), [*_UNREACHED]
        if answer["events"]:
            unreached += [f"events and pictures in {folder}" for folder in answer["unreached"]]
        try:
            self.store.scrub()
        except StoreError as error:
            unreached.insert(0, f"the store's files on disk ({error})")
        return {"sightings": answer["sightings"], "events": len(answer["events"]), "not_reached": unreached}

    def close(self) -> None:
        self.store.close()


def _naming(name: str, reason: str, expires: str) -> dict[str, Any]:
    name, reason = " ".join(name.split()), " ".join(reason.split())
    if len(name) > MAX_NAME or len(reason) > MAX_REASON or any(map(_is_control, name + reason)):
        raise InputError(
            f"A name is printable text of at most {MAX_NAME} characters, and a reason {MAX_REASON}."
        )
    try:
        seconds = duration_seconds(expires)
    except ValueError:
        seconds = math.inf
    if seconds > 10 * 366 * 86400:
        raise InputError("The expiry is a time of at most ten years, with its unit, such as 12h or 30d.")
    return {"name": name, "reason": reason, "seconds": seconds}


def _is_control(character: str) -> bool:
    # Joiners are not printable either, but some scripts need them in names.
    return not character.isprintable() and character not in "\u200c\u200d"
