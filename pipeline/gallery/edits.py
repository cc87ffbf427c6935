"""What an operator can change. Each edit checks first, and then gives its rows and its answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pipeline import events
from pipeline.events import Cause
from pipeline.gallery import codec, tables
from pipeline.gallery.gallery import Gallery, Rows
from pipeline.gallery.holdings import Name, NotFound
from pipeline.gallery.reading import find_event
from pipeline.gallery.removal import erasure
from stages.calibration import Calibration
from stages.errors import InputError
from stages.matching import rulings
from stages.matching.entry import Entry
from stages.matching.search import search

Edited = tuple[Rows, dict[str, Any]]


def enrol(gallery: Gallery, name: str, reason: str, seconds: float, content: bytes) -> Edited:
    """The answer's `resembles` is a known person whom the operator may want to merge with the new one."""
    sighting = codec.unpack_sighting(content)
    entry = rulings.enrol(gallery.matcher, sighting)
    changes = gallery.sighting_rows(sighting, entry) | gallery.assignment_rows([entry])
    known = [found.sightings[0].identity for found in search(gallery.matcher, entry) if found.confident]
    named = Name(name, reason, time.time() + seconds, True, [entry.id])
    return changes | _name_row(entry.identity, named), {
        "identity": entry.identity,
        "resembles": next(iter(known), None),
    }


def set_name(gallery: Gallery, identity: int, name: str, reason: str, seconds: float) -> Edited:
    """An empty name removes it. Enrolled photos then go too."""
    gallery.sightings_of(identity)
    before = gallery.names.get(identity)
    kept = before.kept if before else [entry.id for entry in gallery.matcher.roster.exemplars(identity)]
    reason, watched = reason or (before.reason if before else ""), bool(before and before.watched)
    named = Name(name, reason, time.time() + seconds, watched, kept) if name else None
    return _name_row(identity, named), {"identity": identity}


def merge(gallery: Gallery, identity: int, absorbed: int) -> Edited:
    gallery.sightings_of(identity)
    shown = gallery.sightings_of(absorbed)[-1]
    names = [gallery.names[each] for each in (identity, absorbed) if each in gallery.names]
    if identity == absorbed:
        raise InputError("A person cannot be merged with themselves.")
    if len({each.name for each in names}) > 1:
        raise InputError("These two have different names. Rename one first, or remove its name.")
    changes = gallery.assignment_rows(rulings.merge(gallery.matcher, identity, absorbed))
    if names:
        longest = max(names, key=lambda each: each.expires_at)
        kept, watched = [key for each in names for key in each.kept], any(each.watched for each in names)
        changes |= _name_row(absorbed, None) | _name_row(
            identity, replace(longest, kept=kept, watched=watched)
        )
    raised = events.merge_event(identity, absorbed, shown, Cause.now())
    return changes | gallery.event_rows([raised]), {"identity": identity}


def split(gallery: Gallery, identity: int, sightings: Sequence[str]) -> Edited:
    everyone = gallery.sightings_of(identity)
    leaving = [gallery.entry(key) for key in dict.fromkeys(sightings)]
    if any(entry.identity != identity for entry in leaving):
        raise InputError(f"Not all of these sightings are person {identity}'s.")
    if not 0 < len(leaving) < len(everyone):
        raise InputError("Choose some of the person's sightings, and leave at least one.")
    return _split(gallery, everyone, leaving)


def _split(gallery: Gallery, everyone: Sequence[Entry], leaving: Sequence[Entry]) -> Edited:
    before = leaving[0].identity or 0
    identity = rulings.split(gallery.matcher, leaving)
    withdrawn = gallery.matcher.withdraw(everyone)
    changes = gallery.event_rows(gallery.corrections(withdrawn, Cause.now()))
    if name := gallery.names.get(before):
        kept = [key for key in name.kept if key not in {entry.id for entry in leaving}]
        changes |= _name_row(before, replace(name, kept=kept))
    return changes | gallery.assignment_rows([*leaving, *withdrawn]), {"identity": identity}


def judge(gallery: Gallery, event: str, same: bool) -> Edited:
    """Confirming joins the two people if they are apart, and rejecting parts them."""
    logged = find_event(gallery.store, event)
    if logged is None or "from" not in logged.event:
        raise NotFound(f"There is no alert '{event}'. It may have expired or been erased.")
    source, arrival = (gallery.entry(logged.event[side]["sighting"]) for side in ("from", "to"))
    changes: Rows = {}
    if not same and source.person == arrival.person:
        leaving = rulings.followers(gallery.matcher, source, arrival)
        changes = _split(gallery, gallery.sightings_of(source.identity or 0), leaving)[0]
    elif same and source.identity and arrival.identity and source.identity != arrival.identity:
        changes = merge(gallery, source.identity, arrival.identity)[0]
    (rulings.confirm if same else rulings.reject)(gallery.matcher, source, arrival)
    changes[tables.VERDICTS, event] = codec.as_json({"from": source.id, "to": arrival.id, "same": same})
    return changes | gallery.assignment_rows([source, arrival]), {"identity": arrival.identity}


def erase(gallery: Gallery, identity: int | None, sightings: Sequence[str]) -> Edited:
    entries = [*(gallery.sightings_of(identity) if identity else ()), *map(gallery.entry, sightings)]
    ids, people = sorted({entry.id for entry in entries}), {entry.identity for entry in entries}
    changes, event_ids = erasure(gallery, ids)
    for person in people & gallery.names.keys() - gallery.matcher.roster.identities:
        changes |= _name_row(person, None)
    return changes, {"sightings": len(ids), "events": event_ids}


def calibrate(gallery: Gallery, content: bytes = b"") -> Edited:
    """Without content it removes the calibration."""
    if content and Calibration.from_bytes(content).model != gallery.head["model"]:
        raise InputError("This calibration is for another appearance model.")
    return {tables.CALIBRATION: content or None}, {}


def _name_row(identity: int | None, name: Name | None) -> Rows:
    return {(tables.NAMES, str(identity)): codec.as_json(vars(name)) if name else None}


EDITS: dict[str, Callable[..., Edited]] = {
    "enroll": enrol,
    "name": set_name,
    "merge": merge,
    "split": split,
    "judge": judge,
    "erase": erase,
    "calibrate": calibrate,
}
