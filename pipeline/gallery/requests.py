"""Operators' edits on their way to the writer, and its answers on their way back."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.gallery import codec, tables
from pipeline.gallery.audit import audit_row, timed_key
from pipeline.gallery.decisions import Conflict
from pipeline.gallery.edits import EDITS, Answer
from pipeline.gallery.reading import NotFound, existing_head, json_row
from pipeline.gallery.store import Changes, Store, StoreAway, rows
from pipeline.gallery.writer import Writer
from stages.errors import InputError

_PATIENCE_SECONDS = 60
# What the audit log may keep of an edit: numbers, and no names.
_AUDITED = (
    "identity",
    "absorbed",
    "sightings",
    "event",
    "same",
    "decision",
    "to",
    "moved",
    "watched",
    "removed",
)


@dataclass(frozen=True)
class Request:
    key: str
    who: str
    action: str
    arguments: dict[str, Any]

    def answered(self, answer: Answer) -> Changes:
        return {(tables.REQUESTS, self.key): None, (tables.ANSWERS, self.key): codec.as_json(answer)}


def ask(
    store: Store, serve: Callable[[], bool], who: str, action: str, content: bytes = b"", **arguments: Any
) -> Answer:
    """Leaves a request and waits for its answer. `serve` does the writer's work, if there is no writer."""
    existing_head(store)
    key, asked = timed_key(), codec.as_json({"who": who, "action": action, "arguments": arguments})
    store.post(
        {(tables.REQUESTS, key): codec.bundle({"asked": asked} | ({"content": content} if content else {}))}
    )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while (answer := json_row(store, tables.ANSWERS, key)) is None:
            if time.monotonic() > deadline:
                raise StoreAway("The process that writes this gallery does not answer. Try again.")
            if not serve():
                time.sleep(0.02)
    finally:
        store.post({(tables.REQUESTS, key): None, (tables.ANSWERS, key): None})
    if answer.get("conflicts"):
        raise Conflict(answer["error"], answer["conflicts"])
    if "error" in answer:
        raise (NotFound if answer["missing"] else InputError)(answer["error"])
    return dict(answer)


def waiting_requests(store: Store) -> Iterator[Request]:
    for key, value in rows(store, tables.REQUESTS):
        parts = codec.unbundle(value)
        asked = json.loads(parts.pop("asked"))
        yield Request(key, asked["who"], asked["action"], asked["arguments"] | parts)


def carry_out(writer: Writer, request: Request) -> None:
    """Makes an edit, in one transaction with its line in the audit log and its answer."""
    try:
        with writer.transaction() as transaction:
            answer = EDITS[request.action](transaction, request.who, **request.arguments)
            transaction.head.edits += 1
            facts = {name: fact for name, fact in (answer | request.arguments).items() if name in _AUDITED}
            changes = audit_row(request.who, request.action, **facts) | request.answered(answer)
            for (table, key), value in changes.items():
                transaction.put(table, key, value)
    except InputError as error:
        conflicts = error.decisions if isinstance(error, Conflict) else []
        refusal = {"error": str(error), "missing": isinstance(error, NotFound), "conflicts": conflicts}
        writer.store.write(request.answered(refusal))
