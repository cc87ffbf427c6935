"""A gallery's tracks as training data, with what is known of them without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.gallery.reading import with_crops
from pipeline.gallery.store import Snapshot, Store, chunks
from pipeline.service.calibrating import latest_clear_serials, load_tracklets
from stages.matching.tracklet import Tracklet
from stages.tracking.quality import CLEAN

# Clustering compares every track with every other.
MOST_TRACKS = 8000
# People who came at about the same time are held out together, so that some are known to differ.
_BLOCK_SERIALS, _HELD_BLOCK = 40, 10


@dataclass(frozen=True)
class SiteTracks:
    """Tracks, each with its clean crops as JPEGs."""

    tracklets: Sequence[Tracklet]
    pictures: Sequence[Sequence[bytes]]

    def __len__(self) -> int:
        return len(self.tracklets)

    @property
    def cameras(self) -> np.ndarray:
        return np.array([each.camera for each in self.tracklets])

    @property
    def same(self) -> np.ndarray:
        """Pairs of indices: the tracks that operators have joined."""
        last: dict[int | None, Tracklet] = {}
        pairs = []
        for tracklet in (each for each in self.tracklets if each.pins):
            pairs.append((tracklet.serial, last.get(tracklet.identity, tracklet).serial))
            last[tracklet.identity] = tracklet
        return self._indices(pairs)

    @property
    def apart(self) -> np.ndarray:
        """Pairs of indices: those that one camera showed at once, or that operators have told apart."""
        held = {each.serial: each for each in self.tracklets}
        together = (
            (own.serial, other)
            for own in self.tracklets
            for other in sorted(own.beside & held.keys())
            if other > own.serial and own.seen_with(held[other])
        )
        told = (
            (own.serial, other) for own in self.tracklets for other in own.cannot_link if other > own.serial
        )
        return self._indices([*together, *told])

    def _indices(self, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
        place = {each.serial: index for index, each in enumerate(self.tracklets)}
        found = [(place[a], place[b]) for a, b in pairs if a != b and b in place]
        return np.array(found, int).reshape(-1, 2)

    def split(self) -> tuple["SiteTracks", "SiteTracks"]:
        """Those to train on, and those of a tenth of the people. New tracks change nobody's side."""
        first: dict[int | str, int] = {}
        blocks = [first.setdefault(each.person, each.serial) // _BLOCK_SERIALS for each in self.tracklets]
        held = np.array(blocks) % _HELD_BLOCK == _HELD_BLOCK // 2
        return self._take(~held), self._take(held)

    def _take(self, chosen: np.ndarray) -> "SiteTracks":
        rows = np.flatnonzero(chosen).tolist()
        return SiteTracks([self.tracklets[row] for row in rows], [self.pictures[row] for row in rows])


def read_tracks(store: Store) -> SiteTracks:
    """The latest tracks that have moved and have a clean crop."""
    serials = latest_clear_serials(store, MOST_TRACKS, CLEAN)
    found = [
        pair for some in chunks(serials, 100) for pair in store.read(partial(_with_pictures, serials=some))
    ]
    return SiteTracks([own for own, pictures in found if pictures], [own for _, own in found if own])


def _with_pictures(snapshot: Snapshot, serials: list[int]) -> list[tuple[Tracklet, list[bytes]]]:
    tracklets = load_tracklets(snapshot, serials)
    return [
        (
            each,
            [jpeg for jpeg, shot in zip(whole.pictures, whole.shots, strict=True) if shot.quality >= CLEAN],
        )
        for each, whole in zip(tracklets, with_crops(snapshot, tracklets), strict=True)
    ]
