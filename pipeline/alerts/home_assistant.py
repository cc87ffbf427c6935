"""The entities that Home Assistant discovers over MQTT, and the topics that they follow."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, get_args

from pipeline.gallery.profile import Profile
from pipeline.settings.schema import EventType

_AS_EVENT = "{{ dict(value_json, event_type=value_json.type) | tojson }}"


def slug(name: str) -> str:
    """Gives a form of a name that is safe in a topic and in an entity's id, and is that name's alone."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def topic_of(root: str, kind: str, name: str) -> str:
    """That of one of the site's cameras, rules or places."""
    return f"{root}/{kind}/{slug(name)}"


def discovery(root: str, profile: Profile, pictures: bool) -> dict[str, dict[str, Any]]:
    """Each entity's settings, by the topic that announces it."""
    site = slug(root)
    device = {"identifiers": [f"reid-pipeline-{site}"], "name": f"reid-pipeline {root}"}
    shared = {"availability_topic": f"{root}/status", "device": device}
    return {
        f"homeassistant/{component}/{site}/{key}/config": {
            "name": name,
            "unique_id": f"{site}_{key}",
            **facts,
            **shared,
        }
        for component, key, name, facts in _entities(root, profile, pictures)
    }


def _entities(root: str, profile: Profile, pictures: bool) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    events = {"value_template": _AS_EVENT, "event_types": get_args(EventType)}
    yield "event", "alerts", "Alerts", events | {"state_topic": f"{root}/events"}
    people = {"unit_of_measurement": "people", "icon": "mdi:account-multiple", "state_class": "measurement"}
    yield "sensor", "visitors_today", "Visitors today", people | {"state_topic": f"{root}/visitors_today"}
    for name in profile.cameras:
        states = {"payload_on": "online", "payload_off": "offline", "device_class": "connectivity"}
        yield (
            "binary_sensor",
            f"camera_{slug(name)}",
            name,
            states | {"state_topic": topic_of(root, "cameras", name)},
        )
    for name in profile.places():
        count = {"state_topic": topic_of(root, "occupancy", name)}
        anyone = {"device_class": "occupancy", "value_template": "{{ 'ON' if value | int > 0 else 'OFF' }}"}
        yield "binary_sensor", f"occupancy_{slug(name)}", f"{name} occupancy", count | anyone
        yield "sensor", f"people_{slug(name)}", f"{name} people", count | people
    for name in profile.rules:
        own = {"state_topic": topic_of(root, "rules", name), "event_types": ["rule", "correction"]}
        yield "event", f"rule_{slug(name)}", name, events | own
    if pictures:
        yield (
            "image",
            "picture",
            "Latest alert",
            {"image_topic": f"{root}/picture", "content_type": "image/jpeg"},
        )
