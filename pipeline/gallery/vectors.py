"""Keeps binary codes beside a large gallery's vectors, so that an index of a million loads in a moment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pipeline.gallery import codec, tables
from pipeline.gallery.store import Changes, Snapshot, Span, Table, numbered, row, rows
from stages.matching.archive import IndexName
from stages.matching.index import CODE_BYTES, CodedVectors, VectorIndex, binary_codes

# Up to this many vectors are read whole and searched exactly. The matcher asks most often for people.
EXACT_UP_TO = {"sightings": 1000, "walks": 1000, "people": 10_000}
# A row has the codes of this many consecutive labels.
_BLOCK = 32
_CODED = np.dtype([("label", "<i8"), ("code", np.uint8, CODE_BYTES)])
# An index's labels, their codes, and its centre.
Codes = tuple[np.ndarray, np.ndarray, np.ndarray]


def centre_key(name: str) -> tuple[Table, str]:
    """The mean vector that an index's codes were made with. Without one there are no codes."""
    return tables.ABOUT, f"centre-of-{name}"


def load_codes(snapshot: Snapshot, name: IndexName) -> Codes | None:
    if not (centre := row(snapshot, *centre_key(name))):
        return None
    coded = np.frombuffer(b"".join(block for _, block in rows(snapshot, tables.VECTORS[name][1])), _CODED)
    return coded["label"].copy(), coded["code"].copy(), codec.unpack_vector(centre)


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
