"""Who is in each place now. It is kept in memory only, since cameras say it again within a second."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pipeline.messages import Message
from stages.matching.pool import TrackletPool
from stages.matching.tracklet import Tracklet
from stages.rules.crowds import head_count
from stages.rules.places import SITE, Place, Stay

# Someone who is hidden for less is still there. A camera that is silent for longer has failed.
_HIDDEN_SECONDS, _SILENT_SECONDS = 1.0, 15.0
# A camera tells of a crossing of a zone's edge up to this late.
_CROSSING_LAG = 0.5


class Present(NamedTuple):
    sighting: str
    identity: int | None
    since: float


class _View(NamedTuple):
    time: float
    received: float
    people: dict[str, list[Present]]


class Presence:
    """Only the writer's thread changes it. Others may call `count`."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, float]] = {}
        self._views: dict[str, _View] = {}
        # The parts of a stay but its tracklet, which would keep the key alive.
        self._stays: WeakKeyDictionary[Tracklet, dict[Place, list[tuple]]] = WeakKeyDictionary()

    def stays(self, place: Place, tracklet: Tracklet) -> list[Stay]:
        """A track that stands still is seldom revised, so its last stay lasts while it is in view."""
        if place.camera not in (None, tracklet.camera):
            return []
        if place.corners is None:
            stays = place.stays(tracklet)
        else:
            if place not in (known := self._stays.setdefault(tracklet, {})):
                known[place] = [tuple(vars(stay).values())[1:] for stay in place.stays(tracklet)]
            stays = [Stay(tracklet, *parts) for parts in known[place]]
        if stays and not tracklet.final and stays[-1].end == tracklet.end:
            seen = self._seen.get(tracklet.camera, {}).get(tracklet.id, tracklet.end)
            seen -= 0 if place.corners is None else _CROSSING_LAG
            stays[-1] = replace(stays[-1], end=seen) if seen > stays[-1].end else stays[-1]
        return stays

    def concerns(self, message: Message) -> bool:
        """Whether its camera shows anyone, or did at its last message."""
        return bool(message.in_view or self._seen.get(message.camera))

    def note(self, message: Message) -> None:
        seen = self._seen.get(message.camera, {}).items()
        recent = {key: at for key, at in seen if abs(message.time - at) <= _HIDDEN_SECONDS}
        self._seen[message.camera] = recent | dict.fromkeys(message.in_view, message.time)

    def look(self, message: Message, pool: TrackletPool, places: Iterable[Place]) -> None:
        """Finds who is in the places of a message's camera."""
        # After a failover the pool holds no track open, although workers go on following them.
        tracks = [each for key in self._seen[message.camera] if (each := pool.get(key)) and not each.final]
        people = [each for each in tracks if not each.still or has_moved(pool.exemplars(each.identity))]
        inside = {
            place.name: [
                Present(each.id, each.identity, stays[-1].start)
                for each in people
                if (stays := self.stays(place, each)) and not stays[-1].left
            ]
            for place in places
        }
        self._views = self._views | {message.camera: _View(message.time, time.monotonic(), inside)}

    def people(self, place: Place, now: float) -> list[list[Present]]:
        """Those whom each camera shows there."""
        return self._people(place, lambda view: abs(now - view.time))

    def count(self, place: Place) -> int:
        found = self._people(place, lambda view: time.monotonic() - view.received)
        return head_count([each.identity for each in own] for own in found)

    def _people(self, place: Place, age: Callable[[_View], float]) -> list[list[Present]]:
        views = (
            self._views.values()
            if place.name == SITE
            else filter(None, [self._views.get(place.camera or "")])
        )
        return [view.people.get(place.name, []) for view in views if age(view) <= _SILENT_SECONDS]


def has_moved(person: Iterable[Tracklet]) -> bool:
    """Something that has never moved may be a mannequin."""
    return any(not each.still for each in person)
