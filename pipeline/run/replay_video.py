"""A replay's mosaic. It is drawn afterwards, so that each person has their final colour throughout."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from pipeline.run.mosaic import Mosaic
from stages.reading.frame import Frame

_STALE_SECONDS = 2.0


def draw_replay(
    path: Path,
    frames: Mapping[str, Iterator[Frame]],
    rows: Mapping[str, np.ndarray],
    fps: float,
    stop: threading.Event,
) -> Iterator[int]:
    """Draws the MOT `rows` over each camera's frames, and yields how many frames each step used.

    Times at which no camera recorded are left out.
    """
    coming = {name: first for name, each in frames.items() if (first := next(each, None))}
    if not coming:
        return
    shape = max((frame.shape for frame in coming.values()), key=lambda shape: shape[0] * shape[1])
    frame_numbers = {name: np.ascontiguousarray(own[:, 0]) for name, own in rows.items()}
    shown_at: dict[str, float] = {}
    now = -np.inf
    with closing(Mosaic(path, list(frames), shape, fps)) as mosaic:
        while coming and not stop.is_set():
            soonest = min(frame.time for frame in coming.values())
            now, used = soonest if soonest > now + _STALE_SECONDS else now + 1 / fps, 0
            for name, source in frames.items():
                frame = None
                while name in coming and coming[name].time < now + 0.5 / fps:
                    frame, used = coming.pop(name), used + 1
                    if following := next(source, None):
                        coming[name] = following
                if frame:
                    first, last = np.searchsorted(frame_numbers[name], (frame.number, frame.number + 1))
                    people = [
                        (int(row[1]), np.r_[row[2:4], row[2:4] + row[4:]]) for row in rows[name][first:last]
                    ]
                    mosaic.show(name, frame, people)
                    shown_at[name] = now
                elif now - shown_at.get(name, -np.inf) > _STALE_SECONDS:
                    mosaic.show(name, None)
                    shown_at[name] = np.inf
            mosaic.write()
            yield used
