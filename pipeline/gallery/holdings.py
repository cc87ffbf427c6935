"""A gallery in memory, which follows the store through its journal."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.gallery import tables
from pipeline.gallery.profile import Profile
from pipeline.gallery.reading import (
    Stored,
    changes_between,
    existing_head,
    find_sightings,
    json_row,
    json_rows,
    stored_sightings,
)
from pipeline.gallery.store import Store, row, rows
from stages.calibration import Calibration
from stages.errors import InputError
from stages.matching.entry import DECISIONS, Entry
from stages.matching.evidence import SiteModel
from stages.matching.matcher import Matcher


class NotFound(InputError):
    """No such person, sighting, event or camera."""


@dataclass
class Filing:
    """When a sighting was stored, the id of its hand-off, and the numbers of the events that show it."""

    stored_at: float
    handoff: str | None = None
    events: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Name:
    """Until `expires_at`, the `kept` sightings outlast the gallery's retention."""

    name: str
    reason: str
    expires_at: float
    watched: bool
    kept: list[str]


class Holdings:
    """Nothing is held until `catch_up` is called."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.head: dict[str, Any] = {}
        self.matcher = Matcher(SiteModel(0, 0))
        self.filings: dict[str, Filing] = {}
        self.names: dict[int, Name] = {}
        self.erased: set[str] = set()

    def catch_up(self) -> None:
        # Read first, so that whatever is written meanwhile is read again next time.
        head = existing_head(self.store)
        changed = changes_between(self.store, self.head["version"], head["version"]) if self.head else None
        if changed is None:
            self.matcher, self.filings = Matcher(SiteModel(0, 0)), {}
            self.erased = {key for key, _ in rows(self.store, tables.ERASED)}
            self._hold(stored_sightings(self.store), settled=True)
        else:
            self.erased |= {key for table, key in changed if table == tables.ERASED}
            ids = sorted({key for table, key in changed if table in tables.OF_SIGHTINGS})
            found = list(find_sightings(self.store, ids))
            self.forget(set(ids) - {stored.sighting.id for stored in found})
            self._hold(found, settled=False)
        self.head, self.matcher.next_identity = head, head["next_identity"]
        if changed is None or any(table in (tables.NAMES, tables.ABOUT) for table, _ in changed):
            self.read_rules()

    def read_rules(self) -> None:
        """The site's profile, its calibration and its named people."""
        self.profile = Profile(**json_row(self.store, *tables.PROFILE))
        content = row(self.store, *tables.SETTINGS_CALIBRATION) or row(self.store, *tables.CALIBRATION)
        calibration = Calibration.from_bytes(content) if content else None
        fitting = calibration if calibration and calibration.model == self.head["model"] else None
        self.matcher.judge_by(self.profile.site_model(fitting))
        self.names = {int(key): Name(**name) for key, name in json_rows(self.store, tables.NAMES).items()}
        self.matcher.respect(
            {identity: name.name for identity, name in self.names.items()},
            {identity for identity, name in self.names.items() if name.watched},
            (key for name in self.names.values() for key in name.kept),
        )

    def _hold(self, found: Iterable[Stored], settled: bool) -> None:
        entries = []
        for stored in found:
            assignment = stored.assignment
            entry = Entry.of(stored.sighting, stored.serial, **{name: assignment[name] for name in DECISIONS})
            self.filings[entry.id] = Filing(stored.stored_at, assignment["handoff"], assignment["events"])
            entries.append(entry)
        self.matcher.restore(entries, settled)

    def forget(self, ids: Iterable[str]) -> None:
        self.matcher.forget([key for key in ids if self.filings.pop(key, None)])

    def entry(self, sighting_id: str) -> Entry:
        if sighting_id not in self.matcher.entries:
            raise NotFound(f"There is no sighting '{sighting_id}'. It may have expired or been erased.")
        return self.matcher.entries[sighting_id]

    def sightings_of(self, identity: int) -> list[Entry]:
        if sightings := self.matcher.roster.sightings_of(identity):
            return sightings
        raise NotFound(f"There is no person {identity}. They may have expired, or been merged or erased.")

    def name_of(self, identity: int | None) -> str | None:
        name = self.names.get(identity or 0)
        return name.name if name else None
