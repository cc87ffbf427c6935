"""What a gallery keeps of its site's settings, so that a tool needs only the gallery's address."""

from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.reading import json_row
from pipeline.gallery.store import Snapshot, StoreError
from pipeline.settings.values import local_zone, time_zone
from stages.rules.places import Place, places_of
from stages.rules.triggers import Rule


@dataclass(frozen=True)
class Profile:
    """A site's models, links and views. It holds no camera's address or password.

    Attributes:
        detector, appearance: the models' names.
        links: each has `between`, `min_seconds`, `max_seconds` and `overlap`.
        cameras: each camera's `crop`, `zones` and `privacy_masks`, and any `recorder` with its video.
        rules: by name, the fields of each `Rule`, with its places by their names.
        timezone: the site's. None stands for this machine's.
    """

    detector: str
    appearance: str
    threshold: float
    theta: float
    links: list[dict[str, Any]] = field(default_factory=list)
    cameras: dict[str, dict[str, Any]] = field(default_factory=dict)
    rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    timezone: str | None = None

    @property
    def zone_name(self) -> str:
        return self.timezone or local_zone() or datetime.now().astimezone().isoformat()[-6:]

    @property
    def zone(self) -> tzinfo | None:
        return time_zone(self.timezone)

    def places(self) -> dict[str, Place]:
        """A program that brings its own frames need not list its cameras, so a rule may name others."""
        listed = places_of({name: camera.get("zones", {}) for name, camera in self.cameras.items()})
        named = (name for rule in self.rules.values() for name in rule["places"] if name not in listed)
        return listed | {name: Place(name, name) for name in named}

    def site_rules(self, places: dict[str, Place]) -> list[Rule]:
        return [
            Rule(
                name,
                **{
                    **facts,
                    "places": tuple(map(places.get, facts["places"])),
                    "names": frozenset(facts["names"]),
                },
                zone=self.zone,
            )
            for name, facts in self.rules.items()
        ]


def read_profile(snapshot: Snapshot) -> Profile:
    if facts := json_row(snapshot, *tables.PROFILE):
        return Profile(**facts)
    raise StoreError("The store has lost the gallery.")
