"""The tracklets that the matcher works on, by person, by order and by likeness."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stages.matching.archive import Archive, IndexName
from stages.matching.index import VectorIndex
from stages.matching.tracklet import NO_CAMERA, Tracklet, travel_seconds
from stages.matching.transit import recency
from stages.records import Sighting
from stages.vectors import unit

_EXEMPLARS = 16
# The sightings before a new one among which its person is expected.
_LATELY = 48


@dataclass
class PoolChanges:
    """What differs from the archive. None stands for something that is gone.

    Attributes:
        latest: by identity, the serial number of the person's latest sighting.
        vectors: by index, the vectors that it should now have.
    """

    tracklets: dict[int, Tracklet] = field(default_factory=dict)
    latest: dict[int, int | None] = field(default_factory=dict)
    vectors: dict[IndexName, dict[int, np.ndarray | None]] = field(default_factory=lambda: defaultdict(dict))


class TrackletPool:
    """Reads tracklets from an archive when they are first needed, and notes every change to them."""

    def __init__(self, archive: Archive | None = None) -> None:
        self._archive = archive = archive or Archive()
        self.next_serial, self.next_identity = archive.next_serial, archive.next_identity
        self.people, self.cameras = archive.people, set(archive.cameras)
        # None marks what is known to be absent.
        self._tracklets: dict[int, Tracklet | None] = {}
        self._serials: dict[str, int | None] = {}
        self._members: dict[int, tuple[list[int], list[int]]] = {}
        # Every serial number from `_order_start` on.
        self._order: list[int] = []
        self._order_start = self.next_serial
        # Changing an index is slow, so it is brought up to date only when asked.
        self._indexes: dict[IndexName, VectorIndex] = {}
        self._unindexed: dict[IndexName, dict[int, np.ndarray | None]] = defaultdict(dict)
        self._stale_people: set[int] = set()
        self._changes = PoolChanges()
        self._former: dict[int, int | None] = {}

    @property
    def size(self) -> int:
        """How many tracklets it has looked at."""
        return len(self._tracklets)

    @cached_property
    def open(self) -> dict[str, Tracklet]:
        return {each.id: each for each in self.load(self._archive.open_serials()) if each.open}

    def load(self, serials: Collection[int]) -> list[Tracklet]:
        """Gives those of these tracklets that exist, in the same order."""
        held = self._tracklets
        if missing := [serial for serial in serials if serial not in held]:
            found = self._archive.load(missing)
            held |= dict.fromkeys(missing) | {each.serial: each for each in found}
            self._serials |= {each.id: each.serial for each in found}
        return [tracklet for serial in serials if (tracklet := held[serial])]

    def get(self, sighting_id: str) -> Tracklet | None:
        if sighting_id not in self._serials:
            self._serials[sighting_id] = self._archive.serial_of(sighting_id)
        serial = self._serials[sighting_id]
        return None if serial is None else next(iter(self.load([serial])), None)

    def identity_of(self, sighting_id: str) -> int | None:
        tracklet = self.get(sighting_id)
        return tracklet.identity if tracklet else None

    def members(self, identity: int | None) -> Sequence[int]:
        """The serial numbers of a person's sightings, in rising order."""
        return self._lists_of(identity)[0] if identity else ()

    def is_first(self, tracklet: Tracklet) -> bool:
        """Whether it is its person's first. That does not read a regular's whole list."""
        if tracklet.identity and tracklet.identity not in self._members:
            return self._archive.first_of(tracklet.identity) == tracklet.serial
        return tracklet.serial in self.members(tracklet.identity)[:1]

    def sightings_of(self, identity: int | None) -> list[Tracklet]:
        return self.load(self.members(identity))

    def exemplars(
        self, identity: int | None, serial: float = np.inf, count: int = _EXEMPLARS, but: Collection[int] = ()
    ) -> list[Tracklet]:
        """The sightings that stand for a person: those around a serial number, and any enrolled photos."""
        own, photos = self._lists_of(identity) if identity else ([], [])
        near = [each for each in _around(own, serial, count) if each not in but]
        if but and len(near) < count / 2 and len(own) > count:
            near = [each for each in _around(own, serial, count + len(but)) if each not in but]
            near = _around(near, serial, count)
        return self.load(near + [photo for photo in photos if photo not in near and photo not in but])

    def opposed_to(self, tracklet: Tracklet) -> list[Tracklet]:
        """Those that were seen beside it, or that an operator told apart from it."""
        return self.load(sorted(tracklet.beside.union(tracklet.cannot_link)))

    def around(self, serial: float, count: int) -> list[Tracklet]:
        return self.load(_around(self._order_back_to(serial, count), serial, count))

    def serials_from(self, serial: int) -> list[int]:
        order = self._order_back_to(serial, 0)
        return order[bisect_left(order, serial) :]

    def nearest(
        self, name: IndexName, vector: np.ndarray, count: int, among: Collection[int] | None = None
    ) -> list[int]:
        """Labels from one of the indexes, the most alike first. Open tracklets are in none of them."""
        if name not in self._indexes:
            self._indexes[name] = self._archive.index(name)
        self.average_people()
        self._indexes[name].update(self._unindexed.pop(name, {}))
        return self._indexes[name].nearest(vector, count, among)

    def new_identity(self) -> int:
        self._members[self.next_identity] = [], []
        self.next_identity += 1
        return self.next_identity - 1

    def hold(self, sighting: Sighting) -> Tracklet:
        """Adds a sighting, or replaces its earlier revision."""
        if before := self.get(sighting.id):
            tracklet = before.revised(sighting)
        else:
            tracklet = Tracklet.of(sighting, self.next_serial)
            self._order.append(tracklet.serial)
            self.next_serial += 1
        tracklet.open, tracklet.company = True, self._company(tracklet)
        self.open[tracklet.id] = self._tracklets[tracklet.serial] = tracklet
        self._serials[tracklet.id] = tracklet.serial
        self.cameras.add(tracklet.camera)
        for other in filter(None, map(self.get, sorted(tracklet.alongside))):
            tracklet.beside.add(other.serial)
            if tracklet.serial not in other.beside:
                self.touch(other).beside.add(tracklet.serial)
        if tracklet.final:
            self.settle(tracklet)
        return self.touch(tracklet)

    def settle(self, tracklet: Tracklet) -> None:
        """Takes a tracklet as finished, which puts it in the indexes."""
        self.open.pop(tracklet.id, None)
        self.touch(tracklet).open, tracklet.decided_at = False, None
        self._index("sightings", tracklet.serial, tracklet.appearance)
        if tracklet.walk:
            self._index("walks", tracklet.serial, tracklet.walk.vector)
        self._stale_people.update([tracklet.identity] if tracklet.identity else ())

    def assign(self, tracklet: Tracklet, identity: int | None) -> None:
        if identity != tracklet.identity:
            self._former.setdefault(tracklet.serial, tracklet.identity)
            self._move(tracklet.serial, tracklet.camera, tracklet.identity, identity)
            if not tracklet.open:
                self._stale_people.update(filter(None, (tracklet.identity, identity)))
            self.touch(tracklet).identity = identity

    @property
    def any_reassigned(self) -> bool:
        return bool(self._former)

    def take_reassigned(self) -> list[tuple[Tracklet, int | None]]:
        """Hands over the tracklets whose identity has changed, each with the one that it had."""
        former, self._former = self._former, {}
        return [
            (each, former[each.serial]) for each in self.load(former) if each.identity != former[each.serial]
        ]

    def withdraw_handoffs(self, moved: Iterable[Tracklet]) -> list[tuple[Tracklet, str]]:
        """Takes back these tracklets' hand-offs whose two sightings no longer share an identity.

        Gives each one's arrival, with the id of its source.
        """
        broken = []
        for arrival in self.load(sorted({each for own in moved for each in (own.serial, *own.handed_to)})):
            if (
                arrival.came_from
                and (source := self.get(arrival.came_from))
                and source.person != arrival.person
            ):
                self.touch(arrival).came_from = None
                broken.append((arrival, source.id))
        return broken

    def hand_off(self, source: Tracklet, arrival: Tracklet) -> None:
        self.touch(arrival).came_from = source.id
        if arrival.serial not in source.handed_to:
            self.touch(source).handed_to.append(arrival.serial)

    def restore_marks(self, tracklet: Tracklet, came_from: str | None, flagged: list[int]) -> None:
        """Notes the alerts that were raised for it before it came into this pool."""
        self.touch(tracklet).came_from, tracklet.flagged = came_from, flagged
        if source := self.get(came_from or ""):
            self.hand_off(source, tracklet)

    def describe_again(self, tracklet: Tracklet, by_new_model: Tracklet) -> None:
        """Gives it another model's appearance. It must be settled once all of the others have theirs."""
        self.touch(tracklet).appearance, tracklet.scatter = by_new_model.appearance, by_new_model.scatter
        tracklet.shot, tracklet.decided_at = by_new_model.shot, None

    def forget(self, serial: int, sighting_id: str, camera: str, identity: int | None) -> None:
        """Removes a tracklet without loading it."""
        self.open.pop(sighting_id, None)
        self._move(serial, camera, identity, None)
        self._tracklets[serial] = self._serials[sighting_id] = None
        self._changes.tracklets.pop(serial, None)
        _discard(self._order, serial)
        self._index("sightings", serial, None)
        self._index("walks", serial, None)
        self._stale_people.update([identity] if identity else ())

    def touch(self, tracklet: Tracklet) -> Tracklet:
        """Notes that it is being changed."""
        self._changes.tracklets[tracklet.serial] = tracklet
        return tracklet

    def take_changes(self) -> PoolChanges:
        """Hands over all changes since the last call.

        The archive must have them before the pool is used again.
        """
        self.average_people()
        changes, self._changes, self._former = self._changes, PoolChanges(), {}
        return changes

    def _lists_of(self, identity: int) -> tuple[list[int], list[int]]:
        if identity not in self._members:
            self._members[identity] = self._archive.members(identity)
        return self._members[identity]

    def _move(self, serial: int, camera: str, source: int | None, target: int | None) -> None:
        for identity, change in ((source, _discard), (target, insort)):
            if identity:
                own, photos = self._lists_of(identity)
                self.people -= bool(own)
                for serials in (own, photos) if camera == NO_CAMERA else (own,):
                    change(serials, serial)
                self.people += bool(own)
                self._changes.latest[identity] = own[-1] if own else None

    def _order_back_to(self, serial: float, count: int) -> list[int]:
        """The serial numbers from at least `count` before this one."""
        while self._order_start and (serial < self._order_start or bisect_left(self._order, serial) < count):
            wanted = count + max(0, self._order_start - int(min(serial, self._order_start)))
            earlier = self._archive.serials_before(self._order_start, wanted)
            self._order_start = earlier[0] if len(earlier) == wanted else 0
            self._order[:0] = [each for each in earlier if self._tracklets.get(each, True)]
        return self._order

    def _company(self, tracklet: Tracklet) -> float:
        order = self._order_back_to(tracklet.serial, _LATELY)
        place = bisect_left(order, tracklet.serial)
        earlier = self.load(order[max(0, place - _LATELY) : place])
        gaps = [travel_seconds(other, tracklet) for other in earlier if other.id not in tracklet.alongside]
        return float(recency(np.array(gaps)).sum())

    def _index(self, name: IndexName, label: int, vector: np.ndarray | None) -> None:
        self._unindexed[name][label] = self._changes.vectors[name][label] = vector

    def average_people(self) -> None:
        """Brings the means of the people who have changed up to date."""
        for identity in sorted(self._stale_people):
            own = [each.appearance for each in self.exemplars(identity) if not each.open]
            mean = unit(np.sum(own, axis=0)) if len(own) > 1 else next(iter(own), None)
            self._index("people", identity, mean)
        self._stale_people.clear()


def _around(serials: list[int], serial: float, count: int) -> list[int]:
    first = max(0, min(bisect_left(serials, serial) - count // 2, len(serials) - count))
    return serials[first : first + count]


def _discard(serials: list[int], serial: int) -> None:
    place = bisect_left(serials, serial)
    if serials[place : place + 1] == [serial]:
        del serials[place]


def nearest_of(tracklets: list[Tracklet], vector: np.ndarray, count: int) -> list[Tracklet]:
    """Finds the most alike of these tracklets by exact search, the nearest first."""
    if len(tracklets) < 2:
        return tracklets[:count]
    cosines = np.array([other.appearance for other in tracklets]) @ vector
    return [tracklets[place] for place in np.argsort(-cosines, kind="stable")[:count].tolist()]
