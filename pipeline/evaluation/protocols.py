"""Each image data set's protocol: which samples train, which ask, and which answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.datasets import layouts, two_views
from pipeline.datasets.samples import Sample
from pipeline.evaluation.report import Split
from stages.errors import InputError

Samples = Sequence[Sample]
Random = np.random.Generator


@dataclass(frozen=True)
class Trial:
    """One split of an image data set.

    With `by_person`, people are ranked instead of samples, by their samples' mean distance.
    """

    train: Samples
    queries: Samples
    gallery: Samples
    by_person: bool = False

    def split(self, seed: int) -> Split:
        return Split(people_of(self.train), people_of([*self.queries, *self.gallery]), seed)


@dataclass(frozen=True)
class Protocol:
    """Each seed shuffles the people of `samples`. The first of them train, and the last are tested.

    Attributes:
        arrange: makes the trial from the training people's samples and the test people's.
        test_people: how many are tested; by default, all who do not train.
    """

    dataset: str
    description: str
    samples: Samples
    arrange: Callable[[Samples, Samples, Random], Trial]
    train_people: int
    seeds: Sequence[int] = range(10)
    test_people: int | None = None

    def trials(self) -> list[Trial]:
        people = people_of(self.samples)
        if not 0 <= self.train_people <= len(people):
            raise InputError(f"Cannot train on {self.train_people} people: the data has {len(people)}.")
        first_tested = self.train_people if self.test_people is None else len(people) - self.test_people
        trials = []
        for seed in self.seeds:
            random = np.random.default_rng(seed)
            place = {people[index]: place for place, index in enumerate(random.permutation(len(people)))}
            train = [sample for sample in self.samples if place[sample.person] < self.train_people]
            test = [sample for sample in self.samples if place[sample.person] >= first_tested]
            trials.append(self.arrange(train, test, random))
        if not all(trial.queries and trial.gallery for trial in trials):
            raise InputError(
                f"Training on {self.train_people} of {len(people)} people leaves no queries or no gallery."
            )
        return trials


def people_of(samples: Samples) -> list[str]:
    return sorted({sample.person for sample in samples})


def viper(root: Path) -> Protocol:
    return _halves("viper", "random splits, cam_a against cam_b", two_views.viper(root), _first_view_asks)


def prid450s(root: Path) -> Protocol:
    return _halves(
        "prid450s", "random splits, cam_a against cam_b", two_views.prid450s(root), _first_view_asks
    )


def cuhk01(root: Path, shots: str = "single-shot") -> Protocol:
    """Gives CUHK01's trials. `shots` is single-shot, multi-shot or paper."""
    samples = layouts.cuhk01(root)
    if shots == "multi-shot":
        description = "random splits, multi-shot"
        return Protocol("cuhk01", description, samples, _multi_shot, len(people_of(samples)) // 2)
    if shots == "paper":
        return _halves(
            "cuhk01", "random splits, one image a view in training too", samples, _one_shot_throughout
        )
    return _halves("cuhk01", "random splits, single-shot", samples, _single_shot)


def market1501(root: Path, training: bool) -> Protocol:
    """The official split. The training folder is needed only with `training`."""
    queries, gallery = (layouts.market1501(root, folder) for folder in ("query", "bounding_box_test"))
    samples = layouts.market1501(root) if training else []

    def arrange(train: Samples, _: Samples, __: Random) -> Trial:
        return Trial(train, queries, gallery)

    description = "the official split, single query, no re-ranking"
    return Protocol("market1501", description, samples, arrange, len(people_of(samples)), seeds=[0])


def folders(root: Path, training: bool) -> Protocol:
    """A user's own people. Without `training`, all of them are tested, once."""
    samples = layouts.folders(root)
    if len(_visits(samples)) == len(people_of(samples)):
        raise InputError(f"Nobody in {root} is seen by two cameras. Expected: {layouts.FOLDERS_LAYOUT}")
    if training:
        return _halves("folders", "random splits, each sample against all others", samples, _everyone_asks)
    return Protocol("folders", "each sample against all others", samples, _everyone_asks, 0, seeds=[0])


def _halves(
    dataset: str, description: str, samples: Samples, arrange: Callable[[Samples, Samples, Random], Trial]
) -> Protocol:
    return Protocol(dataset, description, samples, arrange, (len(people_of(samples)) + 1) // 2)


def _everyone_asks(train: Samples, test: Samples, _: Random) -> Trial:
    return Trial(train, test, test)


def _first_view_asks(train: Samples, test: Samples, _: Random) -> Trial:
    return Trial(train, *_by_view(test))


def _single_shot(train: Samples, test: Samples, random: Random) -> Trial:
    return Trial(train, *_by_view(_one_shot(test, random)))


def _one_shot_throughout(train: Samples, test: Samples, random: Random) -> Trial:
    return _single_shot(_one_shot(train, random), test, random)


def _multi_shot(train: Samples, test: Samples, _: Random) -> Trial:
    return Trial(train, *_by_view(test), by_person=True)


def _by_view(samples: Samples) -> tuple[Samples, Samples]:
    first = min((sample.camera for sample in samples), default="")
    return [s for s in samples if s.camera == first], [s for s in samples if s.camera != first]


def _one_shot(samples: Samples, random: Random) -> Samples:
    return [shots[random.integers(len(shots))] for shots in _visits(samples)]


def _visits(samples: Samples) -> list[list[Sample]]:
    """The samples of each person in each camera."""
    visits = defaultdict(list)
    for sample in samples:
        visits[sample.person, sample.camera].append(sample)
    return list(visits.values())
