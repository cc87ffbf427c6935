"""An alert's picture, and links to it that expire."""

import hmac
import secrets
import time

import numpy as np

from pipeline.events import Event
from pipeline.gallery import codec, tables
from pipeline.gallery.reading import json_row, whole_sighting
from pipeline.gallery.store import Snapshot, Store
from stages.appearance.crops import resize_crop
from stages.files import decode_jpeg, encode_jpeg

LINK_SECONDS = 3600
LINK_PATH = "/pictures/"
_CROP_SIZE = 256, 112


def alert_picture(snapshot: Snapshot, event: Event) -> bytes | None:
    """Its one or two crops, side by side, as a JPEG."""
    found = (whole_sighting(snapshot, event[side]["sighting"]) for side in ("from", "to") if side in event)
    crops = [resize_crop(decode_jpeg(each.pictures[each.best]), *_CROP_SIZE) for each in found if each]
    return encode_jpeg(np.hstack(crops)) if crops else None


def picture_link(store: Store, event_id: str) -> str:
    """The path at which the console shows this one picture to anyone, for an hour. It needs the lease."""
    if (key := json_row(store, *tables.LINK_KEY)) is None:
        store.write({tables.LINK_KEY: codec.as_json(key := secrets.token_hex(32))})
    claim = f"{event_id}.{round(time.time()) + LINK_SECONDS}"
    return f"{LINK_PATH}{claim}.{_signature(key, claim)}.jpg"


def linked_event(snapshot: Snapshot, path: str) -> str | None:
    """The id of the event that a link is for, unless it is forged or has expired."""
    claim, _, signature = path.removeprefix(LINK_PATH).removesuffix(".jpg").rpartition(".")
    key = json_row(snapshot, *tables.LINK_KEY)
    if key is None or not hmac.compare_digest(
        signature.encode(errors="replace"), _signature(key, claim).encode()
    ):
        return None
    event_id, _, expires = claim.partition(".")
    return event_id if time.time() < int(expires) else None


def _signature(key: str, claim: str) -> str:
    return hmac.new(key.encode(), claim.encode(errors="replace"), "sha256").hexdigest()[:40]
