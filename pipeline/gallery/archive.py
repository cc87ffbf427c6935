"""Answers the matcher's questions from a gallery's indexes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.reading import Head, numbered_rows, serial_of, with_arrays
from pipeline.gallery.store import Snapshot, Span, all_keys, keys, numbered, under
from pipeline.gallery.vectors import Codes, load_index
from stages.matching.archive import Archive, IndexName
from stages.matching.index import VectorIndex
from stages.matching.tracklet import NO_CAMERA, Tracklet


@dataclass
class StorageFacts:
    """The part of a tracklet's row that is the gallery's and not the matcher's.

    Attributes:
        handoff: the id of its latest hand-off.
        events: the numbers of the events that show it, so that erasing it finds them.
        marks: for each rule's alert that shows it, its rule, time, event, identity, and if it stands.
        clothes: the fields of its `Clothes`.
    """

    stored_at: float
    handoff: str | None = None
    events: list[int] = field(default_factory=list)
    marks: list[dict] = field(default_factory=list)
    clothes: Sequence[Any] = (None, None, None)


_STORAGE_FACTS = [each.name for each in fields(StorageFacts)]


class StoredArchive(Archive):
    """The matcher's view of a stored gallery.

    `storage` has the facts of each tracklet that has been loaded, by serial number.
    """

    def __init__(
        self, snapshot: Snapshot, head: Head, codes: Mapping[str, Codes | None] | None = None
    ) -> None:
        self._snapshot, self._codes, self.storage = snapshot, codes or {}, dict[int, StorageFacts]()
        self.next_serial, self.next_identity = head.next_serial, head.next_identity
        self.people, self.cameras = head.people, head.cameras

    def load(self, serials: Sequence[int]) -> list[Tracklet]:
        found = numbered_rows(self._snapshot, tables.TRACKLETS, serials)
        self.storage |= {
            each["serial"]: StorageFacts(**{name: each[name] for name in _STORAGE_FACTS if name in each})
            for each in found
        }
        return with_arrays(self._snapshot, found)

    def serial_of(self, sighting_id: str) -> int | None:
        return serial_of(self._snapshot, sighting_id)

    def serials_before(self, serial: int, count: int) -> list[int]:
        span = Span(tables.TRACKLETS, high=numbered(serial), backwards=True)
        return [int(key) for key in reversed(keys(self._snapshot, span, count))]

    def open_serials(self) -> list[int]:
        return self._serials(Span(tables.TRACKLETS, "open"))

    def members(self, identity: int) -> tuple[list[int], list[int]]:
        photos = under(tables.TRACKLETS, "person-camera", numbered(identity), NO_CAMERA)
        own = self._serials(under(tables.TRACKLETS, "person", numbered(identity)))
        return own, self._serials(photos) if NO_CAMERA in self.cameras else []

    def first_of(self, identity: int) -> int | None:
        first = keys(self._snapshot, under(tables.TRACKLETS, "person", numbered(identity)), 1)
        return next(map(int, first), None)

    def index(self, name: IndexName) -> VectorIndex:
        return load_index(self._snapshot, name, self._codes.get(name))

    def _serials(self, span: Span) -> list[int]:
        return list(map(int, all_keys(self._snapshot, span)))
