"""Collecting one track's silhouettes, until each view that it is seen from has a good walk."""

from collections import deque

import numpy as np

from stages.gait import Gait, comparable_views, describe_gait, normalise_silhouette
from stages.gait.descriptor import pooled
from stages.gait.view import estimate_heading

SMALLEST_HEIGHT = 48
# Frames further apart give no walk of the least quality.
LONGEST_STEP_SECONDS = 0.22
_ENOUGH_SECONDS = 2.6
_SHORTEST_SECONDS = 0.8
LONGEST_GAP_SECONDS = 0.35
_LEAST_QUALITY = 0.08
_GOOD_QUALITY = 0.7
# More would add little, and a track that gives nothing good in this many will not give it later.
_MOST_SILHOUETTES = 90
# The boxes from which it is judged whether someone has turned.
_HEADING_BOXES = 6


class WalkCollector:
    """Gathers one track's silhouettes. `gait` pools its walks so far."""

    def __init__(self) -> None:
        self.gait: Gait | None = None
        self._walks: list[Gait] = []
        self._run: list[tuple[np.ndarray, float, np.ndarray]] = []
        self._lately: deque[tuple[float, np.ndarray]] = deque()
        self._tried, self._view_is_known = 0, False

    @property
    def wants_more(self) -> bool:
        return self._tried < _MOST_SILHOUETTES and not self._view_is_known

    def follow(self, time: float, box: np.ndarray) -> None:
        """Takes every box of the track, to notice when it turns."""
        if self._view_is_known:
            self._lately.append((time, box))
            if len(self._lately) == _HEADING_BOXES:
                self._view_is_known = self._knows(
                    estimate_heading(*map(np.array, zip(*self._lately, strict=True))).view
                )
                self._lately.clear()

    def add(self, mask: np.ndarray | None, time: float, box: np.ndarray) -> None:
        self._tried += 1
        silhouette = None if mask is None else normalise_silhouette(mask)
        if silhouette is None:
            return
        if self._run and time - self._run[-1][1] > LONGEST_GAP_SECONDS:
            self.end_run()
        self._run.append((silhouette, time, box))
        if time - self._run[0][1] >= _ENOUGH_SECONDS:
            self.end_run()

    def end_run(self) -> None:
        run, self._run = self._run, []
        if run and run[-1][1] - run[0][1] >= _SHORTEST_SECONDS:
            silhouettes, times, boxes = (np.array(column) for column in zip(*run, strict=True))
            walk = describe_gait(silhouettes, times, boxes)
            if walk and walk.quality > _LEAST_QUALITY:
                self._walks.append(walk)
                self.gait, self._view_is_known = pooled(self._walks), self._knows(walk.view)

    def _knows(self, view: float) -> bool:
        return sum(each.quality for each in self._walks if comparable_views(each.view, view)) >= _GOOD_QUALITY
