"""Picks sightings by time, camera, zone and clothes."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pipeline.gallery import codec, tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import existing_head
from pipeline.gallery.store import END, SEPARATOR, Snapshot, Span, numbered, pages, under
from pipeline.service.periods import period
from pipeline.service.views import JsonObject
from stages.appearance.clothes import CHOICES, Clothes, knows_clothes
from stages.errors import InputError
from stages.matching.tracklet import NO_CAMERA
from stages.rules.places import Place


@dataclass(frozen=True)
class Filters:
    """As a user gives them. A zone is CAMERA/ZONE. Times are ISO 8601, and without a zone the site's."""

    cameras: Sequence[str] = ()
    zones: Sequence[str] = ()
    since: str | None = None
    until: str | None = None
    upper: str | None = None
    lower: str | None = None
    bag: bool | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values()) or self.bag is not None


class Listed(NamedTuple):
    """A sighting's entry in an index. `place` sorts by time, and is the same in every index."""

    place: str
    serial: int | None


class SightingFilter:
    """Checked filters. A sighting passes if it is at one of the cameras or in one of the zones."""

    def __init__(self, snapshot: Snapshot, filters: Filters) -> None:
        self._snapshot, head, profile = snapshot, existing_head(snapshot), read_profile(snapshot)
        self._since, self._until = period(filters.since, filters.until, profile.zone)
        self._longest, self._total, places = head.longest, head.sightings, profile.places()
        known = dict.fromkeys([*profile.cameras, *filter(None, head.cameras)])
        zones = [name for name, place in places.items() if place.corners is not None]
        self._cameras = [_chosen("camera", name, known) for name in filters.cameras]
        self._zones: list[Place] = [places[_chosen("zone", name, zones)] for name in filters.zones]
        upper, lower = (
            _chosen(f"{part} colour", own.strip().lower().replace("gray", "grey"), CHOICES[part])
            if own
            else None
            for part, own in (("upper", filters.upper), ("lower", filters.lower))
        )
        self._clothes = Clothes(upper, lower, filters.bag)
        if self._clothes != Clothes() and not knows_clothes(head.model):
            raise InputError("Clothes and bags are known only with the default appearance model.")

    def passing(self, found: Iterable[JsonObject]) -> list[JsonObject]:
        """Those of these rows that pass. An enrolled photo never does."""
        return [
            each
            for each in found
            if each["camera"] != NO_CAMERA
            and Clothes(*each["clothes"]).fits(self._clothes)
            and any(start <= self._until and end >= self._since for start, end in self._times_there(each))
        ]

    def _times_there(self, facts: JsonObject) -> list[tuple[float, float]]:
        if facts["camera"] in self._cameras or not (self._cameras or self._zones):
            return [(facts["start"], facts["end"])]
        if not (zones := [each for each in self._zones if each.camera == facts["camera"]]):
            return []
        (path,) = self._snapshot.get(tables.PATHS, [numbered(facts["serial"])])
        tracklet = codec.read_tracklet(facts, b"", None, path)
        return [(stay.start, stay.end) for zone in zones for stay in zone.stays(tracklet)]

    @property
    def is_broad(self) -> bool:
        """Whether so many pass that listing them all is not worth its time."""
        spans, most = self._spans(END), max(10_000, self._total // 8)
        return any(self._snapshot.positions(span, 1, most // len(spans)) for span, _ in spans)

    def listed(self, before: str = END) -> Iterator[Listed]:
        """Index entries, the latest first. One has a serial number unless the index alone rules it out."""
        earliest_end = tables.time_term(self._since)
        wanted = [None if each is None else str(each) for each in self._clothes]

        @cache
        def suits(clothes: str) -> bool:
            return all(asked in (None, own) for own, asked in zip(clothes.split(), wanted, strict=True))

        def entries(span: Span, prefix: str) -> Iterator[Listed]:
            for position in (each for page in pages(self._snapshot, span, 8192) for each in page):
                _, end, clothes, key = position.rsplit(SEPARATOR, 3)
                yield Listed(
                    position[len(prefix) :], int(key) if end >= earliest_end and suits(clothes) else None
                )

        return heapq.merge(*(entries(*each) for each in self._spans(before)), reverse=True)

    def _spans(self, before: str) -> list[tuple[Span, str]]:
        cameras = sorted({*self._cameras, *(zone.camera or "" for zone in self._zones)})
        low = tables.time_term(self._since - self._longest)
        high = min(before, tables.time_term(self._until) + " ")
        index = "camera" if cameras else "time"
        prefixes = [under(tables.TRACKLETS, index, camera).low for camera in cameras] or [""]
        return [(Span(tables.TRACKLETS, index, each + low, each + high, True), each) for each in prefixes]


def _chosen(kind: str, name: str, choices: Iterable) -> str:
    if name not in (known := list(choices)):
        advice = f" The choices are: {', '.join(known[:20])}." if known else ""
        raise InputError(f"There is no {kind} '{name}'.{advice}")
    return name
