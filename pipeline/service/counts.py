"""Counts a site's visitors, occupancy, dwell and routes. Hourly totals outlast the sightings."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import pairwise
from statistics import median
from typing import Any

from pipeline.events import iso_time
from pipeline.gallery import codec, tables
from pipeline.gallery.counts import read_stays
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import existing_head, json_row, json_rows, numbered_rows
from pipeline.gallery.removal import expiring_sightings
from pipeline.gallery.store import Span, Store, key_at
from pipeline.service.periods import period
from stages.rules.places import SITE, Place, Stay, visits
from stages.rules.triggers import usual_gap, usual_visits

COLUMNS = {
    "hours": ("hour", "visitors"),
    "occupancy": ("hour", "place", "peak", "person_minutes"),
    "places": ("place", "visitors", "visits", "peak", "median_seconds", "longest_seconds"),
    "routes": ("from", "to", "journeys", "visitors", "median_seconds", "shortest_seconds", "longest_seconds"),
}
# Every time zone's hours begin on a quarter of UTC's.
_HOUR, _QUARTER = 3600, 900
# Someone who is out of sight for longer is not counted as present, and has made no one journey.
_UNSEEN_SECONDS, _LONGEST_JOURNEY = 5.0, 3600.0
_MOST_EMPTY_HOURS = 48
_RECENT_SIGHTINGS = 2000

# By visitor and by place.
Stays = dict[int, dict[str, list[Stay]]]
# For one hour: its visitors, and by place the peak and the person-seconds.
Totals = dict[str, Any]


def counts_between(store: Store, since: str | None, until: str | None) -> dict[str, Any]:
    """`site_counts` for two ISO 8601 times. One without a zone is in the site's."""
    existing_head(store)
    return site_counts(store, *period(since, until, read_profile(store).zone))


def recent_start(store: Store) -> str | None:
    """A whole minute from which counting is quick, or None if it is for all that is stored."""
    found = store.positions(Span(tables.TRACKLETS, "time", backwards=True), 1, _RECENT_SIGHTINGS)
    rows = numbered_rows(store, tables.TRACKLETS, map(key_at, found))
    return iso_time(rows[0]["start"] // 60 * 60) if rows else None


def site_counts(store: Store, since: float = -math.inf, until: float = math.inf) -> dict[str, Any]:
    """Gives the number of different visitors, and a table for each of `COLUMNS`."""
    profile = read_profile(store)
    places, zone = profile.places(), profile.zone
    stays = _with_site(read_stays(store, list(places.values()), since, until))
    hours = _hourly(stays, zone)
    kept = json_rows(
        store, Span(tables.TOTALS, None, tables.time_term(since), tables.time_term(until - _HOUR) + " ")
    )
    for totals in kept.values():
        hours[totals["hour"]] = _larger(hours.get(totals["hour"]), totals)
    names = list(dict.fromkeys([*places, *(name for totals in hours.values() for name in totals["places"])]))

    def local(hour: float) -> str:
        return datetime.fromtimestamp(hour, zone).astimezone(zone).isoformat(timespec="minutes")

    rows: dict[str, list[tuple]] = {
        "hours": [
            (local(hour), hours[hour]["visitors"] if hour in hours else 0)
            for hour in _with_quiet_hours(sorted(hours))
        ],
        "occupancy": [
            (local(hour), name, own[0], round(own[1] / 60, 1))
            for hour in sorted(hours)
            for name in names
            if (own := hours[hour]["places"].get(name))
        ],
        "places": [
            _place_row(name, stays, hours, usual_gap(places.get(name) or Place(name, name))) for name in names
        ],
        "routes": _route_rows(stays),
    }
    ends = {
        name: iso_time(each) if math.isfinite(each) else None
        for name, each in (("since", since), ("until", until))
    }
    summary = ends | {"visitors": len(stays), "expired_hours": len(kept)}
    return summary | {
        name: [dict(zip(COLUMNS[name], row, strict=True)) for row in own] for name, own in rows.items()
    }


def keep_totals(store: Store) -> None:
    """Stores the totals of each hour that is about to lose sightings to retention."""
    expiring, now = (each for each in expiring_sightings(store) if each["camera"]), time.time()
    due = {(each["start"] // _QUARTER * _QUARTER, each["end"] // _QUARTER * _QUARTER) for each in expiring}
    if not due:
        return
    profile = read_profile(store)
    zone, places = profile.zone, list(profile.places().values())
    for hour in sorted({hour for first, last in due for hour in _hours_of(first, last, zone)}):
        kept = json_row(store, tables.TOTALS, tables.time_term(hour))
        if not (kept and kept["whole"]):
            found = _hourly(_with_site(read_stays(store, places, hour, hour + _HOUR)), zone).get(hour)
            totals = _larger(found, kept or {"visitors": 0, "places": {}}) | {
                "hour": hour,
                "whole": now > hour + _HOUR,
            }
            store.write({(tables.TOTALS, tables.time_term(hour)): codec.as_json(totals)})


def _with_site(stays: Stays) -> Stays:
    for own in stays.values():
        own[SITE] = [stay for name, found in own.items() for stay in found if name == stay.tracklet.camera]
    return stays


def _hours_of(first: float, last: float, zone: tzinfo | None) -> range:
    """The starts of the site's hours from one time to another."""
    local = datetime.fromtimestamp(math.floor(first), zone)
    return range(math.floor(first) - 60 * local.minute - local.second, math.floor(last) + 1, _HOUR)


def _with_quiet_hours(hours: list[int]) -> Iterator[int]:
    for hour, following in pairwise([*hours, *hours[-1:]]):
        yield hour
        yield from (
            range(hour + _HOUR, following, _HOUR) if following - hour <= _MOST_EMPTY_HOURS * _HOUR else ()
        )


def _span(visit: list[Stay]) -> tuple[float, float]:
    return visit[0].start, max(stay.end for stay in visit)


def _hourly(stays: Stays, zone: tzinfo | None) -> dict[int, Totals]:
    visitors: dict[int, set[int]] = defaultdict(set)
    spans: dict[tuple[int, str], list[tuple[float, float]]] = defaultdict(list)
    for identity, own in stays.items():
        for name, found in own.items():
            for start, end in map(_span, visits(found, _UNSEEN_SECONDS, 0)):
                for hour in _hours_of(start, max(start, end - 1e-3), zone):
                    visitors[hour].add(identity)
                    spans[hour, name].append((max(start, hour), min(end, hour + _HOUR)))
    hours: dict[int, Totals] = {hour: {"visitors": len(own), "places": {}} for hour, own in visitors.items()}
    for (hour, name), present in spans.items():
        count = peak = 0
        for _, leaving in sorted(
            (moment, leaving) for span in present for leaving, moment in enumerate(span)
        ):
            count += -1 if leaving else 1
            peak = max(peak, count)
        hours[hour]["places"][name] = [peak, sum(end - start for start, end in present)]
    return hours


def _larger(found: Totals | None, kept: Totals) -> Totals:
    """Part of the hour may have expired since its totals were kept, or been played since."""
    found = found or kept
    places = {
        name: [*map(max, *(each["places"].get(name, (0, 0)) for each in (found, kept)))]
        for name in kept["places"] | found["places"]
    }
    return {"visitors": max(found["visitors"], kept["visitors"]), "places": places}


def _place_row(name: str, stays: Stays, hours: dict[int, Totals], gap: float) -> tuple:
    each_visitors = [found for own in stays.values() if (found := usual_visits(own.get(name, []), gap))]
    seconds = [end - start for own in each_visitors for start, end in map(_span, own)]
    peak = max((totals["places"].get(name, [0])[0] for totals in hours.values()), default=0)
    lasting = (round(median(seconds), 1), round(max(seconds), 1)) if seconds else (None, None)
    return name, len(each_visitors), len(seconds), peak, *lasting


def _route_rows(stays: Stays) -> list[tuple]:
    """Journeys from one camera straight to another. Views that overlap take no time."""
    journeys: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    for identity, own in stays.items():
        cameras = {stay.tracklet.camera for stay in own[SITE]}
        seen = [
            (*_span(visit), camera)
            for camera in cameras
            for visit in usual_visits(own[camera], _UNSEEN_SECONDS)
        ]
        for (_, left, source), (arrived, _, target) in pairwise(sorted(seen)):
            if source != target and arrived - left <= _LONGEST_JOURNEY:
                journeys[source, target].append((identity, max(0.0, arrived - left)))
    rows = []
    for pair, made in sorted(journeys.items(), key=lambda each: (-len(each[1]), each[0])):
        people, seconds = zip(*made, strict=True)
        rows.append(
            (*pair, len(made), len(set(people)), *(round(of(seconds), 1) for of in (median, min, max)))
        )
    return rows
