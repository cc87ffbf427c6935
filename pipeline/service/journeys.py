"""Where a person went, and who was with them."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pipeline.events import iso_time
from pipeline.gallery import codec, tables
from pipeline.gallery.reading import missing_person, numbered_rows, present_number
from pipeline.gallery.store import Snapshot, numbered, row
from pipeline.service.views import JsonObject, latest_sightings, person_view

MOST_LEGS = 200
# A cut to another camera for less than this only confuses.
_SHORTEST_LEG_SECONDS = 1.0
# After a longer absence, the same camera is a new stop.
_STOP_GAP_SECONDS = 60
_MOST_COMPANIONS, _MOST_PAIRS = 12, 1000
# People are together while their feet are within so many body heights. It is checked this often.
_NEAR_HEIGHTS, _TICK_SECONDS = 1.0, 0.5


def journey(snapshot: Snapshot, identity: int) -> JsonObject:
    return {"route": route(snapshot, identity), "companions": companions(snapshot, identity)}


def legs(snapshot: Snapshot, identity: int) -> Iterator[tuple[JsonObject, float]]:
    """The rows of a journey's sightings, each with the time from which it is the one to follow.

    Time only goes forwards, so where cameras overlap it stays with one until that loses the person.
    """
    followed_until = -math.inf
    for facts in reversed(_sightings(snapshot, identity)):
        # Cameras whose clocks are unknown cannot be cut against each other.
        until = followed_until if facts["timed"] else -math.inf
        if facts["start"] >= until or facts["end"] - until >= _SHORTEST_LEG_SECONDS:
            yield facts, max(facts["start"], until)
            followed_until = facts["end"] if facts["timed"] else followed_until


def route(snapshot: Snapshot, identity: int) -> list[JsonObject]:
    """The person's stops in order, each with the seconds since the one before."""
    stops: list[JsonObject] = []
    for facts, start in legs(snapshot, identity):
        gap = round(start - stops[-1]["end"], 1) if stops and facts["timed"] else None
        if stops and stops[-1]["camera"] == facts["camera"] and start - stops[-1]["end"] < _STOP_GAP_SECONDS:
            stops[-1]["end"] = facts["end"]
        else:
            where = {"camera": facts["camera"], "sighting": facts["id"]}
            stops.append(where | {"start": start, "end": facts["end"], "travel_seconds": gap})
    return [each | {"start": iso_time(each["start"]), "end": iso_time(each["end"])} for each in stops]


def companions(snapshot: Snapshot, identity: int) -> list[JsonObject]:
    """Those who were near the person, the longest first. Two cameras that show one moment count once."""
    pairs = [(own, serial) for own in _sightings(snapshot, identity) for serial in own["beside"]][
        :_MOST_PAIRS
    ]
    others = {
        each["serial"]: each for each in numbered_rows(snapshot, tables.TRACKLETS, {n for _, n in pairs})
    }
    serials = [*others, *{own["serial"] for own, _ in pairs}]
    stored = snapshot.get(tables.PATHS, list(map(numbered, serials)))
    paths = dict(zip(serials, map(codec.unpack_path, stored), strict=True))
    together: dict[int, set[int]] = defaultdict(set)
    for own, serial in pairs:
        if serial in others and (other := others[serial]["identity"]) not in (None, own["identity"]):
            together[other].update(_ticks_together(paths[own["serial"]], paths[serial]))
    longest = sorted((each for each in together if together[each]), key=lambda each: -len(together[each]))
    return [
        person_view(snapshot, each) | {"seconds_together": len(together[each]) * _TICK_SECONDS}
        for each in longest[:_MOST_COMPANIONS]
    ]


def _sightings(snapshot: Snapshot, identity: int) -> list[JsonObject]:
    if not row(snapshot, tables.PEOPLE, numbered(present := present_number(snapshot, identity))):
        raise missing_person(identity)
    return latest_sightings(snapshot, present, MOST_LEGS)


def _ticks_together(first: np.ndarray, second: np.ndarray) -> list[int]:
    if not len(first) or not len(second):
        return []
    since, until = max(first[0, 0], second[0, 0]), min(first[-1, 0], second[-1, 0])
    ticks = np.arange(math.ceil(since / _TICK_SECONDS), math.floor(until / _TICK_SECONDS) + 1)
    (left, top, right, bottom), (other_left, other_top, other_right, other_bottom) = (
        [np.interp(ticks * _TICK_SECONDS, path[:, 0], side) for side in path[:, 1:].T]
        for path in (first, second)
    )
    # A step away from the camera moves the feet about half as far as one across.
    apart = np.hypot((left + right - other_left - other_right) / 2, 2 * (bottom - other_bottom))
    return list(ticks[apart <= _NEAR_HEIGHTS * (bottom - top + other_bottom - other_top) / 2].tolist())
