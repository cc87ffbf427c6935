"""The tracks that a calibration learns from, and what is known of them without labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stages.matching.tracklet import Tracklet
from stages.vectors import unit

# An operator's word on two sightings: their ids, and whether they are one person.
Verdict = tuple[str, str, bool]


@dataclass(frozen=True)
class Examples:
    """N tracks. The matrices are N × N, and true above the diagonal only.

    Attributes:
        shots: each track's vectors, in the order of time.
        impostors: tracks seen at once by one camera, or told apart by an operator.
        confirmed: hand-offs that an operator confirmed.
        matched: those, and the hand-offs that stand unchallenged.
    """

    tracklets: list[Tracklet]
    shots: list[np.ndarray]
    impostors: np.ndarray
    confirmed: np.ndarray
    matched: np.ndarray

    @classmethod
    def of(
        cls, tracklets: Sequence[Tracklet], shots: Sequence[np.ndarray], verdicts: Iterable[Verdict]
    ) -> "Examples":
        place = {tracklet.id: index for index, tracklet in enumerate(tracklets)}

        def marked(pairs: Iterable[tuple[str, str | None]]) -> np.ndarray:
            matrix = np.zeros((len(tracklets), len(tracklets)), bool)
            for first, second in pairs:
                if first in place and second in place:
                    matrix[place[first], place[second]] = True
            return np.triu(matrix | matrix.T, 1)

        verdicts = list(verdicts)
        confirmed, rejected = (
            marked((a, b) for a, b, same in verdicts if same == kind) for kind in (True, False)
        )
        together = (
            (tracklet.id, other)
            for tracklet in tracklets
            for other in tracklet.alongside
            if other in place and tracklet.seen_with(tracklets[place[other]])
        )
        impostors = marked(together) | rejected
        matched = (
            marked((tracklet.id, tracklet.came_from) for tracklet in tracklets) | confirmed
        ) & ~rejected
        return cls(list(tracklets), list(shots), impostors, confirmed, matched)

    def __len__(self) -> int:
        return len(self.tracklets)

    def take(self, chosen: np.ndarray) -> "Examples":
        """Gives the examples that the mask `chosen` marks."""
        rows = np.flatnonzero(chosen)
        matrices = (each[np.ix_(rows, rows)] for each in (self.impostors, self.confirmed, self.matched))
        return Examples([self.tracklets[row] for row in rows], [self.shots[row] for row in rows], *matrices)

    @property
    def cameras(self) -> list[str]:
        return [tracklet.camera for tracklet in self.tracklets]

    @property
    def people(self) -> list[int | str]:
        return [tracklet.person for tracklet in self.tracklets]

    @property
    def means(self) -> np.ndarray:
        return np.array([tracklet.appearance for tracklet in self.tracklets])

    def halves(self) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """The early and the late part of each track that has two, and its camera."""
        long = [
            (shots, tracklet.camera)
            for shots, tracklet in zip(self.shots, self.tracklets, strict=True)
            if len(shots) > 1
        ]
        parts = unit(
            np.array([[half.mean(axis=0) for half in np.array_split(shots, 2)] for shots, _ in long])
        )
        return parts[:, 0], parts[:, 1], [camera for _, camera in long]
