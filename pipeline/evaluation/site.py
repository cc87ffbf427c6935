"""Scoring a replay's output folder against labels."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.box_files import BoxTable
from pipeline.evaluation.site_handoffs import Clock, Handoffs, judge_handoffs
from pipeline.evaluation.site_labels import Labels, labels_from_rows, read_labels
from pipeline.evaluation.site_tracking import tracking_scores
from pipeline.mot import mot_path
from pipeline.service.event_file import EventFile
from stages.errors import InputError


@dataclass(frozen=True)
class JudgedReplay:
    out: Path
    truth: dict[str, Labels]
    found: dict[str, Labels]
    handoffs: Handoffs

    @classmethod
    def read(cls, out: Path, labels: Path) -> "JudgedReplay":
        if not (out / "mot").is_dir() or not (out / "summary.json").is_file():
            raise InputError(
                f"{out} is not a finished replay's --out folder: it needs summary.json and mot/."
            )
        cameras = json.loads((out / "summary.json").read_bytes())["cameras"]
        cameras = {name: camera for name, camera in cameras.items() if camera["frames"]}
        starts = {
            name: datetime.fromisoformat(c["start"]).timestamp() for name, c in cameras.items() if c["start"]
        }
        clocks = {
            name: Clock(starts.get(name, min(starts.values(), default=0)), c["fps"], c.get("spans", ()))
            for name, c in cameras.items()
        }
        truth = read_labels(labels, {name: camera["view"] for name, camera in cameras.items()})
        if not any(each.counts.any() for each in truth.values()):
            raise InputError(f"{labels} labels nobody whom these cameras can see.")
        found = {name: labels_from_rows(BoxTable.read(mot_path(out, name)).rows) for name in cameras}
        events = list(EventFile(out))
        return cls(out, truth, found, judge_handoffs(events, truth, clocks))

    def scores(self) -> dict[str, Any]:
        return (
            tracking_scores((self.truth[name], self.found[name]) for name in self.truth)
            | self.handoffs.scores()
        )
