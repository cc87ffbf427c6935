"""Reads who was where in a period, for the counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pipeline.gallery import codec, tables
from pipeline.gallery.reading import existing_head, numbered_rows
from pipeline.gallery.store import SEPARATOR, Span, Store, numbered, pages
from stages.matching.tracklet import NO_CAMERA, SOLID_WEIGHT
from stages.rules.places import Place, Stay


@dataclass(frozen=True, eq=False, slots=True)
class Track:
    """As much of a tracklet as its stays need."""

    serial: int
    camera: str
    start: float
    end: float
    frame_size: tuple[int, int] = (0, 0)
    path: Any = None


def visitor_rows(store: Store, since: float, until: float) -> Iterator[list[dict[str, Any]]]:
    """Gives the rows of a period's tracks that have an identity, some at a time."""
    low, high = tables.time_term(since - existing_head(store).longest), tables.time_term(until)
    earliest_end = tables.time_term(since)
    for page in pages(store, Span(tables.TRACKLETS, "time", low, high), 2048):
        serials = [key for _, end, _, key in (each.split(SEPARATOR) for each in page) if end >= earliest_end]
        found = numbered_rows(store, tables.TRACKLETS, serials)
        yield [row for row in found if row["identity"] and row["camera"] != NO_CAMERA]


def shows_a_visitor(row: dict[str, Any]) -> bool:
    """A glimpse cannot tell someone new from someone known, and what is still may be a mannequin."""
    return bool(row["weight"] >= SOLID_WEIGHT and not row["still"])


def count_visitors(store: Store, since: float) -> int:
    rows = (row for some in visitor_rows(store, since, math.inf) for row in some)
    return len({row["identity"] for row in rows if shows_a_visitor(row)})


def read_stays(
    store: Store, places: list[Place], since: float, until: float
) -> dict[int, dict[str, list[Stay]]]:
    """By visitor and by place, their stays, cut to the period. Every camera counts, among `places` or not."""
    zones: dict[str | None, list[Place]] = {}
    for place in places:
        if place.corners is not None:
            zones.setdefault(place.camera, []).append(place)
    stays: dict[int, dict[str, list[Stay]]] = {}
    visitors = set()
    for rows in visitor_rows(store, since, until):
        zoned = [row["serial"] for row in rows if zones.get(row["camera"])]
        paths = dict(zip(zoned, store.get(tables.PATHS, [numbered(each) for each in zoned]), strict=True))
        for row in rows:
            visitors.update([row["identity"]] * shows_a_visitor(row))
            bare: Any = Track(row["serial"], row["camera"], row["start"], row["end"])
            path = codec.unpack_path(paths.get(bare.serial))
            whole = replace(bare, frame_size=tuple(row["frame_size"]), path=path)
            for place in (Place(bare.camera, bare.camera), *zones.get(bare.camera, ())):
                stays.setdefault(row["identity"], {}).setdefault(place.name, []).extend(
                    replace(stay, tracklet=bare, start=max(stay.start, since), end=min(stay.end, until))
                    for stay in place.stays(whole)
                    if stay.end >= since and stay.start < until
                )
    return {identity: own for identity, own in stays.items() if identity in visitors}
