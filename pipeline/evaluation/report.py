"""The result of an evaluation, printed as a table or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rich.table import Table

from pipeline.terminal import console
from stages.ranking import Ranking

RANKS = (1, 5, 10, 20)
CMC_LENGTH = 50


@dataclass(frozen=True)
class Row:
    """One method's scores: the mean of its trials, each of which counts alike.

    Attributes:
        trials: one ranking for each split, view or condition.
        group: the heading of an ablation or a sweep.
        details: anything else for the JSON, such as a swept value.
    """

    name: str
    trials: Sequence[Ranking]
    group: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    def rank(self, k: int) -> float:
        """The share of queries with a right answer by this rank. It is in percent, as are all scores here."""
        return 100 * float(np.mean([trial.rank(k) for trial in self.trials]))

    @property
    def mean_ap(self) -> float:
        return 100 * float(np.mean([trial.mean_ap for trial in self.trials]))

    @property
    def cmc(self) -> list[float]:
        length = min(CMC_LENGTH, max(len(trial.cmc) for trial in self.trials))
        return [self.rank(k) for k in range(1, length + 1)]

    def scores(self) -> dict[str, float]:
        return {f"rank{k}": round(self.rank(k), 2) for k in RANKS} | {"map": round(self.mean_ap, 2)}

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "group": self.group,
            **self.scores(),
            "rank1_by_trial": [round(100 * trial.rank(1), 2) for trial in self.trials],
            "queries_by_trial": [trial.queries for trial in self.trials],
            "cmc": [round(share, 2) for share in self.cmc],
            **self.details,
        }


@dataclass(frozen=True)
class Split:
    """Who was fitted on and who was tested in one trial. `seed` is None where the protocol fixes them."""

    train_people: Sequence[str]
    test_people: Sequence[str]
    seed: int | None = None


@dataclass(frozen=True)
class Report:
    """The result of one evaluation.

    Attributes:
        rows: the first is the headline; the others are ablations and sweeps.
        weights: each model's fingerprint, by its name.
        precision: the arithmetic that each model ran in, by its name.
        seen_test_people: test people that the weights were trained on; see `seen_in_training`.
    """

    dataset: str
    protocol: str
    rows: Sequence[Row]
    splits: Sequence[Split] = ()
    weights: Mapping[str, str] = field(default_factory=dict)
    precision: Mapping[str, str] = field(default_factory=dict)
    seen_test_people: Sequence[str] = ()
    notes: Sequence[str] = ()

    def as_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "protocol": self.protocol,
            "method": self.rows[0].name,
            **self.rows[0].scores(),
            "weights": dict(self.weights),
            "precision": dict(self.precision),
            "trained_on_test_people": list(self.seen_test_people),
            "notes": self._all_notes(),
            "rows": [row.as_dict() for row in self.rows],
            "seeds": [split.seed for split in self.splits if split.seed is not None],
            "splits": [
                {"seed": split.seed, "train": list(split.train_people), "test": list(split.test_people)}
                for split in self.splits
            ],
        }

    def show(self, as_json: bool = False) -> None:
        """Prints the report on stdout."""
        if as_json:
            print(json.dumps(self.as_dict()))
            return
        console.print(f"{self.dataset}: {self.protocol}")
        console.print(self._table())
        for note in self._all_notes():
            console.print(note)

    def _table(self) -> Table:
        table = Table()
        table.add_column("Method", overflow="fold")
        for heading in (*(f"Rank {k}" for k in RANKS), "mAP"):
            table.add_column(heading, justify="right")
        group = ""
        for row in self.rows:
            if row.group != group:
                group = row.group
                table.add_section()
                table.add_row(group, style="bold")
            table.add_row(row.name, *(f"{score:.1f}" for score in row.scores().values()))
        return table

    def _all_notes(self) -> list[str]:
        if not self.seen_test_people:
            return list(self.notes)
        warning = (
            f"Warning: the weights were trained on {len(self.seen_test_people)} of the test people, "
            "so these scores are too high."
        )
        return [*self.notes, warning]


def seen_in_training(
    trained_on: Mapping[str, Sequence[str]], layout: str, splits: Iterable[Split]
) -> list[str]:
    """The test people of any split that a model's `trained_on` lists under this layout."""
    tested = {person for split in splits for person in split.test_people}
    return sorted(tested.intersection(trained_on.get(layout, ())))
