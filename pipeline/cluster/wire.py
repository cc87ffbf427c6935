"""Messages in Redis: a stream for each camera, whose entries name rows of the gallery's queue.

Deleted stream entries stay in Redis's files, so they hold nothing about a person but ids.
"""

import json
from dataclasses import dataclass
from typing import Any

from pipeline.gallery import codec, tables
from pipeline.gallery.redis_store import RedisStore, send_changes
from pipeline.run.messages import Message, Played

# By camera: what a worker's recording gave, until the matcher has finished the replay.
PLAYED = "played"


def stream_of(camera: str) -> str:
    return f"reid:camera:{camera}"


@dataclass(frozen=True)
class Parcel:
    """A message ready to be sent."""

    camera: str
    entry: bytes
    rows: dict[tuple[str, str], bytes]

    @classmethod
    def of(cls, message: Message, model: str) -> "Parcel":
        rows = {
            (tables.QUEUE, f"{each.end:017.3f}/{each.id}/{each.revision:06d}"): codec.pack_sighting(each)
            for each in message.sightings
        }
        facts: dict[str, Any] = {
            "time": message.time,
            "frames": message.frames,
            "event": message.event,
            "model": model,
        }
        facts |= {"sightings": [key for _, key in rows], "last": message.played is not None}
        if message.played:
            rows[PLAYED, message.camera] = message.played.as_bytes()
        return cls(message.camera, codec.as_json(facts), rows)

    @property
    def size(self) -> int:
        return len(self.entry) + sum(map(len, self.rows.values()))

    def add_to(self, transaction: Any) -> None:
        send_changes(transaction, self.rows)
        transaction.xadd(stream_of(self.camera), {"message": self.entry})


@dataclass(frozen=True)
class Notice:
    """A stream's entry."""

    camera: str
    id: bytes
    facts: dict[str, Any]

    @classmethod
    def of(cls, camera: str, entry_id: bytes, fields: dict[bytes, bytes]) -> "Notice":
        return cls(camera, entry_id, json.loads(fields[b"message"]))

    def message(self, store: RedisStore) -> Message:
        """Without the sightings that have been taken from the queue already."""
        facts = self.facts
        sightings = [codec.unpack_sighting(row) for row in store.get(tables.QUEUE, facts["sightings"]) if row]
        played = store.get(PLAYED, [self.camera])[0] if facts["last"] else None
        return Message(
            self.camera,
            facts["time"],
            sightings,
            facts["frames"],
            facts["event"],
            Played.from_bytes(played) if played else None,
        )

    def acknowledge(self, store: RedisStore) -> None:
        done = {(tables.QUEUE, key): None for key in self.facts["sightings"]}
        with store.client() as redis, redis.pipeline() as transaction:
            send_changes(transaction, done | ({(PLAYED, self.camera): None} if self.facts["last"] else {}))
            transaction.xdel(stream_of(self.camera), self.id).execute()
