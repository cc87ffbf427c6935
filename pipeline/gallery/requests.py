"""Operators' edits, left in the store for whoever holds the lease. If nobody does, the asker takes it."""

import json
import time
from pathlib import Path
from typing import Any

from pipeline.gallery import codec, tables
from pipeline.gallery.audit import audit_row, timed_key
from pipeline.gallery.edits import EDITS
from pipeline.gallery.gallery import Gallery, Rows
from pipeline.gallery.holdings import NotFound
from pipeline.gallery.reading import existing_head, json_row
from pipeline.gallery.removal import expire
from pipeline.gallery.store import StoreAway, rows
from pipeline.run.event_file import EventFile
from stages.errors import InputError

_PATIENCE_SECONDS = 60
# What the audit log may keep of an edit: numbers, and no names.
_AUDITED = "identity", "absorbed", "sightings", "event", "same"


def request(
    gallery: Gallery, who: str, action: str, content: bytes = b"", **arguments: Any
) -> dict[str, Any]:
    """Has an edit made, and gives its answer."""
    store, key = gallery.store, timed_key()
    existing_head(store)
    asked = codec.as_json({"who": who, "action": action, "arguments": arguments})
    store.post(
        {(tables.REQUESTS, key): codec.bundle({"asked": asked} | ({"content": content} if content else {}))}
    )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while (answer := json_row(store, tables.ANSWERS, key)) is None:
            if time.monotonic() > deadline:
                raise StoreAway("The process that writes this gallery does not answer. Try again.")
            if not tend(gallery):
                time.sleep(0.05)
    finally:
        store.post({(tables.REQUESTS, key): None, (tables.ANSWERS, key): None})
    if "error" in answer:
        raise (NotFound if answer["missing"] else InputError)(answer["error"])
    return dict(answer)


def tend(gallery: Gallery) -> bool:
    """Does the writer's chores, if there is no writer."""
    if not gallery.store.try_lease():
        return False
    try:
        gallery.catch_up()
        serve_requests(gallery)
        expire(gallery)
    finally:
        gallery.store.release_lease()
    return True


def serve_requests(gallery: Gallery) -> None:
    for key, value in rows(gallery.store, tables.REQUESTS):
        parts = codec.unbundle(value)
        asked = json.loads(parts.pop("asked"))
        if asked["action"] == "erase":
            _empty_queue(gallery)
        changes: Rows = {}
        try:
            changes, answer = EDITS[asked["action"]](gallery, **asked["arguments"], **parts)
            facts = {name: fact for name, fact in (answer | asked["arguments"]).items() if name in _AUDITED}
            changes |= audit_row(asked["who"], asked["action"], **facts)
        except InputError as error:
            answer = {"error": str(error), "missing": isinstance(error, NotFound)}
        if answer.get("events"):
            answer["unreached"] = _clean_outputs(gallery, set(answer["events"]))
        gallery.write(changes | {(tables.REQUESTS, key): None, (tables.ANSWERS, key): codec.as_json(answer)})
        gallery.read_rules()


def _empty_queue(gallery: Gallery) -> None:
    """Workers' waiting sightings are matched first, so that those of the erased person go with the rest."""
    for key, value in rows(gallery.store, tables.QUEUE):
        gallery.add(codec.unpack_sighting(value))
        gallery.store.post({(tables.QUEUE, key): None})


def _clean_outputs(gallery: Gallery, event_ids: set[str]) -> list[str]:
    """Gives the output folders that are gone, or on another machine."""
    unreached = []
    # A replay's own folder may have been moved, with the gallery in it.
    own = (
        [str(gallery.store.folder)]
        if gallery.store.folder and EventFile(gallery.store.folder).path.exists()
        else []
    )
    for folder in dict.fromkeys([*own, *gallery.profile.outputs]):
        try:
            EventFile(Path(folder)).remove(lambda event: event["id"] in event_ids)
        except OSError:
            unreached.append(folder)
    return unreached
