"""What the matcher asks of a gallery. It reads only what it needs, and writes nothing."""

from collections.abc import Sequence
from typing import Literal

from stages.matching.index import VectorIndex
from stages.matching.tracklet import Tracklet

# Finished sightings' appearance and gait by serial number, and people's mean appearance by identity.
IndexName = Literal["sightings", "walks", "people"]


class Archive:
    """An empty gallery. A stored one overrides all of this."""

    next_serial, next_identity, people = 0, 1, 0
    cameras: Sequence[str] = ()

    def load(self, serials: Sequence[int]) -> list[Tracklet]:
        """Reads those of these tracklets that it holds."""
        return []

    def serial_of(self, sighting_id: str) -> int | None:
        return None

    def serials_before(self, serial: int, count: int) -> list[int]:
        """Gives the last serial numbers before this one.

        Like the next two methods, it gives them in rising order.
        """
        return []

    def open_serials(self) -> list[int]:
        return []

    def members(self, identity: int) -> tuple[list[int], list[int]]:
        """All of a person's sightings, and those of them that are enrolled photos."""
        return [], []

    def first_of(self, identity: int) -> int | None:
        return None

    def index(self, name: IndexName) -> VectorIndex:
        return VectorIndex()
