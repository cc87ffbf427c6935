"""Chooses what a film shows: a sighting, an alert, or a person's journey."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from pipeline.events import event_seconds
from pipeline.gallery import codec, tables
from pipeline.gallery.reading import NotFound, facts_of, find_event, missing_event, missing_sighting
from pipeline.gallery.store import Snapshot, numbered
from pipeline.service.journeys import legs
from pipeline.service.views import JsonObject
from stages.errors import InputError
from stages.matching.tracklet import NO_CAMERA

_ALERT_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class Scene:
    """A stretch of one sighting. `path` is N × 5: times, and the box at each in fractions of the frame."""

    sighting: str
    identity: int | None
    camera: str
    start: float
    end: float
    frame_size: tuple[int, int]
    path: np.ndarray

    def box_at(self, time: float) -> np.ndarray:
        return np.array([np.interp(time, self.path[:, 0], side) for side in self.path[:, 1:].T])

    def around(self, moment: float, seconds: float) -> "Scene":
        """At most so many seconds of it, with this moment in them."""
        start = max(self.start, min(moment - seconds / 2, self.end - seconds))
        return replace(self, start=start, end=min(self.end, start + seconds))


def scene_of(snapshot: Snapshot, facts: JsonObject) -> Scene:
    """All of a sighting, from its row."""
    key = [numbered(facts["serial"])]
    path, (stored,) = codec.unpack_path(snapshot.get(tables.PATHS, key)[0]), snapshot.get(tables.TRAILS, key)
    if stored:
        trail = codec.unpack_trail(facts["id"], stored)
        even = np.interp(trail.frames, trail.frames[[0, -1]], (facts["start"], facts["end"]))
        path = np.column_stack([trail.times if len(trail.times) else even, trail.boxes])
    if not len(path):
        path = np.array([[facts["shot"]["time"], *facts["shot"]["box"]]])
    width, height = (max(1, side) for side in facts["frame_size"])
    span = facts["start"], facts["end"]
    fractions = path / (1, width, height, width, height)
    return Scene(facts["id"], facts["identity"], facts["camera"], *span, (width, height), fractions)


def choose_scenes(
    snapshot: Snapshot, sighting: str | None = None, event: str | None = None, identity: int | None = None
) -> list[Scene]:
    if [sighting, event, identity].count(None) != 2:
        raise InputError("Name one sighting, one alert or one person to play.")
    if identity is not None:
        scenes = [
            replace(scene_of(snapshot, facts), start=start) for facts, start in legs(snapshot, identity)
        ]
    elif event is not None:
        scenes = list(_alert(snapshot, event))
    elif facts := facts_of(snapshot, sighting or ""):
        scenes = [scene_of(snapshot, facts)] if facts["camera"] != NO_CAMERA else []
    else:
        raise missing_sighting(sighting or "")
    if not scenes:
        raise NotFound("There is nothing to play, since no stored sighting from a camera shows this.")
    return scenes


def _alert(snapshot: Snapshot, event_id: str) -> Iterator[Scene]:
    """The moment of each picture, but of a rule's alert the moment at which it came to hold."""
    if (logged := find_event(snapshot, event_id)) is None:
        raise missing_event(event_id)
    for side in (each for each in ("from", "to") if each in logged.event):
        place, ruled = logged.event[side], side == "to" and logged.event["type"] == "rule"
        if (facts := facts_of(snapshot, place["sighting"])) and facts["camera"] != NO_CAMERA:
            moment = (
                event_seconds(logged.event) if ruled else datetime.fromisoformat(place["time"]).timestamp()
            )
            yield scene_of(snapshot, facts).around(moment, 2 * _ALERT_SECONDS)
