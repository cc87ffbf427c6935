"""The sightings that the matcher holds, by person and by likeness."""

from collections import defaultdict
from collections.abc import Iterable, KeysView
from itertools import islice

import numpy as np

from stages.matching.entry import NO_CAMERA, Entry
from stages.matching.index import VectorIndex

_NEAREST = 24
_EXEMPLARS = 24


class Roster:
    """`entries` and each person's sightings are in the order in which they were first seen."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._people: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._by_serial: dict[int, Entry] = {}
        self._appearances, self._walks = VectorIndex(), VectorIndex()
        # Removing from an index is slow, so entries join it only once they have stopped changing.
        self._open: dict[str, Entry] = {}

    @property
    def identities(self) -> KeysView[int]:
        return self._people.keys()

    def sightings_of(self, identity: int) -> list[Entry]:
        return list(self._people.get(identity, {}).values())

    def hold(self, entry: Entry, settled: bool) -> None:
        """Adds an entry, or replaces its earlier revision."""
        if (before := self.entries.get(entry.id)) and before.identity != entry.identity:
            self.assign(before, None)
        self.entries[entry.id] = self._by_serial[entry.serial] = self._open[entry.id] = entry
        if entry.identity is not None:
            self._people[entry.identity][entry.id] = entry
        if settled:
            del self._open[entry.id]
            self._appearances.put(entry.serial, entry.appearance)
            if entry.walk:
                self._walks.put(entry.serial, entry.walk.vector)

    def forget(self, ids: Iterable[str]) -> None:
        gone = [self.entries.pop(key) for key in ids]
        for entry in gone:
            self.assign(entry, None)
            self._open.pop(entry.id, None)
            del self._by_serial[entry.serial]
        for index in (self._appearances, self._walks):
            index.remove([entry.serial for entry in gone])

    def assign(self, entry: Entry, identity: int | None) -> None:
        if identity == entry.identity:
            return
        if entry.identity is not None:
            del self._people[entry.identity][entry.id]
            if not self._people[entry.identity]:
                del self._people[entry.identity]
        entry.identity = identity
        if identity is not None:
            self._people[identity][entry.id] = entry

    def merge(self, kept: int, absorbed: int) -> list[Entry]:
        """Gives the entries that moved."""
        moved = list(self._people.pop(absorbed).values())
        for entry in moved:
            entry.identity = kept
        everyone = sorted([*self._people[kept].values(), *moved], key=lambda entry: entry.serial)
        self._people[kept] = {entry.id: entry for entry in everyone}
        return moved

    def latest(self, identity: int | None, but: Entry | None = None) -> list[Entry]:
        """The person's last sightings, which stand for them."""
        own = self._people.get(identity or 0, {}).values()
        # The first may be an enrolled photo, which later sightings must not crowd out.
        first = [entry for entry in islice(own, len(own) > _EXEMPLARS) if entry.camera == NO_CAMERA]
        return [entry for entry in (*islice(reversed(own), _EXEMPLARS), *first) if entry is not but]

    def near(self, entry: Entry, count: int = _NEAREST) -> list[Entry]:
        """Sightings like it in appearance or, since clothes change, in gait."""
        serials = self._appearances.nearest(entry.appearance, count)
        if entry.walk:
            serials += self._walks.nearest(entry.walk.vector, count // 3)
        return nearest_of(list(self._open.values()), entry, count) + [self._by_serial[s] for s in serials]


def nearest_of(entries: list[Entry], entry: Entry, count: int) -> list[Entry]:
    """By exact search."""
    if len(entries) <= count:
        return entries
    cosines = np.array([other.appearance for other in entries]) @ entry.appearance
    return [entries[place] for place in np.argsort(-cosines, kind="stable")[:count]]
