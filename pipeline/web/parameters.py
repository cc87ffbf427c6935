"""What the routes have in common."""

from typing import Annotated

from fastapi import Body, Depends, Query, Request

from pipeline.service.gallery_service import GalleryService
from stages.errors import InputError


class Forbidden(InputError):
    """This account's role does not allow it."""


async def _service(request: Request) -> GalleryService:
    return request.app.state.service


async def _who(request: Request) -> str:
    return request.state.account.name


def require_admin(request: Request, to: str) -> None:
    if request.state.account.role != "admin":
        raise Forbidden(f"It takes an admin to {to}.")


Service = Annotated[GalleryService, Depends(_service)]
Who = Annotated[str, Depends(_who)]
Limit = Annotated[int, Query(ge=1, le=500)]
Count = Annotated[int, Query(ge=0, lt=10**12)]
Overrule = Annotated[bool, Body(description="Goes ahead although it contradicts the `conflicts` of a 409.")]
