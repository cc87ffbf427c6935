"""Keeps binary codes beside a large gallery's vectors, so that an index of a million loads in a moment."""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pipeline.gallery import codec, tables
from pipeline.gallery.reading import existing_head
from pipeline.gallery.store import Changes, Snapshot, Span, Table, keys, numbered, row, rows
from stages.matching.archive import IndexName
from stages.matching.index import CODE_BYTES, CodedVectors, VectorIndex, binary_codes

# Up to this many vectors are read whole and searched exactly. The matcher asks most often for people.
EXACT_UP_TO = {"sightings": 1000, "walks": 1000, "people": 10_000}
# A row has the codes of this many consecutive labels.
_BLOCK = 32
_KEPT_SECONDS = 3600
_CODED = np.dtype([("label", "<i8"), ("code", np.uint8, CODE_BYTES)])
# An index's labels, their codes, and its centre.
Codes = tuple[np.ndarray, np.ndarray, np.ndarray]


def centre_key(name: str) -> tuple[Table, str]:
    """The mean vector that an index's codes were made with. Without one there are no codes."""
    return tables.ABOUT, f"centre-of-{name}"


def load_codes(snapshot: Snapshot, name: IndexName, first_block: int = 0) -> Codes | None:
    if not (centre := row(snapshot, *centre_key(name))):
        return None
    blocks = rows(snapshot, Span(tables.VECTORS[name][1], low=numbered(first_block)))
    coded = np.frombuffer(b"".join(block for _, block in blocks), _CODED)
    return coded["label"].copy(), coded["code"].copy(), codec.unpack_vector(centre)


class SightingCodes:
    """Keeps the sightings' codes between searches, and reads only those that can be new.

    The code of an erased sighting leads to no vector, and all are read again after an hour.
    """

    def __init__(self) -> None:
        self._codes: Codes | None = None
        self._settled_blocks, self._until, self._lock = 0, 0.0, threading.Lock()

    def latest(self, snapshot: Snapshot) -> Codes | None:
        with self._lock:
            # An open track gets its code when it ends.
            newest = existing_head(snapshot).next_serial
            unsettled = min([newest, *map(int, keys(snapshot, Span(tables.TRACKLETS, "open"), 1))])
            centre, old = row(snapshot, *centre_key("sightings")), self._codes
            if old is None or centre != codec.pack_vector(old[2]) or time.monotonic() > self._until:
                old, self._settled_blocks, self._until = None, 0, time.monotonic() + _KEPT_SECONDS
            self._codes = new = load_codes(snapshot, "sightings", self._settled_blocks)
            if old and new:
                kept = int((old[0] < self._settled_blocks * _BLOCK).sum())
                self._codes = (
                    np.concatenate([old[0][:kept], new[0]]),
                    np.concatenate([old[1][:kept], new[1]]),
                    new[2],
                )
            self._settled_blocks = unsettled // _BLOCK
            return self._codes


def load_index(snapshot: Snapshot, name: IndexName, codes: Codes | None = None) -> VectorIndex:
    """Loads one of the matcher's indexes. `codes` may have been loaded beforehand."""
    vectors = tables.VECTORS[name][0]
    if codes := codes or load_codes(snapshot, name):
        return VectorIndex(CodedVectors(*codes, partial(_fetch, snapshot, vectors)))
    index = VectorIndex()
    index.update(_every(snapshot, vectors))
    return index


def _fetch(snapshot: Snapshot, table: Table, labels: Sequence[int]) -> dict[int, np.ndarray]:
    found = zip(labels, snapshot.get(table, [numbered(label) for label in labels]), strict=True)
    return {label: codec.unpack_vector(value) for label, value in found if value}


def _every(snapshot: Snapshot, table: Table) -> dict[int, np.ndarray]:
    return {int(key): codec.unpack_vector(value) for key, value in rows(snapshot, table)}


def code_rows(snapshot: Snapshot, name: IndexName, changed: Mapping[int, np.ndarray | None]) -> Changes:
    """The changes that keep an index's codes in step with its vectors. None stands for a removed one."""
    (vectors, codes), changes = tables.VECTORS[name], Changes()
    if not (centre := row(snapshot, *centre_key(name))):
        # Counting takes time, so it is done now and then.
        counted = any(label % _BLOCK == 0 and vector is not None for label, vector in changed.items())
        if not counted or snapshot.count(Span(vectors)) <= EXACT_UP_TO[name]:
            return {}
        held = _every(snapshot, vectors)
        centre = changes[centre_key(name)] = codec.pack_vector(np.mean(list(held.values()), axis=0))
        changed = {**held, **changed}

    new = {label: vector for label, vector in changed.items() if vector is not None}
    mean = codec.unpack_vector(centre)
    made = dict(zip(new, binary_codes(np.array([*new.values()]), mean), strict=True)) if new else {}
    by_block = defaultdict(list)
    for label in changed:
        by_block[numbered(label // _BLOCK)].append(label)
    for (key, labels), before in zip(by_block.items(), snapshot.get(codes, list(by_block)), strict=True):
        block = np.frombuffer(before or b"", _CODED)
        kept = block[(block["label"][:, None] != labels).all(axis=1)]
        added = np.array([(label, made[label]) for label in labels if label in made], _CODED)
        if (after := kept.tobytes() + added.tobytes() or None) != before:
            changes[codes, key] = after
    return changes
