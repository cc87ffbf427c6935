"""Constrained clustering: groups of sightings in, people out."""

from dataclasses import dataclass

import numpy as np

from stages.matching import model

K = dict(stick=1., merge=1., join=0.)
_MOST_MOVES = 20


@dataclass
class Problem:
    """N groups, each of which is one person, and the model's sums between them.

    Attributes:
        present: the identity that each has now, or 0. Keeping it is worth a little, so that numbers last.
    """

    sums: np.ndarray
    site: model.SiteFacts
    present: np.ndarray

    def solve(self) -> np.ndarray:
        """A label for each group. The likeliest pairs are joined first, and then single groups may move."""
        labels = np.arange(len(self.present))
        while len(pairs := self._best_pairs(labels)):
            for kept, joined in pairs.tolist():
                labels[labels == joined] = kept
            labels = _compact(labels)
        for _ in range(_MOST_MOVES + len(labels) // 4):
            everyone = np.arange(len(labels))
            odds = self.odds(np.eye(len(labels), dtype=np.float32), labels) + self._inertia(labels)
            odds = np.column_stack([odds, np.zeros(len(labels))])
            alone = np.bincount(labels)[labels] == 1
            gains = odds.max(axis=1) - np.where(alone, 0, odds[everyone, labels])
            if gains[mover := gains.argmax()] < 0.1:
                break
            labels[mover] = odds[mover].argmax()
            labels = _compact(labels)
        return labels

    def _best_pairs(self, labels: np.ndarray) -> np.ndarray:
        """The clusters that are each other's best, and more likely one person than not."""
        members = _members(labels)
        sums = members @ self.sums @ members.T
        lengths = np.sqrt(np.maximum(sums[model.LIKENESS].diagonal(), 1e-6))
        odds = model.log_odds(sums, lengths[:, None] * lengths, self.site) + self._inertia(labels, members)
        np.fill_diagonal(odds, -np.inf)
        best, own = odds.argmax(axis=1), np.arange(len(odds))
        # A weak pair waits, since the strong ones may yet give either of them a better partner.
        strong = odds[own, best] > max(0, min(odds.max() - 2, odds.max() / 2))
        return np.column_stack([own, best])[(best[best] == own) & (own < best) & strong]

    def _inertia(self, labels: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        same = ((self.present[:, None] == self.present) & (self.present > 0)).astype(np.float32)
        np.fill_diagonal(same, 0)
        members, known = _members(labels), (self.present > 0).astype(np.float32)
        shared = same @ members.T if rows is None else rows @ same @ members.T
        both = ((known if rows is None else rows @ known)[:, None] > 0) & (members @ known > 0)
        return np.where(shared > 0, K['stick'], -K['merge'] * both - K['join'])

    def against(self, rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums and lengths from sets of groups to each cluster, without the set's own part of it.

        `rows` marks the groups of each set, which lie in one cluster. A length is NaN if nothing is left.
        """
        members, reach = _members(labels), rows @ self.sums
        inside, own = rows @ members.T, np.vecdot(reach, rows)[..., None]
        sums = reach @ members.T - own * (inside > 0)
        squares = np.vecdot(members @ self.sums[model.LIKENESS], members)
        squares = squares - (2 * sums[model.LIKENESS] + own[model.LIKENESS]) * (inside > 0)
        lengths = np.sqrt(np.maximum(own[model.LIKENESS], 1e-6) * np.maximum(squares, 1e-6))
        sums[model.WALK_QUALITY :] = np.maximum(sums[model.WALK_QUALITY :], 0)
        return sums, np.where(inside < members.sum(axis=1), lengths, np.nan)

    def odds(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        sums, lengths = self.against(rows, labels)
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(lengths), -np.inf, model.log_odds(sums, lengths, self.site))


def probabilities(odds: np.ndarray) -> np.ndarray:
    """Of each cluster along the last axis. What they leave of 1 is that of someone new."""
    return np.exp(odds - np.logaddexp.reduce(odds, axis=-1, keepdims=True, initial=0))


def _members(labels: np.ndarray) -> np.ndarray:
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)


def _compact(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
