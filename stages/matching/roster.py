"""The sightings that the matcher holds, by person and by likeness."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from stages.matching.entry import Entry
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
    def people(self) -> int:
        return len(self._people)

    def hold(self, entry: Entry, settled: bool) -> None:
        """Adds an entry, or replaces its earlier revision."""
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
        return [entry for entry in islice(reversed(own), _EXEMPLARS) if entry is not but]

    def people_like(self, entry: Entry) -> list[int]:
        """Its own identity and those near it in appearance or, since clothes change, in gait."""
        serials = self._appearances.nearest(entry.appearance, _NEAREST)
        if entry.walk:
            serials += self._walks.nearest(entry.walk.vector, _NEAREST // 3)
        in_view = sorted(self._open.values(), key=lambda other: -float(other.appearance @ entry.appearance))
        near = [entry, *in_view[:_NEAREST], *(self._by_serial[serial] for serial in serials)]
        return sorted({other.identity for other in near if other.identity is not None})
