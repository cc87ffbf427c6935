"""The tracks that a calibration learns from, and what is known of them without labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stages.matching.entry import Entry
from stages.vectors import unit

# An operator's word on two sightings: their ids, and whether they are one person.
Verdict = tuple[str, str, bool]


@dataclass(frozen=True)
class Examples:
    """N tracks. The matrices are N × N, and true above the diagonal only.

    Attributes:
        shots: each track's vectors, in the order of time.
        strangers: tracks seen at once by one camera, or told apart by an operator.
        confirmed: hand-offs that an operator confirmed.
        matched: those, and the hand-offs that stand unchallenged.
    """

    entries: list[Entry]
    shots: list[np.ndarray]
    strangers: np.ndarray
    confirmed: np.ndarray
    matched: np.ndarray

    @classmethod
    def of(
        cls, entries: Sequence[Entry], shots: Sequence[np.ndarray], verdicts: Iterable[Verdict]
    ) -> "Examples":
        place = {entry.id: index for index, entry in enumerate(entries)}

        def marked(pairs: Iterable[tuple[str, str | None]]) -> np.ndarray:
            matrix = np.zeros((len(entries), len(entries)), bool)
            for first, second in pairs:
                if first in place and second in place:
                    matrix[place[first], place[second]] = True
            return np.triu(matrix | matrix.T, 1)

        verdicts = list(verdicts)
        confirmed, rejected = (
            marked((a, b) for a, b, same in verdicts if same == kind) for kind in (True, False)
        )
        together = (
            (entry.id, other)
            for entry in entries
            for other in entry.alongside
            if other in place and entry.seen_with(entries[place[other]])
        )
        strangers = marked(together) | rejected
        matched = (marked((entry.id, entry.came_from) for entry in entries) | confirmed) & ~rejected
        return cls(list(entries), list(shots), strangers, confirmed, matched)

    def __len__(self) -> int:
        return len(self.entries)

    def take(self, chosen: np.ndarray) -> "Examples":
        """`chosen` is a mask."""
        rows = np.flatnonzero(chosen)
        matrices = (each[np.ix_(rows, rows)] for each in (self.strangers, self.confirmed, self.matched))
        return Examples([self.entries[row] for row in rows], [self.shots[row] for row in rows], *matrices)

    @property
    def cameras(self) -> list[str]:
        return [entry.camera for entry in self.entries]

    @property
    def people(self) -> list[int | str]:
        return [entry.person for entry in self.entries]

    @property
    def means(self) -> np.ndarray:
        return np.array([entry.appearance for entry in self.entries])

    def halves(self) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """The early and the late part of each track that has two, and its camera."""
        long = [
            (shots, entry.camera)
            for shots, entry in zip(self.shots, self.entries, strict=True)
            if len(shots) > 1
        ]
        parts = unit(
            np.array([[half.mean(axis=0) for half in np.array_split(shots, 2)] for shots, _ in long])
        )
        return parts[:, 0], parts[:, 1], [camera for _, camera in long]
