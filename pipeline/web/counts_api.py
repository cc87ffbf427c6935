"""The routes for a site's counts, and for links to alerts' pictures."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from pipeline.gallery.pictures import LINK_PATH, alert_picture, linked_event
from pipeline.gallery.reading import NotFound, find_event
from pipeline.gallery.store import Snapshot
from pipeline.service.counts import COLUMNS, counts_between, recent_start
from pipeline.service.spreadsheets import as_csv
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Service

router = APIRouter()


@router.get("/api/report")
def report(
    service: Service, since: str | None = None, until: str | None = None, recent: bool = False
) -> JsonObject:
    """Visitors by hour, occupancy, dwell by place, and routes. Times without a zone are in the site's.

    With `recent`, it starts at about the 2,000th latest sighting.
    """
    return counts_between(service.store, recent_start(service.store) if recent else since, until)


@router.get("/api/report/{table}.csv", response_class=Response)
def report_table(
    service: Service,
    table: Literal["hours", "occupancy", "places", "routes"],
    since: str | None = None,
    until: str | None = None,
) -> Response:
    """One table of the report."""
    content = as_csv(COLUMNS[table], counts_between(service.store, since, until)[table])
    return Response(
        content, headers={"content-disposition": f'attachment; filename="{table}.csv"'}, media_type="text/csv"
    )


@router.get(LINK_PATH + "{link}", include_in_schema=False)
def linked_picture(request: Request, service: Service) -> Response:
    def picture(snapshot: Snapshot) -> bytes | None:
        logged = find_event(snapshot, linked_event(snapshot, request.scope["path"]) or "")
        return alert_picture(snapshot, logged.event) if logged else None

    if (jpeg := service.read(picture)) is None:
        raise NotFound("This picture has expired or been erased.")
    return Response(jpeg, media_type="image/jpeg")
