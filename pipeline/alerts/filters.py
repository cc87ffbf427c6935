"""Which events a receiver gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.events import Event, event_camera, event_seconds, is_alert
from pipeline.settings.schema import ReceiverSettings
from pipeline.settings.values import time_zone
from stages.boxes import feet
from stages.rules.places import depths
from stages.rules.triggers import hours_began, is_among


def zones_of(event: Event, cameras: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The zone of a rule's alert, or else those in which the person's feet are in the alert's picture."""
    place, size = event["to"], np.maximum(event["to"]["frame_size"], 1)
    zones = cameras.get(place["camera"], {}).get("zones", {})
    if own := [name for name in zones if f"{place['camera']}/{name}" in event.get("places", ())[-1:]]:
        return own
    spot = feet(np.array([place["box"]]), size.tolist())
    return [name for name, corners in zones.items() if depths(spot, np.array(corners) * size)[0] >= 0]


class Filter:
    def __init__(self, settings: ReceiverSettings) -> None:
        self._settings, self._names = settings, frozenset(name.casefold() for name in settings.names)
        self.types = settings.types or (("rule", "correction") if settings.rules else ())
        self._last_sent: dict[tuple, float] = {}

    def admit(self, event: Event) -> bool:
        """Whether an event passes all but the cool-down. An alert about a person must have its `zones`."""
        wanted = self._settings
        if self.types and event["type"] not in self.types:
            return False
        if wanted.cameras and event_camera(event) not in wanted.cameras:
            return False
        if "to" not in event:
            return True
        hours, moment = wanted.hours, event_seconds(event)
        return (
            (not wanted.rules or "rule" not in event or event["rule"] in wanted.rules)
            and (not wanted.zones or bool(set(wanted.zones) & set(event["zones"])))
            and is_among(event.get("name"), self._names)
            and event.get("score", 1) >= (wanted.min_score or -1)
            and (hours is None or hours_began(hours, time_zone(wanted.timezone), moment) is not None)
        )

    def cooling(self, event: Event) -> bool:
        """Whether the same kind of alert about the same person was sent too recently."""
        last = self._last_sent.get(_subject(event))
        return last is not None and abs(event_seconds(event) - last) < self._settings.cooldown

    def note_sent(self, event: Event) -> None:
        if is_alert(event) and self._settings.cooldown:
            now, cooldown = event_seconds(event), self._settings.cooldown
            self._last_sent = {key: last for key, last in self._last_sent.items() if now - last < cooldown}
            self._last_sent[_subject(event)] = now


def _subject(event: Event) -> tuple:
    return event["type"], event.get("rule"), event.get("identity") or event.get("to", {}).get("sighting")
