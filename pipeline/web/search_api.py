"""The routes for searching and for the watchlist."""

from typing import Annotated

from fastapi import APIRouter, Body, File, Form, UploadFile

from pipeline.service import enrolling, views
from pipeline.service.searching import Query, run_search
from pipeline.service.sighting_filters import Filters
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Count, Limit, Service, Who

router = APIRouter(prefix="/api")

Picks = Annotated[
    list[int] | None,
    Form(description="For each file that shows several people, a number from the `choices` of the refusal."),
]
Text = Annotated[str | None, Form()]
Texts = Annotated[list[str] | None, Form()]


@router.post("/search")
def search(
    service: Service,
    who: Who,
    files: Annotated[list[UploadFile] | None, File()] = None,
    sighting: Text = None,
    camera: Texts = None,
    zone: Texts = None,
    since: Text = None,
    until: Text = None,
    upper: Text = None,
    lower: Text = None,
    bag: Annotated[bool | None, Form()] = None,
    limit: Annotated[int, Form(ge=1, le=100)] = 10,
    pick: Picks = None,
    before: Text = None,
) -> JsonObject:
    """By photos, a clip or a sighting. `confident` is false if none of those listed is a match.

    By filters alone, the last to be seen come first. Pass `next` as `before` for the next page.
    """
    filters = Filters(camera or (), zone or (), since, until, upper, lower, bag)
    return run_search(
        service, who, Query(_contents(files or []), sighting, filters, limit, pick or (), before)
    )


@router.post("/identities", status_code=201)
def enroll(
    service: Service,
    who: Who,
    files: Annotated[list[UploadFile], File(description="Photos or clips of one person.")],
    name: Annotated[str, Form()],
    reason: Annotated[str, Form()],
    expires: Annotated[str, Form(examples=["30d"])],
    pick: Picks = None,
    anyway: Annotated[bool, Form(description="Goes ahead despite the `doubts` of a 409.")] = False,
) -> JsonObject:
    """Puts a named person on the watchlist. `resembles` is a known person to merge them with, or null."""
    return enrolling.enrol(
        service, who, Query(_contents(files), picks=pick or ()), name, reason, expires, anyway
    )


@router.get("/watchlist")
def watchlist(service: Service, limit: Limit = 50, offset: Count = 0) -> JsonObject:
    """The last to be added first."""
    return service.read(lambda snapshot: views.watchlist_page(snapshot, offset, limit))


@router.put("/watchlist/{identity}")
def watch(
    service: Service,
    who: Who,
    identity: int,
    name: Annotated[str, Body()],
    reason: Annotated[str, Body()],
    expires: Annotated[str | None, Body(examples=["30d"])] = None,
) -> JsonObject:
    """Puts someone whom the cameras have seen on the watchlist."""
    return service.watch(who, identity, name, reason, expires)


@router.delete("/watchlist/{identity}")
def unwatch(service: Service, who: Who, identity: int) -> JsonObject:
    """Ends their alerts. The name and any photos stay until they expire or are removed."""
    return service.edit(who, "unwatch", identity=identity)


def _contents(files: list[UploadFile]) -> list[tuple[str, bytes]]:
    return [(file.filename or "the file", file.file.read()) for file in files]
