"""Constrained clustering: groups of sightings in, people out."""

import numpy as np

from stages.matching import model

# The log odds in favour of staying with the present identity.
_INERTIA = 1.0
_MOST_MOVES = 20


class Problem:
    """N groups, each of which is one person, and the model's sums between them.

    `present` is the identity that each has now, or 0. Keeping it is worth a little, so that numbers last.
    `sizes` count their sightings. Two people who are often about at once are not more likely one for that,
    so EXPECTED is taken for each sighting of the smaller.
    """

    def __init__(
        self, sums: np.ndarray, site: model.SiteFacts, present: np.ndarray, sizes: np.ndarray
    ) -> None:
        self.sums, self._site, self._sizes = sums, site, sizes
        self._same = ((present[:, None] == present) & (present > 0)).astype(np.float32)
        np.fill_diagonal(self._same, 0)

    def present_labels(self) -> np.ndarray:
        return _compact((self._same + np.eye(len(self._same))).argmax(axis=1))

    def solve(self, afresh: bool) -> np.ndarray:
        """A label for each group. The likeliest pairs are joined first, and then single groups may move.

        Starting from the present identities is quicker, but only starting `afresh` can halve one.
        """
        labels = np.arange(len(self._same)) if afresh else self.present_labels()
        while len(pairs := self._best_pairs(labels)):
            for kept, joined in pairs.tolist():
                labels[labels == joined] = kept
            labels = _compact(labels)
        everyone = np.arange(len(labels))
        for _ in range(_MOST_MOVES + len(labels) // 4):
            inertia = _INERTIA * (self._same @ _members(labels).T > 0)
            odds = np.column_stack([self.odds(None, labels) + inertia, np.zeros(len(labels))])
            gains = odds.max(axis=1) - np.where(np.bincount(labels)[labels] == 1, 0, odds[everyone, labels])
            if gains[mover := gains.argmax()] < 0.1:
                break
            labels[mover] = odds[mover].argmax()
            labels = _compact(labels)
        return labels

    def _best_pairs(self, labels: np.ndarray) -> np.ndarray:
        """The clusters that are each other's best, and more likely one person than not."""
        members = _members(labels)
        sums = members @ self.sums @ members.T
        sizes = members @ self._sizes
        sums[model.EXPECTED] /= np.minimum(sizes[:, None], sizes)
        lengths = np.sqrt(np.maximum(sums[model.LIKENESS].diagonal(), 1e-6))
        odds = model.log_odds(sums, lengths[:, None] * lengths, self._site)
        odds += _INERTIA * (members @ self._same @ members.T > 0)
        np.fill_diagonal(odds, -np.inf)
        if (top := odds.max()) <= 0:
            return np.empty((0, 2), int)
        best, own = odds.argmax(axis=1), np.arange(len(odds))
        # A weak pair waits, since the strong ones may yet give either of them a better partner.
        strong = odds[own, best] > max(0, min(top - 2, top / 2))
        return np.column_stack([own, best])[(best[best] == own) & (own < best) & strong]

    def against(self, rows: np.ndarray | None, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums and lengths from sets of groups to each cluster, without the set's own part of it.

        `rows` marks the groups of each set, which lie in one cluster. Without it, each group is a set.
        A length is NaN if nothing is left.
        """
        members = _members(labels)
        if rows is None:
            reach, inside, own = self.sums, members.T, self.sums.diagonal(0, 1, 2)[..., None]
        else:
            reach, inside = rows @ self.sums, rows @ members.T
            own = np.vecdot(reach, rows)[..., None]
        sums = reach @ members.T - own * (inside > 0)
        squares = np.vecdot(members @ self.sums[model.LIKENESS], members)
        squares = squares - (2 * sums[model.LIKENESS] + own[model.LIKENESS]) * (inside > 0)
        lengths = np.sqrt(np.maximum(own[model.LIKENESS], 1e-6) * np.maximum(squares, 1e-6))
        sizes = self._sizes if rows is None else rows @ self._sizes
        sums[model.EXPECTED] /= np.minimum(sizes[:, None], members @ self._sizes)
        sums[model.WALK_QUALITY :] = np.maximum(sums[model.WALK_QUALITY :], 0)
        return sums, np.where(inside < members.sum(axis=1), lengths, np.nan)

    def odds(self, rows: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
        sums, lengths = self.against(rows, labels)
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(lengths), -np.inf, model.log_odds(sums, lengths, self._site))


def probabilities(odds: np.ndarray) -> np.ndarray:
    """Turns log odds into each cluster's probability, along the last axis. The rest of 1 is someone new."""
    return np.exp(odds - np.logaddexp.reduce(odds, axis=-1, keepdims=True, initial=0))


def _members(labels: np.ndarray) -> np.ndarray:
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)


def _compact(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
