"""Collecting one track's silhouettes until they make a good walk."""

import numpy as np

from stages.gait import Gait, describe_gait, normalise_silhouette

SMALLEST_HEIGHT = 48
# Frames further apart give no walk of the least quality.
LONGEST_STEP_SECONDS = 0.22
_ENOUGH_SECONDS = 2.6
_SHORTEST_SECONDS = 1.3
LONGEST_GAP_SECONDS = 0.35
_LEAST_QUALITY = 0.3
_GOOD_QUALITY = 0.7
# A track that gives nothing good in this many silhouettes will not give it later.
_MOST_SILHOUETTES = 90


class WalkCollector:
    """Gathers one track's silhouettes. `gait` is the best walk so far."""

    def __init__(self) -> None:
        self.gait: Gait | None = None
        self._run: list[tuple[np.ndarray, float, np.ndarray]] = []
        self._tried = 0

    @property
    def wants_more(self) -> bool:
        return self._tried < _MOST_SILHOUETTES and not (self.gait and self.gait.quality >= _GOOD_QUALITY)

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
            gait = describe_gait(silhouettes, times, boxes)
            if gait and gait.quality > (self.gait.quality if self.gait else _LEAST_QUALITY):
                self.gait = gait
