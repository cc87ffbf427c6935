"""Hand-off precision, recall and delay."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.evaluation.site_labels import Labels
from pipeline.events import Event

_LEAST_FRAMES = 10
_VISIT_GAP_SECONDS = 1.0
# An alert may show someone at the edge, before or after enough of them is inside to count.
_SLACK_SECONDS = 1.0


@dataclass(frozen=True)
class Clock:
    """When a camera's frames were taken. Without `spans`, as a summary has them, it has no gaps."""

    start: float
    fps: float
    spans: Sequence[Mapping[str, Any]] = ()

    def time(self, frames: Any) -> Any:
        """Takes a frame's number, or an array of them."""
        return np.interp(frames, *self._known) if self.spans else self.start + (frames - 1) / self.fps

    @cached_property
    def _known(self) -> tuple[np.ndarray, np.ndarray]:
        frames = [span[end] for span in self.spans for end in ("first_frame", "last_frame")]
        times = [
            datetime.fromisoformat(span[end]).timestamp() for span in self.spans for end in ("start", "end")
        ]
        return np.array(frames), np.array(times)


@dataclass
class Visit:
    person: int
    camera: str
    first_frame: int
    last_frame: int
    delays: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Handoffs:
    """A hand-off that a correction withdrew still counts, since an operator saw it."""

    right: list[Event]
    wrong: list[Event]
    arrivals: list[Visit]

    @property
    def missed(self) -> list[Visit]:
        return [arrival for arrival in self.arrivals if not arrival.delays]

    def scores(self) -> dict[str, float | None]:
        alerts, found = len(self.right) + len(self.wrong), len(self.arrivals) - len(self.missed)
        delays = [arrival.delays[0] for arrival in self.arrivals if arrival.delays]
        return {
            "precision": round(100 * len(self.right) / alerts, 1) if alerts else None,
            "recall": round(100 * found / len(self.arrivals), 1) if self.arrivals else None,
            "handoffs": alerts,
            "right_handoffs": len(self.right),
            "arrivals": len(self.arrivals),
            "found_arrivals": found,
            "repeated_alerts": sum(len(arrival.delays) > 1 for arrival in self.arrivals),
            "median_delay_seconds": round(float(np.median(delays)), 2) if delays else None,
        }


def true_arrivals(labels: Mapping[str, Labels], clocks: Mapping[str, Clock]) -> list[Visit]:
    """Visits of ten frames or more whose person's previous such visit was on another camera."""
    visits = defaultdict(list)
    for camera, own in labels.items():
        for person in np.unique(own.people).tolist():
            frames = own.frames[(own.people == person) & own.counts]
            for run in np.split(
                frames, 1 + np.flatnonzero(np.diff(frames) > _VISIT_GAP_SECONDS * clocks[camera].fps)
            ):
                if len(run) >= _LEAST_FRAMES:
                    visits[person].append(Visit(person, camera, int(run[0]), int(run[-1])))
    arrivals = []
    for each in visits.values():
        each.sort(key=lambda visit: clocks[visit.camera].time(visit.first_frame))
        arrivals += [visit for index, visit in enumerate(each[1:]) if each[index].camera != visit.camera]
    return arrivals


def judge_handoffs(
    events: Sequence[Event], labels: Mapping[str, Labels], clocks: Mapping[str, Clock]
) -> Handoffs:
    judged = Handoffs([], [], true_arrivals(labels, clocks))
    for event in (event for event in events if event["type"] == "handoff"):
        source, person = (
            labels[s["camera"]].person_at(s["frame"], s["box"]) for s in (event["from"], event["to"])
        )
        if person is None or person != source:
            judged.wrong.append(event)
            continue
        judged.right.append(event)
        camera, frame = event["to"]["camera"], event["to"]["frame"]
        slack = _SLACK_SECONDS * clocks[camera].fps
        for visit in judged.arrivals:
            if (visit.person, visit.camera) == (
                person,
                camera,
            ) and visit.first_frame - slack <= frame <= visit.last_frame + slack:
                visit.delays.append(
                    datetime.fromisoformat(event["time"]).timestamp()
                    - float(clocks[camera].time(visit.first_frame))
                )
                break
    return judged
