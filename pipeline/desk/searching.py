"""Where else has this person been seen?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.desk.desk import Desk
from pipeline.desk.views import View, sighting_view
from pipeline.gallery.holdings import Holdings
from pipeline.settings.values import iso_moment
from stages.errors import InputError
from stages.matching.entry import Entry
from stages.matching.search import Found, search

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


def run_search(desk: Desk, who: str, query: Query) -> View:
    if bool(query.files) == bool(query.sighting):
        raise InputError("Search with photos or a clip, or else with a sighting.")
    since, until = _seconds(query.since, -math.inf), _seconds(query.until, math.inf)
    if since > until:
        raise InputError("The time to search from is later than the time to search until.")
    probe = Entry.of(desk.probe(query.files, query.picks), 0) if query.files else None

    def wanted(entry: Entry) -> bool:
        return (
            (not query.cameras or entry.camera in query.cameras)
            and entry.end >= since
            and entry.start <= until
        )

    with desk.current() as gallery:
        _check_cameras(gallery, query.cameras)
        filtered = query.cameras or query.since or query.until
        found = search(
            gallery.matcher, probe or gallery.entry(query.sighting or ""), wanted if filtered else None
        )
        results = [_result(gallery, each) for each in found[: query.limit]]
    matched = [each["identity"] for each in results if each["confident"]]
    desk.audit(who, "search", by=query.sighting or "picture", cameras=query.cameras, matched=matched)
    return {"confident": bool(matched), "results": results}


def _seconds(text: str | None, usual: float) -> float:
    try:
        return iso_moment(text).timestamp() if text else usual
    except ValueError as error:
        raise InputError(f"'{text}' is no time to search by: {error}.") from None


def _check_cameras(gallery: Holdings, cameras: Sequence[str]) -> None:
    for name in cameras:
        if name not in gallery.profile.cameras and all(
            e.camera != name for e in gallery.matcher.entries.values()
        ):
            known = ", ".join(list(gallery.profile.cameras)[:20])
            raise InputError(f"There is no camera '{name}'. The choices are: {known}.")


def _result(gallery: Holdings, found: Found) -> View:
    identity = found.sightings[0].identity
    return {
        "identity": identity,
        "name": gallery.name_of(identity),
        "probability": round(found.evidence.probability, 4),
        "score": round(found.evidence.score, 3),
        "deviations": round(found.evidence.deviations, 2),
        "confident": found.confident,
        "sightings": [sighting_view(entry) for entry in found.sightings[:_SHOWN]],
    }
