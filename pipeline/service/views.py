"""People, sightings and decisions as JSON objects. Each reads only the rows that it shows."""

from collections.abc import Iterable, Iterator
from typing import Any

from pipeline.events import iso_time, place
from pipeline.gallery import tables
from pipeline.gallery.codec import read_tracklet
from pipeline.gallery.decisions import Decision
from pipeline.gallery.names import read_name, read_names
from pipeline.gallery.reading import (
    existing_head,
    facts_of,
    missing_person,
    numbered_events,
    numbered_rows,
    present_number,
)
from pipeline.gallery.store import END, SEPARATOR, Snapshot, Span, keys, numbered, under
from stages.appearance.clothes import Clothes
from stages.matching.tracklet import NO_CAMERA

JsonObject = dict[str, Any]
# A person's picture and last time come from this many of their latest sightings.
_LATEST = 16


def sighting_view(facts: JsonObject) -> JsonObject:
    """From its row."""
    times = {"start": iso_time(facts["start"]), "end": iso_time(facts["end"]), "timed": facts["timed"]}
    known = {
        "identity": facts["identity"],
        "gait": bool(facts["walk"]),
        **Clothes(*facts["clothes"])._asdict(),
    }
    return place(read_tracklet(facts, b"", None, None)) | times | known


def of_person(index: str, identity: int, *terms: str, backwards: bool = False) -> Span:
    return under(tables.TRACKLETS, index, numbered(identity), *terms, backwards=backwards)


def _rows(snapshot: Snapshot, span: Span, limit: int, offset: int = 0) -> list[JsonObject]:
    return numbered_rows(snapshot, span.table, keys(snapshot, span, limit, offset))


def latest_sightings(snapshot: Snapshot, identity: int, limit: int, offset: int = 0) -> list[JsonObject]:
    """A person's rows, the latest first. An enrolled photo is not a sighting."""
    return _rows(snapshot, of_person("person-time", identity, backwards=True), limit, offset)


def photos_of(snapshot: Snapshot, identity: int) -> list[JsonObject]:
    return _rows(snapshot, of_person("person-camera", identity, NO_CAMERA), _LATEST)


def person_view(snapshot: Snapshot, identity: int) -> JsonObject:
    seen, name = latest_sightings(snapshot, identity, _LATEST), read_name(snapshot, identity)
    photos = photos_of(snapshot, identity) if name or not seen else []
    if not seen and not photos:
        raise missing_person(identity)
    count, cameras = len(seen), {each["camera"] for each in seen}
    if count == _LATEST:
        count, cameras = snapshot.count(of_person("person-time", identity)), set(_cameras(snapshot, identity))
        seen += _rows(snapshot, of_person("person-time", identity), 1)
    return {
        "identity": identity,
        "name": name.name if name else None,
        "reason": name.reason if name else None,
        "expires": iso_time(name.expires_at) if name else None,
        "watched": bool(name and name.watched),
        "sighting_count": count,
        "photos": [each["id"] for each in photos],
        "cameras": sorted(cameras - {NO_CAMERA}),
        "first_seen": iso_time(min(each["start"] for each in seen)) if seen else None,
        "last_seen": iso_time(max(each["end"] for each in seen)) if seen else None,
        "portrait": max(photos or seen, key=lambda each: (each["weight"], -each["serial"]))["id"],
    }


def _cameras(snapshot: Snapshot, identity: int) -> Iterator[str]:
    """Leaps through the index from one camera to the next."""
    span = of_person("person-camera", identity)
    while found := snapshot.positions(span, 1):
        camera = found[0].split(SEPARATOR)[1]
        yield camera
        span = span._replace(low=of_person("person-camera", identity, camera).high)


def people_page(snapshot: Snapshot, offset: int, limit: int, name: str | None = None) -> JsonObject:
    """Lists people, the last to be seen first. `name` keeps the named people whose names hold it."""
    total = existing_head(snapshot).people
    if name is None:
        identities = list(
            map(int, keys(snapshot, Span(tables.PEOPLE, "latest", backwards=True), limit, offset))
        )
    else:
        named = [each for each, own in read_names(snapshot).items() if name.casefold() in own.name.casefold()]
        present = zip(named, snapshot.get(tables.PEOPLE, list(map(numbered, named))), strict=True)
        everyone = sorted((each for each, latest in present if latest), reverse=True)
        identities, total = everyone[offset : offset + limit], len(everyone)
    return {"identities": [person_view(snapshot, each) for each in identities], "total": total}


def person_page(
    snapshot: Snapshot, identity: int, offset: int, limit: int, oldest_first: bool = False
) -> JsonObject:
    """Gives a person with their sightings. A number that was merged away leads to the present one."""
    existing_head(snapshot)
    identity = present_number(snapshot, identity)
    found = _rows(snapshot, of_person("person-time", identity, backwards=not oldest_first), limit, offset)
    return person_view(snapshot, identity) | {"sightings": list(map(sighting_view, found))}


def watchlist_page(snapshot: Snapshot, offset: int, limit: int) -> JsonObject:
    """Lists the watched people, the last to be added first, each with the last alert that still stands."""
    existing_head(snapshot)
    watched = [
        (max(own.decisions, default=0), each) for each, own in read_names(snapshot).items() if own.watched
    ]
    listed = [identity for _, identity in sorted(watched, reverse=True)[offset : offset + limit]]
    people = [person_view(snapshot, each) | {"last_alert": _last_alert(snapshot, each)} for each in listed]
    return {"identities": people, "total": len(watched)}


def _last_alert(snapshot: Snapshot, identity: int) -> JsonObject | None:
    named = keys(snapshot, under(tables.EVENTS, "named", numbered(identity), backwards=True), _LATEST)
    alerts = (each for each in numbered_events(snapshot, named) if each.event["type"] == "watchlist")
    return next((each.event["to"] for each in alerts if each.verdict != "rejected"), None)


def owners(snapshot: Snapshot, sightings: Iterable[str]) -> JsonObject:
    """By the id of each that is still stored, its person."""
    found = {facts["id"]: facts["identity"] for each in sightings if (facts := facts_of(snapshot, each))}
    names = {each: read_name(snapshot, each) for each in set(found.values())}
    return {
        key: {
            "identity": each,
            "name": (name := names[each]) and name.name,
            "watched": bool(name and name.watched),
        }
        for key, each in found.items()
    }


def decisions_page(snapshot: Snapshot, limit: int, before: int = 0) -> list[JsonObject]:
    """Lists decisions, the newest first."""
    span = Span(tables.DECISIONS, high=numbered(before) if before else END, backwards=True)
    return [Decision.from_facts(each).view for each in _rows(snapshot, span, limit)]
