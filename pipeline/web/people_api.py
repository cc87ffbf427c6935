"""The routes for alerts, people and search."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, BinaryIO

import numpy as np
from fastapi import APIRouter, Body, Depends, File, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse

from pipeline.desk import searching, views
from pipeline.desk.desk import Desk
from pipeline.desk.export import export_case
from pipeline.desk.views import View
from pipeline.gallery.audit import read_audit
from pipeline.gallery.holdings import NotFound
from pipeline.gallery.reading import find_event, whole_sighting
from pipeline.settings.schema import EventType
from stages.files import encode_jpeg
from stages.records import Sighting

router = APIRouter(prefix="/api")


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


async def _who(request: Request) -> str:
    return request.state.account.name


TheDesk = Annotated[Desk, Depends(_desk)]
Who = Annotated[str, Depends(_who)]
Limit = Annotated[int, Query(ge=1, le=500)]
Count = Annotated[int, Query(ge=0, lt=10**12)]
Uploads = Annotated[list[UploadFile], File(description="Photos or clips of one person.")]
Picks = Annotated[
    list[int] | None,
    Form(description="For each file that shows several people, a number from the `choices` of the refusal."),
]


@router.get("/events")
def list_events(
    desk: TheDesk,
    limit: Limit = 50,
    before: Count = 0,
    after: Annotated[int | None, Query(ge=0, lt=10**12)] = None,
    types: Annotated[list[EventType] | None, Query(alias="type")] = None,
    camera: str | None = None,
    identity: int | None = None,
) -> View:
    """The newest first or, with `after`, the oldest. Pass `next` as `before` or `after` for the next page."""
    with desk.current() as gallery:
        return views.events_page(gallery, limit, before, after, types or (), camera, identity)


@router.get("/events/{event}")
def show_event(desk: TheDesk, event: str) -> View:
    """By its id."""
    with desk.current() as gallery:
        if logged := find_event(gallery.store, event):
            return views.event_view(gallery, logged)
    raise NotFound("There is no such event. It may have expired or been erased.")


@router.post("/events/{event}/verdict")
def judge(desk: TheDesk, who: Who, event: str, same: Annotated[bool, Body(embed=True)]) -> View:
    """Confirms an alert, or rejects it and splits the identity. `reid calibrate` learns from both."""
    return desk.edit(who, "judge", event=event, same=same)


@router.get("/identities")
def list_identities(desk: TheDesk, limit: Limit = 50, offset: Count = 0, name: str | None = None) -> View:
    """The last to be seen first. `name` keeps the named people whose names hold that text."""
    with desk.current() as gallery:
        return views.people_page(gallery, offset, limit, name)


@router.post("/identities", status_code=201)
def enroll(
    desk: TheDesk,
    who: Who,
    files: Uploads,
    name: Annotated[str, Form()],
    reason: Annotated[str, Form()],
    expires: Annotated[str, Form(examples=["30d"])],
    pick: Picks = None,
) -> View:
    """Puts a named person on the watchlist. `resembles` is a known person to merge them with, or null."""
    return desk.enrol(who, _contents(files), name, reason, expires, pick or ())


@router.get("/identities/{identity}")
def show_identity(desk: TheDesk, identity: int, limit: Limit = 200, offset: Count = 0) -> View:
    """A person with their sightings, the latest first."""
    with desk.current() as gallery:
        return views.person_page(gallery, identity, offset, limit)


@router.put("/identities/{identity}/name")
def set_name(
    desk: TheDesk,
    who: Who,
    identity: int,
    name: Annotated[str, Body()],
    reason: Annotated[str, Body()] = "",
    expires: Annotated[str, Body()] = "30d",
) -> View:
    """An empty name removes it."""
    desk.name(who, identity, name, reason, expires)
    return {"identity": identity}


@router.post("/identities/{identity}/merge")
def merge(desk: TheDesk, who: Who, identity: int, absorbed: Annotated[int, Body(embed=True)]) -> View:
    """Gives this person the other's sightings."""
    return desk.edit(who, "merge", identity=identity, absorbed=absorbed)


@router.post("/identities/{identity}/split")
def split(desk: TheDesk, who: Who, identity: int, sightings: Annotated[list[str], Body(embed=True)]) -> View:
    """Gives these sightings a new number, which is the answer."""
    return desk.edit(who, "split", identity=identity, sightings=sightings)


@router.post("/identities/{identity}/export", response_class=StreamingResponse)
def export(desk: TheDesk, who: Who, identity: int) -> Response:
    """A zip file with report.html, sightings.csv and any clips."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed once it has been sent)
    export_case(desk, who, identity, file)
    disposition = {"content-disposition": f'attachment; filename="person-{identity}.zip"'}
    return StreamingResponse(_blocks(file), headers=disposition, media_type="application/zip")


@router.delete("/identities/{identity}")
def erase_identity(desk: TheDesk, who: Who, identity: int) -> View:
    """Erases the person's vectors, pictures and events, and lists what it cannot reach."""
    return desk.erase(who, identity)


@router.delete("/sightings/{sighting}")
def erase_sighting(desk: TheDesk, who: Who, sighting: str) -> View:
    """Erases one sighting, such as an undecided track."""
    return desk.erase(who, None, [sighting])


@router.get("/sightings/{sighting}/picture", response_class=Response)
def picture(desk: TheDesk, sighting: str) -> Response:
    """Its best crop, as JPEG."""
    found = _sighting(desk, sighting)
    return Response(found.pictures[found.best], media_type="image/jpeg")


@router.get("/sightings/{sighting}/energy", response_class=Response)
def energy_image(desk: TheDesk, sighting: str) -> Response:
    """Its gait energy image, as JPEG."""
    if (gait := _sighting(desk, sighting).gait) is None:
        raise NotFound("This sighting has no gait.")
    return Response(encode_jpeg(np.dstack([gait.energy] * 3)), media_type="image/jpeg")


@router.post("/search")
def search(
    desk: TheDesk,
    who: Who,
    files: Annotated[list[UploadFile] | None, File()] = None,
    sighting: Annotated[str | None, Form()] = None,
    camera: Annotated[list[str] | None, Form()] = None,
    since: Annotated[str | None, Form()] = None,
    until: Annotated[str | None, Form()] = None,
    limit: Annotated[int, Form(ge=1, le=100)] = 10,
    pick: Picks = None,
) -> View:
    """By photos, a clip or a sighting. `confident` is false if none of those listed is a match."""
    query = searching.Query(_contents(files or []), sighting, camera or (), since, until, limit, pick or ())
    return searching.run_search(desk, who, query)


@router.get("/audit")
def audit_log(desk: TheDesk, limit: Limit = 100, before: str = "") -> View:
    """For admins. The newest first; pass the last entry's `key` as `before` for the next page."""
    return {"entries": read_audit(desk.store, before, limit)}


def _contents(files: list[UploadFile]) -> list[tuple[str, bytes]]:
    return [(file.filename or "the file", file.file.read()) for file in files]


def _sighting(desk: Desk, sighting_id: str) -> Sighting:
    if found := whole_sighting(desk.store, sighting_id):
        return found
    raise NotFound("There is no such sighting. It may have expired or been erased.")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
