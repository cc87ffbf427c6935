"""The routes for accounts and the audit log. They are for admins."""

from typing import Annotated

from fastapi import APIRouter, Body, Request

from pipeline.gallery.audit import read_audit
from pipeline.service import accounts
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Limit, Service, Who

router = APIRouter(prefix="/api")


@router.get("/audit")
def audit_log(service: Service, limit: Limit = 100, before: str = "") -> JsonObject:
    """The newest first; pass the last entry's `key` as `before` for the next page."""
    return {"entries": read_audit(service.store, before, limit)}


@router.get("/accounts")
def list_accounts(service: Service) -> JsonObject:
    """By name."""
    return {"accounts": [vars(each) for each in sorted(accounts.all_accounts(service.store).values())]}


@router.post("/accounts", status_code=201)
def add_account(
    request: Request,
    service: Service,
    who: Who,
    name: Annotated[str, Body()],
    role: Annotated[accounts.Role, Body()],
) -> JsonObject:
    """The answer has its `key`, which cannot be shown again."""
    key = accounts.add_account(service.store, who, name, role)
    if role == "admin":
        request.app.state.guard.adopt(request, key)
    return {"name": name, "role": role, "key": key}


@router.delete("/accounts")
def remove_account(service: Service, who: Who, name: str) -> JsonObject:
    """That also signs it out."""
    accounts.remove_account(service.store, who, name)
    return {}


@router.delete("/sessions")
def sign_out(service: Service, who: Who, name: str = "") -> JsonObject:
    """Ends one account's sign-ins or, without a name, everyone's. Keys stay valid."""
    accounts.sign_out(service.store, who, name)
    return {}
