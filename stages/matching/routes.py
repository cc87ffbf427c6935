"""How long it takes to get from one camera to another."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Protocol

from stages.matching.entry import Entry

# The shares of hand-offs in which both cameras saw the person at once.
_OVERLAPPING_SHARE, _SEPARATE_SHARE = 0.5, 0.1
_FEWEST_JOURNEYS = 4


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
        self._overlaps: dict[frozenset[str], bool] = {}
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

    def learn(self, handoffs: Iterable[tuple[Entry, Entry]]) -> None:
        """Finds which views overlap, from whether people were still in one when they came into the other."""
        at_once = defaultdict(list)
        for source, arrival in handoffs:
            if source.timed and arrival.timed:
                at_once[frozenset((source.camera, arrival.camera))].append(
                    travel_seconds(source, arrival) <= 0
                )
        self._overlaps = {pair: True for pair, each in at_once.items() if fmean(each) >= _OVERLAPPING_SHARE}
        self._overlaps |= {
            pair: False
            for pair, each in at_once.items()
            if len(each) >= _FEWEST_JOURNEYS and fmean(each) <= _SEPARATE_SHARE
        }

    def in_shared_view(self, first: Entry, second: Entry) -> bool | None:
        """For sightings on two cameras at once, whether the views overlap. Otherwise, or if unknown, None."""
        if not (first.timed and second.timed) or travel_seconds(first, second) > 0:
            return None
        link = self._links[first.camera].get(second.camera)
        return True if link and link.overlap else self._overlaps.get(frozenset((first.camera, second.camera)))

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
