"""A gallery opened for an operator, whether or not a run is writing it."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.gallery import codec, tables
from pipeline.gallery.audit import audit_row
from pipeline.gallery.edits import Answer
from pipeline.gallery.opening import Address, open_store
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import check_model, existing_head, json_row
from pipeline.gallery.removal import anything_expired
from pipeline.gallery.requests import ask
from pipeline.gallery.store import Store, StoreError, numbered
from pipeline.gallery.upgrade import upgrade_if_old
from pipeline.gallery.vectors import SightingCodes
from pipeline.gallery.writer import Writer
from pipeline.service import outputs
from pipeline.service.upkeep import TIDY, Upkeep
from pipeline.settings.values import duration_seconds
from stages.errors import InputError
from stages.records import Sighting

if TYPE_CHECKING:
    from pipeline.service.models import Models

MAX_NAME, MAX_REASON = 100, 500
_NEVER_REACHED = "case exports", "backups", "alerts already sent", "logs", "recordings and videos"


def open_gallery(address: Address, create: bool = True) -> Store:
    """The store at an address, with any gallery in it brought to the present format."""
    store = open_store(address, create)
    try:
        upgrade_if_old(store)
    except BaseException:
        store.close()
        raise
    return store


class GalleryService:
    """Reads and edits a gallery, from any number of threads. `read` gives a snapshot, and changes nothing.

    Without `models` it loads those that the gallery names, looking in `folder` first. `appearance` names
    the appearance model if it lies elsewhere on this machine.
    """

    def __init__(
        self,
        address: Address,
        models: "Models | None" = None,
        folder: Path | None = None,
        appearance: str | None = None,
    ) -> None:
        self.store = open_gallery(address, create=False)
        self.read, self._lock = self.store.read, threading.RLock()
        self.codes = SightingCodes()
        self._models, self._folder, self._appearance = models, folder, appearance

    def keep_retention(self) -> None:
        """Expires what is due. While a run writes the gallery, that is left to it."""
        due = self.read(lambda snapshot: [folder for _, folder in outputs.folders_due(snapshot)])
        if self.read(anything_expired) or any(folder.locate(self.store.file) for folder in due):
            with self._as_writer() as upkeep:
                if upkeep:
                    upkeep.run_due()
                    upkeep.finish()

    @contextmanager
    def _as_writer(self) -> Iterator[Upkeep | None]:
        """None if another process is the writer."""
        with self._lock:
            try:
                yield Upkeep(Writer(self.store)) if self.store.try_lease() else None
            finally:
                self.store.release_lease()

    def _serve(self) -> bool:
        with self._as_writer() as upkeep:
            if upkeep:
                upkeep.serve_requests()
        return upkeep is not None

    def probes(self, files: Sequence[tuple[str, bytes]], picks: Sequence[int] = ()) -> list[Sighting]:
        # Commands that need no model start sooner without these.
        from pipeline.service.models import Models
        from stages.inference import Compute
        from stages.probes import read_probes

        head, profile = self.read(lambda snapshot: (existing_head(snapshot), read_profile(snapshot)))
        with self._lock:
            self._models = models = self._models or Models(
                profile.detector, self._appearance or profile.appearance, self._folder, Compute()
            )
        check_model(head, models.embedder.fingerprint)
        return read_probes(files, lambda: models.detector, models.embedder, picks)

    def audit(self, who: str, action: str, **facts: Any) -> None:
        self.store.post(audit_row(who, action, **facts))

    def edit(self, who: str, action: str, **arguments: Any) -> Answer:
        """Returns once the output folders that are at hand have followed it."""
        version = existing_head(self.store).version
        answer = ask(self.store, self._serve, who, action, **arguments)
        if self.read(lambda snapshot: any(outputs.folders_due(snapshot, version + 1))):
            ask(self.store, self._serve, who, TIDY)
        return answer

    def enrol(self, who: str, probe: Sighting, name: str, reason: str, expires: str) -> Answer:
        naming = checked_naming(name, reason, expires or "30d", required=True)
        return self.edit(who, "enroll", content=codec.pack_sighting(probe), **naming)

    def name(
        self, who: str, identity: int, name: str, reason: str = "", expires: str | None = None
    ) -> Answer:
        """Names a person or, with an empty name, removes theirs.

        Without `expires` a name keeps its expiry. Removing one also says what it could not reach.
        """
        naming = checked_naming(name, reason, expires)
        return (self.edit if naming["name"] else self._remove)(who, "name", identity=identity, **naming)

    def watch(self, who: str, identity: int, name: str, reason: str, expires: str | None = None) -> Answer:
        """Puts a known person on the watchlist, under a name."""
        naming = checked_naming(name, reason, expires, required=True)
        return self.edit(who, "name", identity=identity, watched=True, **naming)

    def undo(self, who: str, decision: int) -> Answer:
        """Undoes a decision. For a naming or an enrolment, the store's files are cleaned too."""
        facts = json_row(self.store, tables.DECISIONS, numbered(decision))
        return (self._remove if facts and facts["action"] in ("name", "enroll") else self.edit)(
            who, "undo", decision=decision
        )

    def erase(self, who: str, identity: int | None, sightings: Sequence[str] = ()) -> Answer:
        """Says what went, and what it could not reach."""
        if not (identity or sightings):
            raise InputError("Name the person or the sightings to erase.")
        return self._remove(who, "erase", identity=identity, sightings=sightings)

    def _remove(self, who: str, action: str, **arguments: Any) -> Answer:
        version = existing_head(self.store).version
        answer = self.edit(who, action, **arguments)
        try:
            copies = self.store.scrub()
        except StoreError as error:
            copies = [f"the store's files on disk ({error})"]
        return answer | {
            "not_reached": [*copies, *outputs.not_reached(self.store, version + 1), *_NEVER_REACHED]
        }

    def close(self) -> None:
        self.store.close()


def checked_naming(name: str, reason: str, expires: str | None, required: bool = False) -> dict[str, Any]:
    name, reason = " ".join(name.split()), " ".join(reason.split())
    if len(name) > MAX_NAME or len(reason) > MAX_REASON or any(map(_is_control, name + reason)):
        raise InputError(
            f"A name is printable text of at most {MAX_NAME} characters, and a reason {MAX_REASON}."
        )
    if required and not (name and reason):
        raise InputError("The watchlist takes a name and a reason.")
    try:
        seconds = duration_seconds(expires) if expires else None
    except ValueError:
        seconds = math.inf
    if (seconds or 0) > 10 * 366 * 86400:
        raise InputError("The expiry is a time of at most ten years, with its unit, such as 12h or 30d.")
    return {"name": name, "reason": reason, "seconds": seconds}


def _is_control(character: str) -> bool:
    # Joiners are not printable either, but some scripts need them in names.
    return not character.isprintable() and character not in "\u200c\u200d"
