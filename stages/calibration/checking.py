"""Fitting a calibration, and finding out on held-out people whether it helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stages.calibration.examples import Examples
from stages.calibration.fitting import confident_pairs, fit
from stages.calibration.handoffs import fit_theta, usual_travel
from stages.errors import ReidError
from stages.matching.calibration import Z_SCORE_OFFSET, Calibration
from stages.matching.whitening import Whitening
from stages.metric.pairs import check_finite

FEWEST_PEOPLE, FEWEST_IMPOSTOR_PAIRS = 30, 100
_FOLDS = 3
_FEWEST_HANDOFFS = 20
# As a share of the separation.
_LEAST_GAIN = 0.025
# As many as the matcher learns its space from.
_RECENT = 300
_MODEL_FALSE_MATCH_RATE = 0.01


class TooLittle(ReidError):
    """The footage cannot support a calibration."""


@dataclass(frozen=True)
class PairScores:
    """Cosines of held-out pairs in the matcher's space. `unplaced` are the impostors' before that space."""

    impostors: np.ndarray
    tracks: np.ndarray
    handoffs: np.ndarray
    unplaced: np.ndarray

    def z_scores(self, cosines: np.ndarray) -> np.ndarray:
        return (cosines - self.impostors.mean()) / max(self.impostors.std(), 1e-6)

    def bar(self, false_match_rate: float) -> float:
        """The z-score that this share of impostors exceed."""
        return float(np.quantile(self.z_scores(self.impostors), 1 - false_match_rate))

    def found(self, cosines: np.ndarray, false_match_rate: float) -> float | None:
        return float(np.mean(self.z_scores(cosines) > self.bar(false_match_rate))) if len(cosines) else None

    @property
    def separation(self) -> float:
        """How far the harder half of true pairs stands above impostors, as a z-score.

        The halves of one track share a camera's look, so they decide only where hand-offs are few.
        """
        pairs = self.handoffs if len(self.handoffs) >= _FEWEST_HANDOFFS else self.tracks
        return float(np.sort(self.z_scores(pairs))[: len(pairs) // 2 + 1].mean())


@dataclass(frozen=True)
class Checked:
    calibration: Calibration
    before: PairScores
    after: PairScores
    false_match_rate: float

    @property
    def better(self) -> bool:
        return _gain(self.before, self.after, self.false_match_rate) > _LEAST_GAIN * max(
            2, self.before.separation
        )


def _gain(before: PairScores, after: PairScores, false_match_rate: float) -> float:
    """In separation. It counts for nothing if fewer track halves or hand-offs are matched."""
    for old, new in ((before.tracks, after.tracks), (before.handoffs, after.handoffs)):
        if (after.found(new, false_match_rate) or 0) < (before.found(old, false_match_rate) or 0):
            return min(0, after.separation - before.separation)
    return after.separation - before.separation


def calibrate(
    examples: Examples, model: str, false_match_rate: float = 0.01, kinds: Sequence[str] = ("xqda", "kxqda")
) -> Checked:
    """Fits the kind of metric that gains most on held-out people. "Before" is without any calibration.

    The rate is the most that appearance alone may let through, of pairs of impostors.
    """
    folds = _folds(examples, false_match_rate)
    plain = [_look_at(examples, fold, model, None) for fold in folds]
    compared = {
        kind: _compare(plain, [_look_at(examples, fold, model, kind) for fold in folds]) for kind in kinds
    }
    kind = max(compared, key=lambda each: _gain(*compared[each], false_match_rate))
    (before, after), fitted = compared[kind], fit(examples, model, kind)
    calibration = replace(
        fitted,
        threshold=float(np.quantile(after.unplaced, 1 - _MODEL_FALSE_MATCH_RATE)),
        stored_z_score=after.bar(false_match_rate) - Z_SCORE_OFFSET,
        theta=fit_theta(examples, fitted.place(examples.means, examples.cameras)),
        travel=usual_travel(examples),
    )
    return Checked(calibration, before, after, false_match_rate)


def _folds(examples: Examples, false_match_rate: float) -> list[np.ndarray]:
    """Masks of the tracks of each third of the people. Those who came together are held out together."""
    order = {person: place for place, person in enumerate(dict.fromkeys(examples.people))}
    if len(order) < FEWEST_PEOPLE:
        raise TooLittle(f"It takes clear tracks of {FEWEST_PEOPLE} people, and there are {len(order)}.")
    check_finite(examples.means)
    if np.ptp(examples.means, axis=0).max() < 1e-6:
        raise TooLittle("Every track has the same vector. Are the pictures constant?")
    fold_of = np.array([order[person] * _FOLDS // len(order) for person in examples.people])
    folds = [fold_of == fold for fold in range(_FOLDS)]
    pairs = sum(int(examples.take(fold).impostors.sum()) for fold in folds)
    if pairs < (needed := max(FEWEST_IMPOSTOR_PAIRS, round(1 / false_match_rate))):
        raise TooLittle(f"It takes {needed} pairs of tracks of people seen together, and there are {pairs}.")
    if not all(any(len(shots) > 1 for shots in examples.take(fold).shots) for fold in folds):
        raise TooLittle("The tracks are too short to have an early and a late part.")
    return folds


@dataclass(frozen=True)
class _Seen:
    """Held-out tracks under one calibration: all cosines, and those between each track's halves."""

    held: Examples
    cosines: np.ndarray
    unplaced: np.ndarray
    halves: np.ndarray


def _look_at(examples: Examples, fold: np.ndarray, model: str, kind: str | None) -> _Seen:
    held = examples.take(fold)
    look = fit(examples.take(~fold), model, kind).place if kind else lambda vectors, _: vectors
    unplaced = look(held.means, held.cameras)
    # The matcher's space is learned from the latest tracks, among which are those being matched.
    space = Whitening(unplaced[-_RECENT:], held.people[-_RECENT:], held.cameras[-_RECENT:])
    *halves, cameras = held.halves()
    early, late = (space.place(look(half, cameras), cameras) for half in halves)
    placed = space.place(unplaced, held.cameras)
    return _Seen(held, placed @ placed.T, unplaced @ unplaced.T, np.vecdot(early, late))


def _compare(before: list[_Seen], after: list[_Seen]) -> tuple[PairScores, PairScores]:
    """Each side flatters the hand-offs that it finds, so both are scored on those that either finds."""
    handoffs = [
        old.held.confirmed | confident_pairs(old.cosines, old.held) | confident_pairs(new.cosines, new.held)
        for old, new in zip(before, after, strict=True)
    ]

    def scores(folds: list[_Seen]) -> PairScores:
        parts = [
            (
                each.cosines[each.held.impostors],
                each.halves,
                each.cosines[pairs],
                each.unplaced[each.held.impostors],
            )
            for each, pairs in zip(folds, handoffs, strict=True)
        ]
        return PairScores(*map(np.concatenate, zip(*parts, strict=True)))

    return scores(before), scores(after)
