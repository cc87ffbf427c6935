"""A case: one person's report, table and clips, in a zip file."""

import base64
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path
from typing import BinaryIO

import jinja2

from pipeline.events import iso_time
from pipeline.gallery.reading import whole_sighting
from pipeline.service.clips import Clips
from pipeline.service.event_views import events_page
from pipeline.service.gallery_service import GalleryService
from pipeline.service.spreadsheets import as_csv
from pipeline.service.views import JsonObject, person_page

MOST_SIGHTINGS, MOST_CLIPS = 5000, 50
_COLUMNS = (
    "identity",
    "name",
    "sighting",
    "camera",
    "start",
    "end",
    "frame",
    "left",
    "top",
    "right",
    "bottom",
    "clip",
)


def export_case(service: GalleryService, who: str, identity: int, target: BinaryIO) -> None:
    person, alerts = service.read(
        lambda snapshot: (
            person_page(snapshot, identity, 0, MOST_SIGHTINGS),
            events_page(snapshot, MOST_SIGHTINGS, types=("handoff", "watchlist", "lead"), identity=identity),
        )
    )
    service.audit(who, "export", identity=identity)
    clips, rows = Clips(service.store), []
    with zipfile.ZipFile(target, "w") as archive, tempfile.TemporaryDirectory() as scratch:
        for age, view in enumerate(person["sightings"]):
            if sighting := service.read(partial(whole_sighting, sighting_id=view["sighting"])):
                clip, name = Path(scratch, "clip.mp4"), f"clips/{len(person['sightings']) - age:04d}.mp4"
                if filmed := age < MOST_CLIPS and clips.write(sighting, identity, clip):
                    archive.write(clip, name)
                picture = base64.b64encode(sighting.pictures[sighting.best]).decode()
                rows.append(view | {"picture": picture, "clip": name if filmed else ""})
        rows.reverse()
        archive.writestr("sightings.csv", _table(person, rows), zipfile.ZIP_DEFLATED)
        page = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
        facts = {"person": person, "rows": rows, "alerts": alerts["events"][::-1], "who": who}
        archive.writestr("report.html", page.render(facts, now=iso_time(time.time())), zipfile.ZIP_DEFLATED)


def _table(person: JsonObject, rows: list[JsonObject]) -> bytes:
    named = {"name": person["name"] or ""}
    return as_csv(
        _COLUMNS, (row | dict(zip(_COLUMNS[7:11], row["box"], strict=True)) | named for row in rows)
    )
