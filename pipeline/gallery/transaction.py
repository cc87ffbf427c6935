"""One change to a gallery, which is stored whole or not at all."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.events import Event
from pipeline.gallery import codec, tables
from pipeline.gallery.archive import StorageFacts, StoredArchive
from pipeline.gallery.folders import Retraction, read_folders
from pipeline.gallery.names import Name, read_names
from pipeline.gallery.reading import Head, Logged, json_row, numbered_events
from pipeline.gallery.store import Changes, Store, Table, numbered, row
from pipeline.gallery.vectors import code_rows
from stages.appearance.clothes import clothes_of, knows_clothes
from stages.files import decode_jpeg
from stages.matching.pool import TrackletPool
from stages.matching.tracklet import Tracklet
from stages.records import Sighting

if TYPE_CHECKING:
    from stages.matching.matcher import Matcher

JOURNAL_LENGTH = 10_000


class WorkingSet:
    """The part of a gallery that its writer has read. All of it can be read again.

    Args:
        reproducible: stores the matcher's own state too, so that a replay can go on exactly as it would have.
        floors: the mappings between cameras that an earlier working set had learned.
    """

    def __init__(self, store: Store, head: Head, reproducible: bool, floors: dict) -> None:
        self.store, self.head, self.reproducible, self.floors = store, head, reproducible, floors
        self.archive = StoredArchive(store, head)
        self.pool = TrackletPool(self.archive)
        self.matcher: Matcher | None = None
        self.stored_sample: object = None

    @cached_property
    def names(self) -> dict[int, Name]:
        return read_names(self.store)


class Transaction:
    """Gathers changes. Reads from `store` do not see them; `pool`, `names`, `json` and `logged` do.

    Attributes:
        raised: its new events.
        expiry: it removes things for their age.
    """

    def __init__(self, working: WorkingSet, send: bool) -> None:
        self._working, self._send = working, send
        self.store, self.head, self.pool = working.store, working.head, working.pool
        self._head_before = replace(self.head)
        self.raised: list[Event] = []
        self.expiry = False
        self._changes: Changes = {}
        self._dropped: list[Logged] = []
        self._unnamed: list[Logged] = []
        self._stale_tracks: set[str] = set()
        # Only each sighting's last revision is packed.
        self._kept: dict[int, tuple[Sighting, Tracklet]] = {}

    @property
    def names(self) -> dict[int, Name]:
        return self._working.names

    @property
    def matcher(self) -> "Matcher":
        working = self._working
        if working.matcher is None:
            # Most edits need no matcher, and start sooner without its libraries.
            from pipeline.gallery.site_model import site_model, unpack_sample
            from stages.matching.matcher import Matcher

            working.matcher = matcher = Matcher(site_model(self.store, self.head.model), self.pool)
            matcher.site.floors = working.floors
            resumed = working.reproducible and tables.SITE_SAMPLE not in self._changes
            if resumed and (sample := row(self.store, *tables.SITE_SAMPLE)):
                matcher.site.learn(unpack_sample(sample, self.pool))
                matcher.until_learning = self.head.until_learning
            working.stored_sample = matcher.site.sample
            self._respect_names()
        return working.matcher

    def _respect_names(self) -> None:
        if matcher := self._working.matcher:
            matcher.respect(
                {identity: name.name for identity, name in self.names.items()},
                {identity for identity, name in self.names.items() if name.watched},
                (serial for name in self.names.values() for serial in name.kept),
            )

    def relearn(self) -> None:
        """Drops what was learned of the site, and the matcher with it."""
        self._working.matcher = self._changes[tables.SITE_SAMPLE] = None

    def put(self, table: Table, key: str, value: bytes | None) -> None:
        self._changes[table, key] = value

    def put_json(self, table: Table, key: str, value: object) -> None:
        self.put(table, key, None if value is None else codec.as_json(value))

    def json(self, table: Table, key: str) -> Any:
        """A row as this transaction has left it."""
        return json_row(_Pending(self.store, self._changes), table, key)

    def put_name(self, identity: int, name: Name | None) -> None:
        self.names.pop(identity, None)
        self.names.update({identity: name} if name else {})
        self.put_json(tables.NAMES, numbered(identity), name and vars(name))
        self.head.edits += 1
        self._respect_names()

    def storage(self, tracklet: Tracklet) -> StorageFacts:
        """Changes to them are stored."""
        return self._working.archive.storage[self.pool.touch(tracklet).serial]

    def marks(self, tracklet: Tracklet) -> list[dict]:
        return self._working.archive.storage[tracklet.serial].marks

    def stored_at(self, tracklet: Tracklet) -> float:
        return self._working.archive.storage[tracklet.serial].stored_at

    def keep(self, sighting: Sighting, tracklet: Tracklet) -> None:
        """Stores the evidence of a revision that the pool now holds."""
        storage = self._working.archive.storage
        self.head.sightings += tracklet.serial not in storage
        self.head.longest = max(self.head.longest, sighting.end - sighting.start)
        storage.setdefault(tracklet.serial, StorageFacts(0)).stored_at = time.time()
        self._kept[tracklet.serial] = sighting, tracklet

    def _put_evidence(self) -> None:
        for serial, (sighting, tracklet) in self._kept.items():
            self.note_clothes(sighting, tracklet, self.head.model)
            for table, value in codec.tracklet_arrays(tracklet).items():
                self.put(table, numbered(serial), value)
            self.put(tables.CROPS, numbered(serial), codec.pack_crops(sighting))

    def note_clothes(self, sighting: Sighting, tracklet: Tracklet, model: str) -> None:
        if knows_clothes(model):
            picture = decode_jpeg(sighting.pictures[sighting.best])
            self.storage(tracklet).clothes = clothes_of(sighting.appearance, picture)

    def raise_events(self, raised: Iterable[Event]) -> None:
        for event in raised:
            if name := self.names.get(event.get("identity") or 0):
                event["name"] = name.name
            self.head.events += 1
            self.put_event(Logged(self.head.events, time.time(), self._send, event))
            for shown in (self.pool.get(event[side]["sighting"]) for side in ("from", "to") if side in event):
                if shown:
                    self.storage(shown).events.append(self.head.events)
            if event["type"] == "merge":
                self.put_json(tables.MERGES, numbered(event["absorbed"]), self.head.events)
            self.raised.append(event)

    def logged(self, numbers: Iterable[int | str]) -> list[Logged]:
        return numbered_events(_Pending(self.store, self._changes), numbers)

    def put_event(self, logged: Logged) -> None:
        self.put_json(tables.EVENTS, numbered(logged.number), vars(logged))

    def drop_events(self, gone: Iterable[Logged]) -> None:
        for logged in gone:
            self.put(tables.EVENTS, numbered(logged.number), None)
            self._dropped.append(logged)
            self.head.edits += 1
            if absorbed := logged.event.get("absorbed"):
                latest = self.json(tables.MERGES, numbered(absorbed))
                self.put_json(tables.MERGES, numbered(absorbed), None if latest == logged.number else latest)

    def unname_events(self, named: Iterable[Logged]) -> None:
        for logged in named:
            self.put_event(replace(logged, event={k: v for k, v in logged.event.items() if k != "name"}))
            self._unnamed.append(logged)

    def outdate_tracks(self, cameras: Iterable[str]) -> None:
        """Has these cameras' MOT files written again."""
        self._stale_tracks.update(cameras)

    def changes(self) -> Changes:
        """Ends it. Empty if nothing has changed."""
        self._put_evidence()
        self._put_pool()
        self._put_retractions()
        working, head = self._working, self.head
        if matcher := working.matcher:
            head.until_learning, working.floors = matcher.until_learning, matcher.site.floors
            if working.reproducible and matcher.site.sample is not working.stored_sample:
                from pipeline.gallery.site_model import pack_sample

                working.stored_sample = matcher.site.sample
                self._changes[tables.SITE_SAMPLE] = pack_sample(matcher.site.sample)
        if self._changes or head != self._head_before:
            head.version += 1
            self.put_json(*tables.HEAD, vars(head))
            self.put_json(tables.JOURNAL, numbered(head.version), [(t.name, key) for t, key in self._changes])
            if head.version > JOURNAL_LENGTH:
                self.put(tables.JOURNAL, numbered(head.version - JOURNAL_LENGTH), None)
        return self._changes

    def _put_pool(self) -> None:
        pool, head, changed = self.pool, self.head, self.pool.take_changes()
        head.next_serial, head.next_identity = pool.next_serial, pool.next_identity
        head.people, head.cameras = pool.people, sorted(pool.cameras)
        for serial, tracklet in changed.tracklets.items():
            facts = codec.tracklet_facts(tracklet) | vars(self._working.archive.storage[serial])
            self.put_json(tables.TRACKLETS, numbered(serial), facts)
        for identity, latest in changed.latest.items():
            self.put_json(tables.PEOPLE, numbered(identity), latest)
        for identity, mean in changed.vectors.get("people", {}).items():
            self.put(
                tables.MEAN_APPEARANCES, numbered(identity), None if mean is None else codec.pack_vector(mean)
            )
        for name, vectors in changed.vectors.items():
            self._changes |= code_rows(self.store, name, vectors)

    def _put_retractions(self) -> None:
        if self._dropped or self._unnamed or self._stale_tracks:
            for key, folder in read_folders(self.store).items():
                if due := Retraction.of(
                    folder, self._dropped, self._unnamed, self._stale_tracks, self.expiry
                ):
                    self.put_json(tables.RETRACTIONS, f"{key}/{numbered(self.head.version + 1)}", vars(due))


class _Pending:
    """A store's rows with some changes laid over them."""

    def __init__(self, store: Store, changes: Changes) -> None:
        self._store, self._changes = store, changes
        self.positions, self.count = store.positions, store.count

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        stored = zip(keys, self._store.get(table, keys), strict=True)
        return [self._changes.get((table, key), value) for key, value in stored]
