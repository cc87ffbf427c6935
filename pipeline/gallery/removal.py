"""Taking things out of a gallery: by age, or because someone is to be erased."""

import time
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from pipeline.gallery import codec, tables
from pipeline.gallery.gallery import Gallery, Rows
from pipeline.gallery.reading import Logged, json_rows, logged_events, numbered_events
from stages.matching.entry import NO_CAMERA

_AT_ONCE = 500


def expire(gallery: Gallery) -> bool:
    """Removes what was stored longer ago than the retention. Cameras' clocks play no part.

    True if any sighting went.
    """
    now, names = time.time(), gallery.names
    cutoff = now - gallery.retention
    kept = {key for name in names.values() if name.expires_at > now for key in name.kept}
    expired = [
        key
        for key, filing in gallery.filings.items()
        # An enrolled photo lasts as long as its name.
        if key not in kept and (filing.stored_at < cutoff or gallery.entry(key).camera == NO_CAMERA)
    ]
    for start in range(0, len(expired), _AT_ONCE):
        gallery.write(_without_sightings(gallery, expired[start : start + _AT_ONCE]))
    old_events = takewhile(lambda logged: logged.stored_at < cutoff, logged_events(gallery.store))
    while batch := list(islice(old_events, _AT_ONCE)):
        gallery.write(_without_events(batch))

    lapsed = [identity for identity, name in names.items() if name.expires_at <= now]
    stale = [key for key, erased_at in json_rows(gallery.store, tables.ERASED).items() if erased_at < cutoff]
    if gone := [*((tables.NAMES, str(each)) for each in lapsed), *((tables.ERASED, key) for key in stale)]:
        gallery.write(dict.fromkeys(gone))
        gallery.erased -= set(stale)
        gallery.read_rules()
    return bool(expired)


def erasure(gallery: Gallery, ids: Sequence[str]) -> tuple[Rows, list[str]]:
    """The changes that erase these sightings with every event that shows them, and those events' ids."""
    numbers = sorted({number for key in ids for number in gallery.filings[key].events})
    shown_in = numbered_events(gallery.store, numbers)
    gallery.erased.update(ids)
    changes = _without_sightings(gallery, ids) | _without_events(shown_in)
    changes |= {(tables.ERASED, key): codec.as_json(time.time()) for key in ids}
    return changes, [logged.event["id"] for logged in shown_in]


def _without_sightings(gallery: Gallery, ids: Sequence[str]) -> Rows:
    gallery.forget(ids)
    return {(table, key): None for key in ids for table in tables.OF_SIGHTINGS}


def _without_events(gone: Iterable[Logged]) -> Rows:
    return {
        key: None
        for logged in gone
        for key in (
            (tables.EVENTS, tables.numbered(logged.number)),
            (tables.EVENT_NUMBERS, logged.event["id"]),
            (tables.VERDICTS, logged.event["id"]),
        )
    }
