"""Which events a receiver gets."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import cv2
import numpy as np

from pipeline.events import Event, event_camera, event_seconds
from pipeline.settings.schema import ReceiverSettings
from pipeline.settings.values import time_zone


def zones_of(event: Event, cameras: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The zones in which the person's feet are, in the alert's picture."""
    place = event["to"]
    left, _, right, bottom = place["box"]
    feet = (np.array([(left + right) / 2, bottom]) / np.maximum(place["frame_size"], 1)).clip(0, 1).tolist()
    zones = cameras.get(place["camera"], {}).get("zones", {})
    return [name for name, corners in zones.items() if _inside(feet, corners)]


def _inside(point: list[float], corners: Any) -> bool:
    return bool(cv2.pointPolygonTest(np.array(corners, np.float32), point, False) >= 0)


class Rules:
    def __init__(self, settings: ReceiverSettings) -> None:
        self._settings, self._names = settings, {name.casefold() for name in settings.names}
        self._last_sent: dict[tuple[str, object], float] = {}

    def admit(self, event: Event) -> bool:
        """Whether an event passes all rules but the cool-down.

        An alert about a person must have its `zones`.
        """
        rules = self._settings
        if rules.types and event["type"] not in rules.types:
            return False
        if rules.cameras and event_camera(event) not in rules.cameras:
            return False
        if "to" not in event:
            return True
        return (
            (not rules.zones or bool(set(rules.zones) & set(event["zones"])))
            and (not self._names or ("name" in event and bool({"*", event["name"].casefold()} & self._names)))
            and event.get("score", 1) >= (rules.min_score or -1)
            and self._within_hours(event_seconds(event))
        )

    def _within_hours(self, seconds: float) -> bool:
        if self._settings.hours is None:
            return True
        moment = datetime.fromtimestamp(seconds, time_zone(self._settings.timezone))
        (first, last), minute = self._settings.hours, 60 * moment.hour + moment.minute
        return first <= minute < last if first < last else not last <= minute < first

    def cooling(self, event: Event) -> bool:
        """Whether the same kind of alert about the same person was sent too recently."""
        last = self._last_sent.get((event["type"], event.get("identity")))
        return last is not None and abs(event_seconds(event) - last) < self._settings.cooldown

    def note_sent(self, event: Event) -> None:
        if "from" in event and self._settings.cooldown:
            now, cooldown = event_seconds(event), self._settings.cooldown
            self._last_sent = {key: last for key, last in self._last_sent.items() if now - last < cooldown}
            self._last_sent[event["type"], event["identity"]] = now
