"""What the settings say of the time that it takes to get from one camera to another."""

import math
from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np
from scipy.sparse import csgraph


class CameraLink(Protocol):
    @property
    def between(self) -> tuple[str, str]: ...
    @property
    def min_seconds(self) -> float: ...
    @property
    def max_seconds(self) -> float: ...
    @property
    def overlap(self) -> bool: ...


class Routes:
    """Matrices from camera to camera. Without a chain of links between two, any time is possible.

    Attributes:
        least: nobody is quicker.
        soonest, latest: a journey outside these is unusual.
        overlap: the views are known to overlap.
    """

    def __init__(
        self,
        links: Iterable[CameraLink],
        usual: Mapping[tuple[str, str], tuple[float, float]],
        cameras: Mapping[str, int],
    ) -> None:
        """`usual` has a calibration's times, and `cameras` numbers every camera that either names."""
        shape = len(cameras), len(cameras)
        self.soonest, self.latest = np.full(shape, -math.inf), np.full(shape, math.inf)
        self.overlap, direct = np.zeros(shape, bool), np.full(shape, math.inf)
        for (source, arrival), seconds in usual.items():
            route = cameras[source], cameras[arrival]
            self.soonest[route], self.latest[route] = seconds
        for link in links:
            first, second = (cameras[name] for name in link.between)
            ways = [first, second], [second, first]
            direct[ways], self.overlap[ways] = link.min_seconds, link.overlap
            self.soonest[ways], self.latest[ways] = -math.inf, link.max_seconds
        chained = csgraph.shortest_path(csgraph.csgraph_from_dense(direct, null_value=math.inf))
        least = np.where(np.isfinite(direct), direct, chained)
        self.least = np.where(np.isfinite(least) & (least > 0), least, -math.inf)
        self.any = bool(np.isfinite(self.least).any() or np.isfinite(self.latest).any())
