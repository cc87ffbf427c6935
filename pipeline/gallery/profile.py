"""What a gallery keeps of its site's settings, so that a tool needs only the gallery's address."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.reading import json_row
from pipeline.gallery.store import Snapshot, StoreError


@dataclass(frozen=True)
class Profile:
    """A site's models, links and views. It holds no camera's address or password.

    Attributes:
        detector, appearance: the models' names.
        links: each has `between`, `min_seconds`, `max_seconds` and `overlap`.
        cameras: each camera's `crop`, `zones` and `privacy_masks`.
    """

    detector: str
    appearance: str
    threshold: float
    theta: float
    links: list[dict[str, Any]] = field(default_factory=list)
    cameras: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_profile(snapshot: Snapshot) -> Profile:
    if facts := json_row(snapshot, *tables.PROFILE):
        return Profile(**facts)
    raise StoreError("The store has lost the gallery.")
