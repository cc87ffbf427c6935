"""People, sightings and events as JSON objects."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from pipeline.events import event_camera, iso_time, place
from pipeline.gallery import tables
from pipeline.gallery.holdings import Holdings
from pipeline.gallery.reading import Logged, json_row, logged_events, numbered_events
from stages.matching.entry import NO_CAMERA, Entry

View = dict[str, Any]
# A filter that few events pass gives a short page and a cursor, rather than a long wait.
_MOST_SCANNED = 20_000


def sighting_view(entry: Entry) -> View:
    times = {"start": iso_time(entry.start), "end": iso_time(entry.end), "timed": entry.timed}
    return place(entry) | times | {"identity": entry.identity, "gait": entry.walk is not None}


def person_view(gallery: Holdings, identity: int) -> View:
    everything = gallery.sightings_of(identity)
    seen = [entry for entry in everything if entry.camera != NO_CAMERA]
    name = gallery.names.get(identity)
    return {
        "identity": identity,
        "name": name.name if name else None,
        "reason": name.reason if name else None,
        "expires": iso_time(name.expires_at) if name else None,
        "watched": bool(name and name.watched),
        "sighting_count": len(everything),
        "cameras": sorted({entry.camera for entry in seen}),
        "first_seen": iso_time(min(entry.start for entry in seen)) if seen else None,
        "last_seen": iso_time(max(entry.end for entry in seen)) if seen else None,
        "portrait": max(everything, key=lambda entry: (entry.camera == NO_CAMERA, entry.weight)).id,
    }


def people_page(gallery: Holdings, offset: int, limit: int, name: str | None = None) -> View:
    """The last to be seen first. `name` keeps the named people whose names hold it."""
    if name is None:
        identities, total = _latest_first(gallery), gallery.matcher.people
    else:
        present = sorted(gallery.names.keys() & gallery.matcher.roster.identities, reverse=True)
        named = [each for each in present if name.casefold() in gallery.names[each].name.casefold()]
        identities, total = iter(named), len(named)
    people = [person_view(gallery, each) for each in islice(identities, offset, offset + limit)]
    return {"identities": people, "total": total}


def _latest_first(gallery: Holdings) -> Iterator[int]:
    listed: set[int] = set()
    for entry in reversed(gallery.matcher.entries.values()):
        if entry.identity is not None and entry.identity not in listed:
            listed.add(entry.identity)
            yield entry.identity


def person_page(gallery: Holdings, identity: int, offset: int, limit: int) -> View:
    """With their sightings, the latest first."""
    entries = sorted(gallery.sightings_of(identity), key=lambda entry: -entry.start)[offset : offset + limit]
    return person_view(gallery, identity) | {"sightings": [sighting_view(entry) for entry in entries]}


def event_view(gallery: Holdings, logged: Logged) -> View:
    """With what has been learned since: the person's present number and name, gait, and any verdict."""
    event: View = logged.event | {"number": logged.number}
    if "from" in event:
        shown = event["from" if event["type"] == "watchlist" else "to"]["sighting"]
        verdict, filing = json_row(gallery.store, tables.VERDICTS, event["id"]), gallery.filings.get(shown)
        event["person"] = gallery.matcher.identity_of(shown)
        event["name"] = gallery.name_of(event["person"])
        event["verdict"] = verdict and ("confirmed" if verdict["same"] else "rejected")
        event["withdrawn"] = event["type"] == "handoff" and bool(filing and filing.handoff != event["id"])
        # An alert comes within a second or so, and a walk takes two.
        pair = [gallery.matcher.entries.get(event[side]["sighting"]) for side in ("from", "to")]
        event["walks"] = [entry.id for entry in pair if entry and entry.walk]
        event["gait"] = event["evidence"]["gait"]
        if pair[0] and pair[1] and len(event["walks"]) == 2 and event["gait"] is None:
            gallery.matcher.learn()
            cosine = gallery.matcher.announcer.compare(pair[1], [pair[0]])[0].gait
            event["gait"] = cosine and round(cosine, 3)
    return event


def events_page(
    gallery: Holdings,
    limit: int,
    before: int = 0,
    after: int | None = None,
    types: Collection[str] = (),
    camera: str | None = None,
    identity: int | None = None,
) -> View:
    """The newest first or, with `after`, the oldest. `next` goes in the same parameter for the next page."""
    source: Iterable[Logged] = logged_events(gallery.store, before if after is None else after, after is None)
    if identity is not None:
        own = {
            number for entry in gallery.sightings_of(identity) for number in gallery.filings[entry.id].events
        }
        wanted = (n for n in own if (n > after if after is not None else n < before or not before))
        source = numbered_events(gallery.store, sorted(wanted, reverse=after is None)[:_MOST_SCANNED])
    found: list[View] = []
    following = after
    for scanned, logged in enumerate(source, 1):
        following, event = logged.number, logged.event
        if (not types or event["type"] in types) and camera in (None, event_camera(event)):
            found.append(event_view(gallery, logged))
        if len(found) == limit or scanned == _MOST_SCANNED:
            break
    else:
        following = None if after is None else following
    return {"events": found, "next": following, "newest": gallery.head["events"]}
