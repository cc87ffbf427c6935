"""Fitting a calibration, and finding out on held-out people whether it helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stages.calibration.examples import Examples
from stages.calibration.fitting import fit
from stages.calibration.habits import fit_theta, usual_travel
from stages.calibration.record import Calibration
from stages.errors import ReidError
from stages.matching.site_space import SiteSpace
from stages.metric.pairs import check_finite

FEWEST_PEOPLE, FEWEST_STRANGER_PAIRS = 30, 100
_FOLDS = 3
_FEWEST_HANDOFFS = 20
_LEAST_GAIN = 1.02
# As many as the matcher learns its space from.
_RECENT = 300
_MODEL_FALSE_MATCH_RATE = 0.01


class TooLittle(ReidError):
    """The footage cannot support a calibration."""


@dataclass(frozen=True)
class PairScores:
    """Cosines of held-out pairs in the matcher's space. `unplaced` are the strangers' before that space."""

    strangers: np.ndarray
    tracks: np.ndarray
    handoffs: np.ndarray
    unplaced: np.ndarray

    def deviations(self, cosines: np.ndarray) -> np.ndarray:
        return (cosines - self.strangers.mean()) / max(self.strangers.std(), 1e-6)

    def bar(self, false_match_rate: float) -> float:
        """The deviations that this share of strangers exceed."""
        return float(np.quantile(self.deviations(self.strangers), 1 - false_match_rate))

    def found(self, cosines: np.ndarray, false_match_rate: float) -> float | None:
        return float(np.mean(self.deviations(cosines) > self.bar(false_match_rate))) if len(cosines) else None

    @property
    def separation(self) -> float:
        """How far the harder half of true pairs stands above strangers. A few hand-offs do not count."""
        kinds = [self.tracks, self.handoffs] if len(self.handoffs) >= _FEWEST_HANDOFFS else [self.tracks]
        return float(np.mean([np.sort(self.deviations(kind))[: len(kind) // 2 + 1].mean() for kind in kinds]))


@dataclass(frozen=True)
class Checked:
    calibration: Calibration
    before: PairScores
    after: PairScores

    @property
    def better(self) -> bool:
        return self.after.separation > _LEAST_GAIN * max(self.before.separation, 0)


def calibrate(
    examples: Examples, model: str, false_match_rate: float = 0.01, kinds: Sequence[str] = ("xqda", "kxqda")
) -> Checked:
    """Fits the kind of metric that does best on held-out people. "Before" is without any calibration."""
    folds = _folds(examples, false_match_rate)
    after = {kind: _held_out(examples, folds, model, kind) for kind in kinds}
    kind = max(after, key=lambda each: after[each].separation)
    fitted = fit(examples, model, kind)
    calibration = replace(
        fitted,
        threshold=float(np.quantile(after[kind].unplaced, 1 - _MODEL_FALSE_MATCH_RATE)),
        deviations=after[kind].bar(false_match_rate),
        theta=fit_theta(examples, fitted.place(examples.means, examples.cameras)),
        travel=usual_travel(examples),
    )
    return Checked(calibration, _held_out(examples, folds, model, None), after[kind])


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
    pairs = sum(int(examples.take(fold).strangers.sum()) for fold in folds)
    if pairs < (needed := max(FEWEST_STRANGER_PAIRS, round(1 / false_match_rate))):
        raise TooLittle(f"It takes {needed} pairs of tracks of people seen together, and there are {pairs}.")
    if not all(any(len(shots) > 1 for shots in examples.take(fold).shots) for fold in folds):
        raise TooLittle("The tracks are too short to have an early and a late part.")
    return folds


def _held_out(examples: Examples, folds: list[np.ndarray], model: str, kind: str | None) -> PairScores:
    parts = []
    for fold in folds:
        known, held = examples.take(~fold), examples.take(fold)
        look = fit(known, model, kind).place if kind else lambda vectors, _: vectors
        # The matcher's space is learned from the latest tracks, among which are those being matched.
        recent = held.take(np.arange(len(held)) >= len(held) - _RECENT)
        space = SiteSpace(look(recent.means, recent.cameras), recent.people, recent.cameras)
        *halves, cameras = held.halves()
        early, late = (space.place(look(half, cameras), cameras) for half in halves)
        unplaced = look(held.means, held.cameras)
        cosines = (placed := space.place(unplaced, held.cameras)) @ placed.T
        strangers = held.strangers
        parts.append(
            (
                cosines[strangers],
                np.vecdot(early, late),
                cosines[held.matched],
                (unplaced @ unplaced.T)[strangers],
            )
        )
    return PairScores(*map(np.concatenate, zip(*parts, strict=True)))
