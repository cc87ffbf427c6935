"""The routes that show and edit people."""

from typing import Annotated

from fastapi import APIRouter, Body, Request

from pipeline.service import journeys, views
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Count, Limit, Overrule, Service, Who, require_admin

router = APIRouter(prefix="/api")


@router.get("/identities")
def list_identities(
    service: Service, limit: Limit = 50, offset: Count = 0, name: str | None = None
) -> JsonObject:
    """The last to be seen first. `name` keeps the named people whose names hold that text."""
    return service.read(lambda snapshot: views.people_page(snapshot, offset, limit, name))


@router.get("/identities/{identity}")
def show_identity(
    service: Service, identity: int, limit: Limit = 200, offset: Count = 0, oldest_first: bool = False
) -> JsonObject:
    """A person with their sightings. A number that was merged away gives the present one."""
    return service.read(lambda snapshot: views.person_page(snapshot, identity, offset, limit, oldest_first))


@router.get("/identities/{identity}/journey")
def show_journey(service: Service, identity: int) -> JsonObject:
    """Their `route` and their `companions`, from their latest 200 sightings."""
    return service.read(lambda snapshot: journeys.journey(snapshot, identity))


@router.put("/identities/{identity}/name")
def set_name(
    request: Request,
    service: Service,
    who: Who,
    identity: int,
    name: Annotated[str, Body()],
    reason: Annotated[str, Body()] = "",
    expires: Annotated[str | None, Body(examples=["30d"])] = None,
) -> JsonObject:
    """Without `expires`, a name keeps its expiry, and a new one lasts 30 days. An empty name removes it."""
    if not name.strip() and views.photos_of(service.store, identity):
        require_admin(request, "remove this name, since that erases its enrolled photos")
    return service.name(who, identity, name, reason, expires)


@router.post("/identities/{identity}/merge")
def merge(
    service: Service,
    who: Who,
    identity: int,
    absorbed: Annotated[int | list[int] | None, Body()] = None,
    tracks: Annotated[list[str] | None, Body(description="The ids of undecided sightings.")] = None,
    overrule: Overrule = False,
) -> JsonObject:
    """Gives this person the sightings of one or several others."""
    others = {"absorbed": absorbed or [], "tracks": tracks or []}
    return service.edit(who, "merge", identity=identity, overrule=overrule, **others)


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


@router.delete("/identities/{identity}")
def erase_identity(service: Service, who: Who, identity: int) -> JsonObject:
    """Erases the person's vectors, pictures and events, and lists what it cannot reach."""
    return service.erase(who, identity)


@router.post("/sightings/present")
def present_sightings(
    service: Service, sightings: Annotated[list[str], Body(embed=True, max_length=1000)]
) -> JsonObject:
    """Whose these sightings and photos are now. One that has expired or been erased is left out."""
    return service.read(lambda snapshot: views.owners(snapshot, sightings))


@router.delete("/sightings/{sighting}")
def erase_sighting(service: Service, who: Who, sighting: str) -> JsonObject:
    """Erases one sighting, such as an undecided track."""
    return service.erase(who, None, [sighting])
