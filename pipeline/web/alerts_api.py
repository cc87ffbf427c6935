"""The routes for events, verdicts and the log of decisions."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from pipeline.gallery.profile import read_profile
from pipeline.service import event_views, views
from pipeline.service.periods import period
from pipeline.service.views import JsonObject
from pipeline.settings.schema import EventType
from pipeline.web.parameters import Count, Limit, Overrule, Service, Who

router = APIRouter(prefix="/api")


@router.get("/events")
def list_events(
    service: Service,
    limit: Limit = 50,
    before: Count = 0,
    after: Annotated[int | None, Query(ge=0, lt=10**12)] = None,
    types: Annotated[list[EventType] | None, Query(alias="type")] = None,
    camera: str | None = None,
    identity: int | None = None,
    verdict: event_views.VerdictFilter | None = None,
    rule: str | None = None,
    since: str | None = None,
    until: str | None = None,
    ids: Annotated[list[str] | None, Query(alias="id", max_length=100, description="Only these.")] = None,
) -> JsonObject:
    """The newest first or, with `after`, the oldest. Pass `next` as `before` or `after` for the next page."""
    if ids:
        return {"events": service.read(lambda snapshot: event_views.some_events(snapshot, ids))}
    first, last = period(since, until, read_profile(service.store).zone)
    filters: dict[str, object] = {"types": types or (), "camera": camera, "identity": identity, "rule": rule}
    filters |= {"verdict": verdict, "since": first, "until": last}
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


@router.get("/decisions")
def list_decisions(service: Service, limit: Limit = 100, before: Count = 0) -> JsonObject:
    """Operators' verdicts, merges, splits and names, the newest first."""
    return {"decisions": service.read(lambda snapshot: views.decisions_page(snapshot, limit, before))}


@router.post("/decisions/{decision}/undo")
def undo(service: Service, who: Who, decision: int) -> JsonObject:
    """Puts back what it changed."""
    return service.undo(who, decision)
