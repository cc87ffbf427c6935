"""The routes for alerts, people and search."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, BinaryIO

import numpy as np
from fastapi import APIRouter, Body, Depends, File, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse

from pipeline.gallery.audit import read_audit
from pipeline.gallery.reading import NotFound, Verdict, whole_sighting
from pipeline.service import event_views, searching, views
from pipeline.service.export import export_case
from pipeline.service.gallery_service import GalleryService
from pipeline.service.periods import period
from pipeline.service.views import JsonObject
from pipeline.settings.schema import EventType
from stages.files import encode_jpeg
from stages.records import Sighting

router = APIRouter(prefix="/api")


async def _service(request: Request) -> GalleryService:
    return request.app.state.service


async def _who(request: Request) -> str:
    return request.state.account.name


Service = Annotated[GalleryService, Depends(_service)]
Who = Annotated[str, Depends(_who)]
Limit = Annotated[int, Query(ge=1, le=500)]
Count = Annotated[int, Query(ge=0, lt=10**12)]
Uploads = Annotated[list[UploadFile], File(description="Photos or clips of one person.")]
Overrule = Annotated[bool, Body(description="Goes ahead although it contradicts the `conflicts` of a 409.")]
Picks = Annotated[
    list[int] | None,
    Form(description="For each file that shows several people, a number from the `choices` of the refusal."),
]


@router.get("/events")
def list_events(
    service: Service,
    limit: Limit = 50,
    before: Count = 0,
    after: Annotated[int | None, Query(ge=0, lt=10**12)] = None,
    types: Annotated[list[EventType] | None, Query(alias="type")] = None,
    camera: str | None = None,
    identity: int | None = None,
    verdict: Verdict | None = None,
    rule: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> JsonObject:
    """The newest first or, with `after`, the oldest. Pass `next` as `before` or `after` for the next page."""
    first, last = period(since, until)
    filters: dict[str, object] = {
        "types": types or (),
        "camera": camera,
        "identity": identity,
        "verdict": verdict,
    }
    filters |= {"rule": rule, "since": first, "until": last}
    return service.read(lambda snapshot: event_views.events_page(snapshot, limit, before, after, **filters))


@router.get("/events/{event}")
def show_event(service: Service, event: str) -> JsonObject:
    """By its id."""
    return service.read(lambda snapshot: event_views.one_event(snapshot, event))


@router.post("/events/{event}/verdict")
def judge(
    service: Service, who: Who, event: str, same: Annotated[bool, Body()], overrule: Overrule = False
) -> JsonObject:
    """Confirms an alert, or rejects it and splits the identity. `reid calibrate` learns from both."""
    return service.edit(who, "judge", event=event, same=same, overrule=overrule)


@router.get("/identities")
def list_identities(
    service: Service, limit: Limit = 50, offset: Count = 0, name: str | None = None
) -> JsonObject:
    """The last to be seen first. `name` keeps the named people whose names hold that text."""
    return service.read(lambda snapshot: views.people_page(snapshot, offset, limit, name))


@router.post("/identities", status_code=201)
def enroll(
    service: Service,
    who: Who,
    files: Uploads,
    name: Annotated[str, Form()],
    reason: Annotated[str, Form()],
    expires: Annotated[str, Form(examples=["30d"])],
    pick: Picks = None,
) -> JsonObject:
    """Puts a named person on the watchlist. `resembles` is a known person to merge them with, or null."""
    return searching.enrol(
        service, who, searching.Query(_contents(files), picks=pick or ()), name, reason, expires
    )


@router.get("/identities/{identity}")
def show_identity(service: Service, identity: int, limit: Limit = 200, offset: Count = 0) -> JsonObject:
    """A person with their sightings, the latest first."""
    return service.read(lambda snapshot: views.person_page(snapshot, identity, offset, limit))


@router.put("/identities/{identity}/name")
def set_name(
    service: Service,
    who: Who,
    identity: int,
    name: Annotated[str, Body()],
    reason: Annotated[str, Body()] = "",
    expires: Annotated[str | None, Body(examples=["30d"])] = None,
) -> JsonObject:
    """Without `expires`, a name keeps its expiry, and a new one lasts 30 days. An empty name removes it."""
    return service.name(who, identity, name, reason, expires)


@router.post("/identities/{identity}/merge")
def merge(
    service: Service, who: Who, identity: int, absorbed: Annotated[int, Body()], overrule: Overrule = False
) -> JsonObject:
    """Gives this person the other's sightings."""
    return service.edit(who, "merge", identity=identity, absorbed=absorbed, overrule=overrule)


@router.post("/identities/{identity}/split")
def split(
    service: Service,
    who: Who,
    identity: int,
    sightings: Annotated[list[str], Body()],
    overrule: Overrule = False,
) -> JsonObject:
    """Gives these sightings a new number, which is the answer."""
    return service.edit(who, "split", identity=identity, sightings=sightings, overrule=overrule)


@router.get("/decisions")
def list_decisions(service: Service, limit: Limit = 100, before: Count = 0) -> JsonObject:
    """Operators' verdicts, merges, splits and names, the newest first."""
    return {"decisions": service.read(lambda snapshot: views.decisions_page(snapshot, limit, before))}


@router.post("/decisions/{decision}/undo")
def undo(service: Service, who: Who, decision: int) -> JsonObject:
    """Puts back what it changed."""
    return service.undo(who, decision)


@router.post("/identities/{identity}/export", response_class=StreamingResponse)
def export(service: Service, who: Who, identity: int) -> Response:
    """A zip file with report.html, sightings.csv and any clips."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed once it has been sent)
    export_case(service, who, identity, file)
    disposition = {"content-disposition": f'attachment; filename="person-{identity}.zip"'}
    return StreamingResponse(_blocks(file), headers=disposition, media_type="application/zip")


@router.delete("/identities/{identity}")
def erase_identity(service: Service, who: Who, identity: int) -> JsonObject:
    """Erases the person's vectors, pictures and events, and lists what it cannot reach."""
    return service.erase(who, identity)


@router.delete("/sightings/{sighting}")
def erase_sighting(service: Service, who: Who, sighting: str) -> JsonObject:
    """Erases one sighting, such as an undecided track."""
    return service.erase(who, None, [sighting])


@router.get("/sightings/{sighting}/picture", response_class=Response)
def picture(service: Service, sighting: str) -> Response:
    """Its best crop, as JPEG."""
    found = _sighting(service, sighting)
    return Response(found.pictures[found.best], media_type="image/jpeg")


@router.get("/sightings/{sighting}/energy", response_class=Response)
def energy_image(service: Service, sighting: str) -> Response:
    """Its gait energy image, as JPEG."""
    if (gait := _sighting(service, sighting).gait) is None:
        raise NotFound("This sighting has no gait.")
    return Response(encode_jpeg(np.dstack([gait.energy] * 3)), media_type="image/jpeg")


@router.post("/search")
def search(
    service: Service,
    who: Who,
    files: Annotated[list[UploadFile] | None, File()] = None,
    sighting: Annotated[str | None, Form()] = None,
    camera: Annotated[list[str] | None, Form()] = None,
    since: Annotated[str | None, Form()] = None,
    until: Annotated[str | None, Form()] = None,
    limit: Annotated[int, Form(ge=1, le=100)] = 10,
    pick: Picks = None,
) -> JsonObject:
    """By photos, a clip or a sighting. `confident` is false if none of those listed is a match."""
    query = searching.Query(_contents(files or []), sighting, camera or (), since, until, limit, pick or ())
    return searching.run_search(service, who, query)


@router.get("/audit")
def audit_log(service: Service, limit: Limit = 100, before: str = "") -> JsonObject:
    """For admins. The newest first; pass the last entry's `key` as `before` for the next page."""
    return {"entries": read_audit(service.store, before, limit)}


def _contents(files: list[UploadFile]) -> list[tuple[str, bytes]]:
    return [(file.filename or "the file", file.file.read()) for file in files]


def _sighting(service: GalleryService, sighting_id: str) -> Sighting:
    if found := service.read(lambda snapshot: whole_sighting(snapshot, sighting_id)):
        return found
    raise NotFound("There is no such sighting. It may have expired or been erased.")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
