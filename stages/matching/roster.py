"""The sightings that the matcher holds: by person, by time and by likeness."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, KeysView
from operator import attrgetter

import numpy as np

from stages.matching.entry import NO_CAMERA, Entry
from stages.matching.index import VectorIndex
from stages.vectors import unit

_EXEMPLARS = 16
_serial = attrgetter("serial")


class Roster:
    """`entries` and each person's sightings are in the order in which they were first seen.

    Attributes:
        open: the entries that a run may still revise.
    """

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.open: dict[str, Entry] = {}
        self.cameras: set[str] = set()
        self._in_order: list[Entry] = []
        self._people: dict[int, list[Entry]] = {}
        self._photos: dict[int, list[Entry]] = defaultdict(list)
        self._opposed: dict[str, set[str]] = defaultdict(set)
        self._looks, self._walks, self._sightings = VectorIndex(), VectorIndex(), VectorIndex()
        # Changing an index is slow, so it is brought up to date only when asked, and without open entries.
        self._unindexed: set[int] = set()
        self._unsearched: dict[str, Entry] = {}

    @property
    def identities(self) -> KeysView[int]:
        return self._people.keys()

    def sightings_of(self, identity: int | None) -> list[Entry]:
        return list(self._people.get(identity or 0, ()))

    def hold(self, entry: Entry, settled: bool) -> None:
        """Adds an entry, or replaces its earlier revision."""
        if before := self.entries.get(entry.id):
            self._leave(before)
            self._in_order[bisect_left(self._in_order, entry.serial, key=_serial)] = entry
        else:
            insort(self._in_order, entry, key=_serial)
        self.entries[entry.id] = self.open[entry.id] = entry
        self.cameras.add(entry.camera)
        if settled:
            self._unsearched[entry.id] = self.open.pop(entry.id)
            if entry.walk:
                self._walks.put(entry.serial, entry.walk.vector)
        self._join(entry)
        self.oppose(entry)

    def oppose(self, entry: Entry) -> None:
        """Notes the held sightings that were seen beside this one, or told apart from it."""
        for key in (*entry.alongside, *entry.apart):
            if key in self.entries:
                self._opposed[entry.id].add(key)
                self._opposed[key].add(entry.id)

    def opposed_to(self, entry: Entry) -> list[Entry]:
        return [self.entries[key] for key in sorted(self._opposed.get(entry.id, ()))]

    def forget(self, ids: Iterable[str]) -> None:
        gone = [self.entries.pop(key) for key in ids]
        for entry in gone:
            self.assign(entry, None)
            self.open.pop(entry.id, None)
            self._unsearched.pop(entry.id, None)
            del self._in_order[bisect_left(self._in_order, entry.serial, key=_serial)]
            for key in self._opposed.pop(entry.id, ()):
                self._opposed[key].discard(entry.id)
        for index in (self._walks, self._sightings):
            index.remove([entry.serial for entry in gone])
        self._index_people()

    def assign(self, entry: Entry, identity: int | None) -> None:
        if identity != entry.identity:
            self._leave(entry)
            entry.identity = identity
            self._join(entry)

    def _groups_of(self, entry: Entry) -> list[tuple[dict[int, list[Entry]], int]]:
        if entry.identity is None:
            return []
        if entry.id not in self.open:
            self._unindexed.add(entry.identity)
        kinds = (self._people, self._photos) if entry.camera == NO_CAMERA else (self._people,)
        return [(kind, entry.identity) for kind in kinds]

    def _join(self, entry: Entry) -> None:
        for groups, identity in self._groups_of(entry):
            insort(groups.setdefault(identity, []), entry, key=_serial)

    def _leave(self, entry: Entry) -> None:
        for groups, identity in self._groups_of(entry):
            del groups[identity][bisect_left(groups[identity], entry.serial, key=_serial)]
            if not groups[identity]:
                del groups[identity]

    def is_first(self, entry: Entry) -> bool:
        return self._people[entry.identity or 0][0] is entry

    def exemplars(
        self, identity: int | None, serial: float = np.inf, count: int = _EXEMPLARS, but: Collection[str] = ()
    ) -> list[Entry]:
        """The sightings that stand for a person: those around a serial number, and any enrolled photos."""
        own = self._people.get(identity or 0, [])
        near = [entry for entry in _around(own, serial, count) if entry.id not in but]
        if but and len(near) < count / 2 and len(own) > count:
            near = [entry for entry in _around(own, serial, count + len(but)) if entry.id not in but]
            near = _around(near, serial, count)
        photos = self._photos.get(identity or 0, ())
        return near + [photo for photo in photos if photo not in near and photo.id not in but]

    def around(self, serial: float, count: int) -> list[Entry]:
        return _around(self._in_order, serial, count)

    def before(self, serial: int, count: int) -> list[Entry]:
        place = bisect_left(self._in_order, serial, key=_serial)
        return self._in_order[max(0, place - count) : place]

    def people_like(self, vector: np.ndarray, count: int) -> list[int]:
        """By the mean of their finished sightings, the most alike first."""
        self._index_people()
        return self._looks.nearest(vector, count)

    def walks_like(self, vector: np.ndarray, count: int) -> list[Entry]:
        return self._numbered(self._walks.nearest(vector, count))

    def sightings_like(self, vector: np.ndarray, count: int) -> list[Entry]:
        """The most alike first."""
        while self._unsearched:
            entry = self._unsearched.popitem()[1]
            self._sightings.put(entry.serial, entry.appearance)
        found = [*self._numbered(self._sightings.nearest(vector, count)), *self.open.values()]
        return nearest_of(list(dict.fromkeys(found)), vector, count)

    def _numbered(self, serials: list[int]) -> list[Entry]:
        return [self.before(serial + 1, 1)[0] for serial in serials]

    def _index_people(self) -> None:
        self._looks.remove(sorted(self._unindexed))
        for identity in sorted(self._unindexed):
            if own := [each.appearance for each in self.exemplars(identity) if each.id not in self.open]:
                self._looks.put(identity, own[0] if len(own) == 1 else unit(np.sum(own, axis=0)))
        self._unindexed.clear()


def _around(entries: list[Entry], serial: float, count: int) -> list[Entry]:
    if len(entries) <= count:
        return entries[:]
    first = min(max(0, bisect_left(entries, serial, key=_serial) - count // 2), len(entries) - count)
    return entries[first : first + count]


def nearest_of(entries: list[Entry], vector: np.ndarray, count: int) -> list[Entry]:
    """By exact search, the most alike first."""
    if len(entries) < 2:
        return entries[:count]
    cosines = np.array([other.appearance for other in entries]) @ vector
    return [entries[place] for place in np.argsort(-cosines, kind="stable")[:count].tolist()]
