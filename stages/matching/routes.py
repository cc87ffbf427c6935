"""How long it takes to get from one camera to another."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Protocol

from stages.matching.entry import Entry


class Link(Protocol):
    @property
    def between(self) -> tuple[str, str]: ...
    @property
    def min_seconds(self) -> float: ...
    @property
    def max_seconds(self) -> float: ...
    @property
    def overlap(self) -> bool: ...


class Routes:
    """Cameras that no chain of links joins may overlap, and any time between them is possible.

    `usual` has the least and most seconds in which people have been seen to go from one camera to another.
    """

    def __init__(self, links: Iterable[Link] = ()) -> None:
        self.usual: Mapping[tuple[str, str], tuple[float, float]] = {}
        self._links: dict[str, dict[str, Link]] = defaultdict(dict)
        for link in links:
            first, second = link.between
            self._links[first][second] = self._links[second][first] = link
        self._least: dict[str, dict[str, float]] = {}

    def least_seconds(self, first: str, second: str) -> float:
        if link := self._links[first].get(second):
            return link.min_seconds
        if first not in self._least:
            self._least[first] = self._quickest_from(first)
        return self._least[first].get(second, 0.0)

    def too_quick(self, first: Entry, second: Entry) -> bool:
        least = self.least_seconds(first.camera, second.camera) if first.timed and second.timed else 0
        return least > 0 and travel_seconds(first, second) < least

    def in_shared_view(self, first: Entry, second: Entry) -> bool:
        link = self._links[first.camera].get(second.camera) if first.timed and second.timed else None
        return bool(link and link.overlap) and travel_seconds(first, second) <= 0

    def unusual(self, source: Entry, arrival: Entry) -> bool:
        """Possible, but slower than the link says or, without one, unlike the journeys seen so far."""
        if not (source.timed and arrival.timed):
            return False
        link = self._links[source.camera].get(arrival.camera)
        usual = self.usual.get((source.camera, arrival.camera), (-math.inf, math.inf))
        least, most = (-math.inf, link.max_seconds) if link else usual
        return not least <= travel_seconds(source, arrival) <= most

    def _quickest_from(self, origin: str) -> dict[str, float]:
        reached: dict[str, float] = {}
        frontier = [(0.0, origin)]
        while frontier:
            seconds, camera = heapq.heappop(frontier)
            if camera not in reached:
                reached[camera] = seconds
                for neighbour, link in self._links[camera].items():
                    heapq.heappush(frontier, (seconds + link.min_seconds, neighbour))
        return reached


def travel_seconds(first: Entry, second: Entry) -> float:
    """From the end of one to the start of the other. Negative if they were in view at once."""
    return max(first.start, second.start) - min(first.end, second.end)
