"""Who searched, exported or changed what, and when."""

import json
import secrets
import time
from itertools import islice
from typing import Any

from pipeline.events import iso_time
from pipeline.gallery import codec, tables
from pipeline.gallery.store import END, Changes, Snapshot, Span, rows
from pipeline.printing import edit_words


def timed_key() -> str:
    """Sorts by time, and is unique among processes."""
    return f"{time.time_ns():020d}-{secrets.token_hex(4)}"


def audit_row(who: str, action: str, **facts: Any) -> Changes:
    entry = {"time": iso_time(time.time()), "who": who, "action": action, "details": facts}
    return {(tables.AUDIT, timed_key()): codec.as_json(entry)}


def read_audit(snapshot: Snapshot, before: str, limit: int) -> list[dict[str, Any]]:
    """Reads a page of the audit log, the newest first."""
    found = islice(rows(snapshot, Span(tables.AUDIT, high=before or END, backwards=True)), limit)
    entries = (json.loads(value) | {"key": key} for key, value in found)
    return [each | {"words": edit_words(each["action"], each["details"])} for each in entries]
