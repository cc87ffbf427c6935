"""Finds people by likeness to a photo, a clip or a sighting, or else by filters alone."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pipeline.gallery import tables
from pipeline.gallery.archive import StoredArchive
from pipeline.gallery.names import read_name
from pipeline.gallery.reading import existing_head, missing_sighting, numbered_rows
from pipeline.gallery.site_model import site_model
from pipeline.gallery.store import END, SEPARATOR, Snapshot
from pipeline.service.gallery_service import GalleryService
from pipeline.service.sighting_filters import Filters, SightingFilter
from pipeline.service.views import JsonObject, latest_sightings, photos_of, sighting_view
from stages.errors import InputError
from stages.matching.matcher import Matcher
from stages.matching.pool import TrackletPool
from stages.matching.search import Found, search
from stages.matching.tracklet import Tracklet
from stages.records import Sighting

_SHOWN, _HISTORY = 8, 200
# Filters that few sightings pass give a short page and a cursor, rather than a long wait.
_MOST_LISTED, _MOST_READ = 50_000, 500


@dataclass(frozen=True)
class Query:
    """Files, a sighting or neither. `before` is the `next` of an earlier search by filters alone."""

    files: Sequence[tuple[str, bytes]] = ()
    sighting: str | None = None
    filters: Filters = field(default_factory=Filters)
    limit: int = 10
    picks: Sequence[int] = ()
    before: str | None = None


def run_search(service: GalleryService, who: str, query: Query) -> JsonObject:
    if (query.files and query.sighting) or not (query.files or query.sighting or query.filters):
        raise InputError("Search with photos or a clip, with a sighting, or with filters alone.")
    if not (query.files or query.sighting):
        answer = service.read(lambda snapshot: _browse(snapshot, query))
        if not query.before:
            service.audit(who, "search", by="filter", cameras=query.filters.cameras)
        return answer
    # Bad filters are refused before any model is loaded.
    SightingFilter(service.store, query.filters)
    parts = service.probes(query.files, query.picks) if query.files else []
    found = by_likeness(service, parts or query.sighting or "", query.filters)
    listed = [each for each in found if each["sightings"] or not query.filters][: query.limit]
    matched = [each["identity"] for each in found if each["confident"]]
    service.audit(
        who, "search", by=query.sighting or "picture", cameras=query.filters.cameras, matched=matched
    )
    return {
        "confident": any(each["confident"] for each in listed),
        "results": listed,
        "outside_filters": [
            each for each in found if each["confident"] and query.filters and not each["sightings"]
        ],
        "cut_outs": cut_outs(parts),
    }


def whole_search(service: GalleryService, who: str, query: Query) -> JsonObject:
    """As `run_search`, but it reads on through short pages until it has `limit` people."""
    people: dict[object, JsonObject] = {}
    while "next" in (answer := run_search(service, who, query)):
        for found in answer["results"]:
            if (known := people.setdefault(found["identity"] or found["portrait"], found)) is not found:
                known["sightings"] = [*known["sightings"], *found["sightings"]][:_SHOWN]
        if not answer["next"] or len(people) >= query.limit:
            return answer | {"results": list(people.values())[: query.limit]}
        query = replace(query, before=answer["next"])
    return answer


def cut_outs(parts: Sequence[Sighting]) -> list[str]:
    """What was taken from each file, as a JPEG in base64."""
    return [base64.b64encode(each.pictures[each.best]).decode() for each in parts]


def by_likeness(
    service: GalleryService, probe: Sequence[Sighting] | str, filters: Filters
) -> list[JsonObject]:
    """The likeliest first. Filters choose which of each one's sightings are listed, and nothing else."""
    # Codes and filters only suggest whom to look at, so they need not be part of the snapshot.
    codes, wanted = (
        {"sightings": service.codes.latest(service.store)},
        SightingFilter(service.store, filters),
    )
    narrow = filters and not wanted.is_broad
    among = {each.serial for each in wanted.listed() if each.serial is not None} if narrow else None

    def ranked(snapshot: Snapshot) -> list[JsonObject]:
        head, wanted = existing_head(snapshot), SightingFilter(snapshot, filters)
        pool = TrackletPool(StoredArchive(snapshot, head, codes))
        tracklet = pool.get(probe) if isinstance(probe, str) else _as_tracklet(probe)
        if tracklet is None:
            raise missing_sighting(str(probe))
        found = search(Matcher(site_model(snapshot, head.model), pool), tracklet, among)
        return [_weighed_result(snapshot, each, wanted, tracklet) for each in found]

    return service.read(ranked)


def _as_tracklet(parts: Sequence[Sighting]) -> Tracklet:
    # A search by sighting needs no decoders.
    from stages.probes import as_one

    return Tracklet.of(as_one(parts), serial=-1)


def _weighed_result(snapshot: Snapshot, found: Found, wanted: SightingFilter, probe: Tracklet) -> JsonObject:
    nearest = found.sightings[0]
    shown = wanted.passing(
        numbered_rows(snapshot, tables.TRACKLETS, (each.serial for each in found.sightings))
    )
    if not shown and found.confident and nearest.identity:
        others = (
            each for each in latest_sightings(snapshot, nearest.identity, _HISTORY) if each["id"] != probe.id
        )
        shown = wanted.passing(others)
    return _result(snapshot, nearest.identity, nearest.id, shown) | {
        "probability": round(found.evidence.probability, 4),
        "score": round(found.evidence.score, 3),
        "deviations": round(found.evidence.z_score, 2),
        "confident": found.confident,
    }


def _result(snapshot: Snapshot, identity: int | None, portrait: str, shown: list[JsonObject]) -> JsonObject:
    name = read_name(snapshot, identity)
    return {
        "identity": identity,
        "name": name and name.name,
        "watched": bool(name and name.watched),
        "portrait": portrait,
        "photos": [each["id"] for each in photos_of(snapshot, identity)] if name and identity else [],
        "sightings": list(map(sighting_view, shown[:_SHOWN])),
    }


def _browse(snapshot: Snapshot, query: Query) -> JsonObject:
    """People by their latest sighting that passes. One of them may come again on a later page."""
    wanted, people = SightingFilter(snapshot, query.filters), dict[object, list[JsonObject]]()
    listed = wanted.listed(query.before.replace(".", SEPARATOR) if query.before else END)
    read, cursor = 0, None
    for scanned, (place, serial) in enumerate(listed, 1):
        if serial is not None:
            read += 1
            for facts in wanted.passing(numbered_rows(snapshot, tables.TRACKLETS, [serial])):
                person = facts["identity"] or facts["id"]
                if person not in people and len(people) == query.limit:
                    return _page(snapshot, people.values(), cursor)
                people.setdefault(person, []).append(facts)
        cursor = place
        if scanned == _MOST_LISTED or read == _MOST_READ:
            return _page(snapshot, people.values(), cursor)
    return _page(snapshot, people.values(), None)


def _page(snapshot: Snapshot, people: Iterable[list[JsonObject]], cursor: str | None) -> JsonObject:
    results = [_result(snapshot, own[0]["identity"], own[0]["id"], own) for own in people]
    return {"results": results, "next": cursor and cursor.replace(SEPARATOR, ".")}
