"""Finds where else a person has been seen, and enrols someone to be watched for."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.gallery import tables
from pipeline.gallery.archive import StoredArchive
from pipeline.gallery.names import read_name
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import Head, existing_head, missing_sighting
from pipeline.gallery.site_model import site_model
from pipeline.gallery.store import SEPARATOR, Snapshot, Span, pages, under
from pipeline.gallery.vectors import load_codes
from pipeline.service.gallery_service import GalleryService, checked_naming
from pipeline.service.periods import period
from pipeline.service.views import JsonObject, sighting_view
from stages.errors import InputError
from stages.matching.matcher import Matcher
from stages.matching.pool import TrackletPool
from stages.matching.search import Found, search
from stages.matching.tracklet import Tracklet
from stages.records import Sighting

_SHOWN = 8


@dataclass(frozen=True)
class Query:
    """Either files or a sighting. Times are ISO 8601, and without a zone this machine's."""

    files: Sequence[tuple[str, bytes]] = ()
    sighting: str | None = None
    cameras: Sequence[str] = ()
    since: str | None = None
    until: str | None = None
    limit: int = 10
    picks: Sequence[int] = ()


def run_search(service: GalleryService, who: str, query: Query) -> JsonObject:
    if bool(query.files) == bool(query.sighting):
        raise InputError("Search with photos or a clip, or else with a sighting.")
    among = _filtered(service.store, query) if query.cameras or query.since or query.until else None
    probe = service.probe(query.files, query.picks) if query.files else query.sighting or ""
    results = _search(service, probe, among, query.limit)
    matched = [each["identity"] for each in results if each["confident"]]
    service.audit(who, "search", by=query.sighting or "picture", cameras=query.cameras, matched=matched)
    return {"confident": bool(matched), "results": results}


def enrol(
    service: GalleryService, who: str, query: Query, name: str, reason: str, expires: str
) -> JsonObject:
    """Puts the person in the query's files on the watchlist.

    The answer's `resembles` is a known person whom the operator may want to merge with the new one.
    """
    checked_naming(name, reason, expires, required=True)
    probe = service.probe(query.files, query.picks)
    known = [each["identity"] for each in _search(service, probe, None, query.limit) if each["confident"]]
    return service.enrol(who, probe, name, reason, expires) | {"resembles": next(iter(known), None)}


def _search(
    service: GalleryService, probe: Sighting | str, among: set[int] | None, limit: int
) -> list[JsonObject]:
    # Codes and filters only suggest whom to look at, so they need not be part of the snapshot.
    codes = {"sightings": load_codes(service.store, "sightings")}

    def ranked(snapshot: Snapshot) -> list[JsonObject]:
        head = existing_head(snapshot)
        pool = TrackletPool(StoredArchive(snapshot, head, codes))
        tracklet = pool.get(probe) if isinstance(probe, str) else Tracklet.of(probe, serial=-1)
        if tracklet is None:
            raise missing_sighting(str(probe))
        found = search(Matcher(site_model(snapshot, head.model), pool), tracklet, among)
        return [_result(snapshot, each) for each in found[:limit]]

    return service.read(ranked)


def _filtered(snapshot: Snapshot, query: Query) -> set[int]:
    """The serial numbers of the sightings at the query's cameras and times."""
    since, until = period(query.since, query.until)
    head = existing_head(snapshot)
    _check_cameras(snapshot, head, query.cameras)
    low, high = tables.time_term(since - head.longest), tables.time_term(until) + " "
    index = "camera" if query.cameras else "time"
    prefixes = [under(tables.TRACKLETS, index, camera).low for camera in query.cameras] or [""]
    spans = (Span(tables.TRACKLETS, index, prefix + low, prefix + high) for prefix in prefixes)
    found = (
        each.rsplit(SEPARATOR, 2)[1:] for span in spans for page in pages(snapshot, span) for each in page
    )
    earliest_end = tables.time_term(since)
    return {int(key) for end, key in found if end >= earliest_end}


def _check_cameras(snapshot: Snapshot, head: Head, cameras: Sequence[str]) -> None:
    known = list(dict.fromkeys([*read_profile(snapshot).cameras, *filter(None, head.cameras)]))
    for name in cameras:
        if name not in known:
            raise InputError(f"There is no camera '{name}'. The choices are: {', '.join(known[:20])}.")


def _result(snapshot: Snapshot, found: Found) -> JsonObject:
    identity = found.sightings[0].identity
    name = read_name(snapshot, identity)
    return {
        "identity": identity,
        "name": name and name.name,
        "probability": round(found.evidence.probability, 4),
        "score": round(found.evidence.score, 3),
        "deviations": round(found.evidence.z_score, 2),
        "confident": found.confident,
        "sightings": [sighting_view(tracklet) for tracklet in found.sightings[:_SHOWN]],
    }
