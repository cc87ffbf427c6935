"""Workers' messages in Redis: a stream for each camera, whose entries name rows of the gallery's queue.

Deleted stream entries stay in Redis's files, so they hold nothing about a person but ids. An entry is
deleted once its message has been stored. A matcher that takes over reads whatever is left, and the gallery
ignores what it has seen.
"""

import json
import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pipeline.gallery import codec, tables
from pipeline.gallery.redis_store import RedisStore
from pipeline.gallery.store import Changes, Store, row
from pipeline.messages import Batch, Ending, Message

log = logging.getLogger(__name__)

MOST_IN_STREAM = 500


def stream_of(camera: str) -> str:
    return f"reid:camera:{camera}"


@dataclass(frozen=True)
class PackedMessage:
    """A message ready to be sent."""

    camera: str
    entry: str
    rows: dict[str, bytes]

    @classmethod
    def of(cls, message: Message, model: str) -> "PackedMessage":
        rows = {
            f"{each.end:017.3f}/{each.id}/{each.revision:06d}": codec.pack_sighting(each)
            for each in message.sightings
        }
        facts: dict[str, Any] = {
            "time": message.time,
            "frames": message.frames,
            "event": message.event,
            "model": model,
        }
        facts |= {"sightings": list(rows), "last": message.ending is not None, "in_view": message.in_view}
        if message.trails or message.batch or message.ending or message.backdrop:
            text = codec.as_json([each and vars(each) for each in (message.batch, message.ending)])
            facts["extras"] = key = secrets.token_hex(8)
            rows[key] = codec.bundle(
                {"": text, "backdrop": message.backdrop or b""}
                | {each.sighting: codec.pack_trail(each) for each in message.trails}
            )
        return cls(message.camera, codec.as_json(facts).decode(), rows)

    @property
    def size(self) -> int:
        return len(self.entry) + sum(map(len, self.rows.values()))


def publish(store: RedisStore, messages: list[PackedMessage]) -> bool:
    """Sends messages in one step. False, with nothing sent, while the matcher is too far behind."""
    with store.client() as redis:
        if any(
            redis.xlen(stream_of(camera)) >= MOST_IN_STREAM for camera in {each.camera for each in messages}
        ):
            return False
    rows: Changes = {(tables.QUEUE, key): value for each in messages for key, value in each.rows.items()}
    store.post(
        rows, [("XADD", stream_of(each.camera), "*", "message", each.entry) for each in messages], True
    )
    return True


@dataclass(frozen=True)
class StreamEntry:
    camera: str
    id: str
    facts: dict[str, Any]


class Inbox:
    """The one consumer of the streams, for the gallery's writer. `model` is the gallery's fingerprint."""

    def __init__(self, store: Store, model: str) -> None:
        assert isinstance(store, RedisStore), "Workers are refused any other store."
        self._store, self._model = store, model
        self._foreign: set[str] = set()

    def read(self, after: Mapping[str, str], seconds: float = 0, count: int = 64) -> list[StreamEntry]:
        """Each camera's entries after the given id. It waits that long for the first."""
        cameras = {stream_of(camera).encode(): camera for camera in after}
        with self._store.client() as redis:
            streams = {stream_of(camera): last for camera, last in after.items()}
            found = redis.xread(streams, count, round(1000 * seconds) or None) if streams else ()
        return [
            StreamEntry(cameras[stream], entry_id.decode(), json.loads(fields[b"message"]))
            for stream, entries in found or ()
            for entry_id, fields in entries
        ]

    def message(self, entry: StreamEntry) -> Message:
        """Reads an entry's message, without whatever has been taken from the queue already."""
        facts = entry.facts
        found = self._store.get(tables.QUEUE, facts["sightings"])
        sightings = [codec.unpack_sighting(each) for each in found if each]
        if facts["model"] != self._model:
            if entry.camera not in self._foreign:
                log.error(
                    "The worker for %s has another appearance model. Its sightings are dropped.", entry.camera
                )
            self._foreign.add(entry.camera)
            sightings = []
        message = Message(
            entry.camera,
            facts["time"],
            sightings,
            facts["frames"],
            facts["event"],
            in_view=facts.get("in_view", ()),
        )
        if content := "extras" in facts and row(self._store, tables.QUEUE, facts["extras"]):
            parts = codec.unbundle(content)
            batch, ending = json.loads(parts.pop(""))
            backdrop = parts.pop("backdrop") or None
            trails = [codec.unpack_trail(*each) for each in sorted(parts.items())]
            batch, ending = batch and Batch.from_facts(batch), ending and Ending(**ending)
            message = replace(message, trails=trails, batch=batch, ending=ending, backdrop=backdrop)
        return message

    def acknowledge(self, entry: StreamEntry) -> None:
        keys = *entry.facts["sightings"], *filter(None, [entry.facts.get("extras")])
        self._store.post(
            {(tables.QUEUE, key): None for key in keys}, [("XDEL", stream_of(entry.camera), entry.id)]
        )

    def waiting(self, cameras: Iterable[str], seconds: float = 0, count: int = 64) -> Iterator[Message]:
        """What has come, or the first to come in that time. Asking for the next says that one is stored."""
        entries = self.read(dict.fromkeys(cameras, "0"), seconds, count)
        for entry in sorted(entries, key=lambda each: each.facts["time"]):
            yield self.message(entry)
            # A standby needs a recording's last message too, until the replay's files are written.
            if not entry.facts["last"]:
                self.acknowledge(entry)
