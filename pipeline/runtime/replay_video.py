"""A replay's mosaic. It is drawn afterwards, so that each person has their final colour throughout."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.gallery.store import Store
from pipeline.messages import Batch
from pipeline.service.mosaic import Mosaic
from pipeline.service.outputs import chosen_batches
from pipeline.service.videos import Videos
from pipeline.terminal import progress_bar, tell
from stages.reading.frame import Frame

_STALE_SECONDS = 2.0


def write_video(
    path: Path,
    store: Store,
    batches: Mapping[str, list[str]],
    rows: Mapping[str, np.ndarray],
    stop: threading.Event,
) -> None:
    """Draws each camera's MOT rows over its batches, as far as their files are at hand."""
    videos, laid_out = (
        Videos(store),
        {name: chosen_batches(store, name, keys) for name, keys in batches.items()},
    )

    def frames(own: list[tuple[Batch, int]]) -> Iterator[Frame]:
        for batch, shift in sorted(own, key=lambda each: each[0].start):
            yield from (replace(frame, number=frame.number + shift) for frame in videos.frames(batch))

    everything = [batch for own in laid_out.values() for batch, _ in own]
    fps = min(25.0, max([1.0, *(batch.fps for batch in everything)]))
    with progress_bar() as progress:
        task = progress.add_task("Video", total=sum(batch.frames for batch in everything))
        for used in _draw(path, {name: frames(own) for name, own in laid_out.items()}, rows, fps, stop):
            progress.advance(task, used)
    tell(f"The annotated video is {path}")


def _draw(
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
