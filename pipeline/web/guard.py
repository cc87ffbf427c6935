"""Sign-in and roles. It stands in front of every route, so a new one is closed unless it is listed here."""

import re
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from pipeline.gallery.pictures import LINK_PATH, linked_event
from pipeline.gallery.store import Store, StoreError
from pipeline.service.accounts import (
    Account,
    Role,
    all_accounts,
    find_account,
    has_admin,
    key_hash,
    sign_outs,
)
from stages.probes import MAX_BYTES

SESSION_SECONDS, LINK_SECONDS = 12 * 3600, 3600
_FIRST_USER = Account("first-use link", "admin")
# Any other write is for admins.
_VIEWERS_WRITES = re.compile(r"POST (/api/search|/api/sightings/present|/signout)")
_OPERATORS_WRITES = re.compile(
    r"POST /api/(events/[^/]+/verdict|decisions/[^/]+/undo|export|identities(/[^/]+/(merge|split|export))?)"
    r"|PUT /api/identities/[^/]+/name|(PUT|DELETE) /api/watchlist/[^/]+"
)
_ADMINS_READS = "/api/audit", "/api/accounts", "/api/cameras/shapes"
_MAX_FORM_BYTES, _MAX_JSON_BYTES = MAX_BYTES + (1 << 16), 1 << 20
_SIGN_IN_PAGE = Path(__file__).with_name("signin.html").read_text("utf-8")
_POLICY = "default-src 'self'; img-src 'self' data:; media-src blob:; frame-ancestors 'none'; base-uri 'none'"
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class _Session(NamedTuple):
    """`account` is its key's hash, or None for the first-use link. `sign_outs` are those at its start."""

    ends: float
    account: str | None
    sign_outs: list[bytes | None]


class Guard:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By their cookies' hashes, and by their tokens'.
        self._sessions: dict[str, _Session] = {}
        self._links: dict[str, _Session] = {}
        self._last_accounts: dict[str, Account] = {}
        # Browsers send a cookie to every port of a host, so each console has a name of its own.
        self._cookie = f"reid-{secrets.token_hex(4)}"

    def read_accounts(self) -> dict[str, Account]:
        self._last_accounts = all_accounts(self._store)
        return self._last_accounts

    def first_use_link(self) -> str:
        """A path that signs an admin in, once."""
        token = secrets.token_urlsafe(24)
        self._links[key_hash(token)] = self._begin(None, LINK_SECONDS)
        return f"/signin?token={token}"

    def adopt(self, request: Request, key: str) -> None:
        """Whoever came by the first-use link and made an admin account is now signed in to that."""
        if request.state.account is _FIRST_USER:
            self._sessions[self._session_key(request)] = self._begin(key_hash(key))

    def _begin(self, account: str | None, seconds: float = SESSION_SECONDS) -> _Session:
        return _Session(time.monotonic() + seconds, account, sign_outs(self._store, account))

    def _session_key(self, request: Request) -> str:
        return key_hash(request.cookies.get(self._cookie, ""))

    def _holder(self, session: _Session | None) -> Account | None:
        if (
            not session
            or time.monotonic() >= session.ends
            or session.sign_outs != sign_outs(self._store, session.account)
        ):
            return None
        if session.account:
            return find_account(self._store, session.account)
        return None if has_admin(self._store) else _FIRST_USER

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = await self._answer(request) or await proceed(request)
        except StoreError:
            response = _refusal(503, "The gallery cannot be reached.")
        response.headers.update(_HEADERS)
        response.headers.setdefault("content-security-policy", _POLICY)
        return response

    async def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        path, reading = request.scope["path"], request.method in ("GET", "HEAD")
        if path == "/healthz" and reading:
            return None
        if reading and path.startswith(LINK_PATH):
            valid = await run_in_threadpool(linked_event, self._store, path)
            return None if valid else _refusal(401, "This link has expired.")
        if not reading and _from_elsewhere(request):
            return _refusal(403, "This request comes from another site.")
        # The form posts to the address that it was shown at, so the browser keeps the part after the #.
        if path == "/signin" or (path == "/" and request.method == "POST"):
            return await self._sign_in(request)
        account = request.state.account = await run_in_threadpool(self._account, request)
        if account is None:
            return _sign_in_page() if path == "/" else _refusal(401, "Sign in first.")
        if account.role not in (roles := _roles_for(request.method, path, reading)):
            return _refusal(403, f"This takes an {' or an '.join(roles)}.")
        if path == "/signout" and not reading:
            self._sessions.pop(self._session_key(request), None)
            return Response(status_code=204)
        form = request.headers.get("content-type", "").startswith("multipart/")
        return _too_large(request, _MAX_FORM_BYTES if form else _MAX_JSON_BYTES)

    def _account(self, request: Request) -> Account | None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and request.scope["path"] == "/metrics":
            # Metrics matter most while the gallery is away, so the accounts last read will do.
            with suppress(StoreError):
                self.read_accounts()
            return self._last_accounts.get(key_hash(key))
        if scheme.lower() == "bearer":
            return find_account(self._store, key_hash(key))
        return self._holder(self._sessions.get(self._session_key(request)))

    async def _sign_in(self, request: Request) -> Response:
        now, hashed = time.monotonic(), None
        if request.method != "POST":
            link = self._links.pop(key_hash(request.query_params.get("token", "")), None)
            if await run_in_threadpool(self._holder, link) is None:
                return _sign_in_page(
                    "That link works once, for an hour, and only until there is an admin account."
                )
        elif refusal := _too_large(request, 1024):
            return refusal
        else:
            hashed = key_hash(parse_qs((await request.body()).decode("latin-1")).get("key", [""])[0])
            if await run_in_threadpool(find_account, self._store, hashed) is None:
                return _sign_in_page("That key is not known here.")
        cookie, response = secrets.token_urlsafe(32), RedirectResponse("/", 303)
        self._sessions = {key: session for key, session in self._sessions.items() if session.ends > now}
        self._sessions[key_hash(cookie)] = await run_in_threadpool(self._begin, hashed)
        response.set_cookie(self._cookie, cookie, secure=_is_https(request), httponly=True, samesite="lax")
        return response


def _roles_for(method: str, path: str, reading: bool) -> tuple[Role, ...]:
    if not path.startswith(_ADMINS_READS) if reading else _VIEWERS_WRITES.fullmatch(f"{method} {path}"):
        return "viewer", "operator", "admin"
    return ("operator", "admin") if _OPERATORS_WRITES.fullmatch(f"{method} {path}") else ("admin",)


def _is_https(request: Request) -> bool:
    """As the browser sees it. A false claim only makes the cookie stricter, so any proxy is believed."""
    claims = (request.headers.get(name, "").lower() for name in ("origin", "x-forwarded-proto", "forwarded"))
    return request.url.scheme == "https" or any(re.search(r'^https|proto="?https', each) for each in claims)


def _from_elsewhere(request: Request) -> bool:
    origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "same-origin")
    return site != "same-origin" or (
        origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    )


def _too_large(request: Request, limit: int) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(411, "Send the body with its length.")
    if int(request.headers.get("content-length", 0)) > limit:
        return _refusal(
            413, f"The limit is {limit >> 20} MB." if limit >> 20 else "That is too long for a key."
        )
    return None


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)


def _sign_in_page(problem: str = "") -> Response:
    policy = {"content-security-policy": f"{_POLICY}; style-src 'unsafe-inline'"}
    return HTMLResponse(_SIGN_IN_PAGE.replace("<!-- problem -->", problem), 401, policy)
