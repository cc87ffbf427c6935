"""A case for a manager: a report on one or several people, with a table and clips, in a zip file."""

import base64
import hashlib
import time
import zipfile
from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import BinaryIO

import jinja2

from pipeline.events import iso_time
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import facts_of, present_number, whole_sighting
from pipeline.gallery.store import Snapshot
from pipeline.printing import clock, counted, duration, event_words, is_dated
from pipeline.service import journeys
from pipeline.service.event_views import events_page
from pipeline.service.films import Film
from pipeline.service.gallery_service import GalleryService
from pipeline.service.links import links_of
from pipeline.service.scenes import Scene, scene_of
from pipeline.service.spreadsheets import as_csv
from pipeline.service.views import JsonObject, latest_sightings, person_view, sighting_view
from stages.errors import InputError

MOST_PEOPLE, MOST_NOTES = 20, 20_000
MOST_SIGHTINGS, MOST_CLIPS, LONGEST_CLIP_SECONDS = 5000, 50, 600
_SIDES = "left", "top", "right", "bottom"
_COLUMNS = "identity", "name", "sighting", "camera", "start", "end", "frame", *_SIDES, "clip", "link"


def export_case(
    service: GalleryService, who: str, identities: Sequence[int], target: BinaryIO, notes: str = ""
) -> None:
    if not 0 < len(identities) <= MOST_PEOPLE or len(notes) > MOST_NOTES:
        raise InputError(
            f"A report is on 1 to {MOST_PEOPLE} people, with notes of at most {MOST_NOTES:,} characters."
        )
    present = dict.fromkeys(present_number(service.store, each) for each in identities)
    people = [service.read(partial(_person, identity=each)) for each in present]
    service.audit(who, "export", identity=next(iter(present)), identities=list(present))
    profile = read_profile(service.store)
    with zipfile.ZipFile(target, "w") as archive:
        clips = _Clips(service, archive)
        for person in people:
            person["photos"] = [*filter(None, (_picture(service, each) for each in person["photos"]))]
            for age, row in zip(range(len(person["rows"]) - 1, -1, -1), person["rows"], strict=True):
                row["picture"] = _picture(service, row["sighting"])
                row |= (
                    clips.add(row["sighting"])
                    if age < MOST_CLIPS
                    else {"clip": "", "remark": "Too early for a clip"}
                )
        archive.writestr("sightings.csv", _table(people, profile.zone), zipfile.ZIP_DEFLATED)
        page = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
        facts = {
            "people": people,
            "notes": notes.strip(),
            "who": who,
            "zone": profile.zone_name,
            "clips": clips,
        }
        words = {"clock": partial(clock, zone=profile.zone), "duration": duration, "counted": counted}
        report = page.render(facts | words, now=iso_time(time.time()), most_clips=MOST_CLIPS)
        archive.writestr("report.html", report.encode(errors="replace"), zipfile.ZIP_DEFLATED)


def _person(snapshot: Snapshot, identity: int) -> JsonObject:
    person, own = person_view(snapshot, identity), latest_sightings(snapshot, identity, MOST_SIGHTINGS)[::-1]
    rows = [sighting_view(facts) | link for facts, link in zip(own, links_of(snapshot, own), strict=True)]
    kinds = "handoff", "watchlist", "lead", "rule"
    alerts = events_page(snapshot, MOST_SIGHTINGS, types=kinds, identity=identity)["events"][::-1]
    return person | {
        "rows": rows,
        "route": journeys.route(snapshot, identity),
        "alerts": [each | {"words": event_words(each)} for each in alerts],
    }


def _picture(service: GalleryService, sighting_id: str) -> str | None:
    found = service.read(partial(whole_sighting, sighting_id=sighting_id))
    return base64.b64encode(found.pictures[found.best]).decode() if found else None


class _Clips:
    """Writes clips into the archive.

    Attributes:
        hashes: the SHA-256 of each clip, by its name.
        sources: for each file that they show, its number in the report, its size and its SHA-256.
    """

    def __init__(self, service: GalleryService, archive: zipfile.ZipFile) -> None:
        self._service, self._archive, self._film = service, archive, Film(service.store)
        self.hashes: dict[str, str] = {}
        self.sources: dict[Path, tuple[int, int, str]] = {}

    def add(self, sighting_id: str) -> JsonObject:
        def read(snapshot: Snapshot) -> tuple[Scene, float] | None:
            facts = facts_of(snapshot, sighting_id)
            return (scene_of(snapshot, facts), facts["shot"]["time"]) if facts else None

        whole, pictured = self._service.read(read) or (None, 0)
        if whole is None or not self._film.has_video(scene := whole.around(pictured, LONGEST_CLIP_SECONDS)):
            return {"clip": "", "remark": "No video was at hand"}
        name, digest = f"clips/{len(self.hashes) + 1:04d}.mp4", hashlib.sha256()
        with self._archive.open(zipfile.ZipInfo(name, time.localtime()[:6]), "w") as clip:
            for piece in self._film.mp4([scene]):
                clip.write(piece)
                digest.update(piece)
        self.hashes[name] = digest.hexdigest()
        cut = whole.end - whole.start > LONGEST_CLIP_SECONDS
        return {
            "clip": name,
            "remark": f"Only the {duration(LONGEST_CLIP_SECONDS)} around its picture" * cut,
            "sources": [self._number(each) for each in self._film.sources],
        }

    def _number(self, source: Path) -> int:
        if (source := source.resolve()) not in self.sources:
            with source.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                self.sources[source] = len(self.sources) + 1, file.tell(), digest
        return self.sources[source][0]


def _table(people: list[JsonObject], zone: tzinfo | None) -> bytes:
    def cells(person: JsonObject, row: JsonObject) -> JsonObject:
        times = {
            end: datetime.fromisoformat(row[end]).astimezone(zone).isoformat("T", "milliseconds")
            for end in ("start", "end")
            if is_dated(row[end])
        }
        return row | times | dict(zip(_SIDES, row["box"], strict=True)) | {"name": person["name"] or ""}

    return as_csv(_COLUMNS, (cells(person, row) for person in people for row in person["rows"]))
