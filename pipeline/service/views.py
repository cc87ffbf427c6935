"""People, sightings and decisions as JSON objects. Each reads only the rows that it shows."""

from collections.abc import Iterator
from typing import Any

from pipeline.events import iso_time, place
from pipeline.gallery import tables
from pipeline.gallery.decisions import Decision
from pipeline.gallery.names import read_name, read_names
from pipeline.gallery.reading import existing_head, missing_person, numbered_rows, with_arrays
from pipeline.gallery.store import END, SEPARATOR, Snapshot, Span, keys, numbered, under
from stages.matching.tracklet import NO_CAMERA, Tracklet

JsonObject = dict[str, Any]
# A person's picture and last time come from this many of their latest sightings.
_LATEST = 16


def sighting_view(tracklet: Tracklet) -> JsonObject:
    times = {"start": iso_time(tracklet.start), "end": iso_time(tracklet.end), "timed": tracklet.timed}
    return place(tracklet) | times | {"identity": tracklet.identity, "gait": tracklet.walk is not None}


def of_person(index: str, identity: int, *terms: str, backwards: bool = False) -> Span:
    return under(tables.TRACKLETS, index, numbered(identity), *terms, backwards=backwards)


def _rows(snapshot: Snapshot, span: Span, limit: int, offset: int = 0) -> list[JsonObject]:
    return numbered_rows(snapshot, span.table, keys(snapshot, span, limit, offset))


def person_view(snapshot: Snapshot, identity: int) -> JsonObject:
    some = _rows(snapshot, of_person("person-time", identity, backwards=True), _LATEST)
    if not some:
        raise missing_person(identity)
    count, cameras = len(some), {each["camera"] for each in some}
    if count == _LATEST:
        count, cameras = snapshot.count(of_person("person", identity)), set(_cameras(snapshot, identity))
        photos = _rows(snapshot, of_person("person-camera", identity, NO_CAMERA), _LATEST)
        some += photos + _rows(snapshot, of_person("person-time", identity), len(photos) + 1)
    seen, name = [each for each in some if each["camera"] != NO_CAMERA], read_name(snapshot, identity)
    return {
        "identity": identity,
        "name": name.name if name else None,
        "reason": name.reason if name else None,
        "expires": iso_time(name.expires_at) if name else None,
        "watched": bool(name and name.watched),
        "sighting_count": count,
        "cameras": sorted(cameras - {NO_CAMERA}),
        "first_seen": iso_time(min(each["start"] for each in seen)) if seen else None,
        "last_seen": iso_time(max(each["end"] for each in seen)) if seen else None,
        "portrait": max(
            some, key=lambda each: (each["camera"] == NO_CAMERA, each["weight"], -each["serial"])
        )["id"],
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


def person_page(snapshot: Snapshot, identity: int, offset: int, limit: int) -> JsonObject:
    """Gives a person with their sightings, the latest first."""
    existing_head(snapshot)
    found = _rows(snapshot, of_person("person-time", identity, backwards=True), limit, offset)
    return person_view(snapshot, identity) | {
        "sightings": list(map(sighting_view, with_arrays(snapshot, found)))
    }


def decisions_page(snapshot: Snapshot, limit: int, before: int = 0) -> list[JsonObject]:
    """Lists decisions, the newest first."""
    span = Span(tables.DECISIONS, high=numbered(before) if before else END, backwards=True)
    return [Decision.from_facts(each).view for each in _rows(snapshot, span, limit)]
