"""Sign-in and roles. It stands in front of every route, so a new one is closed unless it is listed here."""

import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from pipeline.gallery.pictures import LINK_PATH, linked_event
from pipeline.gallery.store import Store, StoreError
from pipeline.service.accounts import Account, all_accounts, find_account, key_hash
from stages.probes import MAX_BYTES

SESSION_SECONDS, LINK_SECONDS = 12 * 3600, 3600
_FIRST_USER = Account("first-use link", "admin")
_VIEWERS_MAY_POST = "/api/search", "/signout"
_ADMINS_ONLY = "/api/audit"
_MAX_FORM_BYTES, _MAX_JSON_BYTES = MAX_BYTES + (1 << 16), 1 << 20
_SIGN_IN_PAGE = Path(__file__).with_name("signin.html").read_text("utf-8")
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Sessions by their cookies' hashes: when each ends, and its account's hash or None for the link's.
        self._sessions: dict[str, tuple[float, str | None]] = {}
        self._links: dict[str, float] = {}
        self._last_accounts: dict[str, Account] = {}
        # Browsers send a cookie to every port of a host, so each console has a name of its own.
        self._cookie = f"reid-{secrets.token_hex(4)}"

    def read_accounts(self) -> dict[str, Account]:
        self._last_accounts = all_accounts(self._store)
        return self._last_accounts

    def first_use_link(self) -> str:
        """A path that signs an admin in, once."""
        token = secrets.token_urlsafe(24)
        self._links[key_hash(token)] = time.monotonic() + LINK_SECONDS
        return f"/signin?token={token}"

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
        if path == "/signin":
            return await self._sign_in(request)
        account = request.state.account = await run_in_threadpool(self._account, request)
        if account is None:
            return _sign_in_page() if path == "/" else _refusal(401, "Sign in first.")
        viewers_may = path != _ADMINS_ONLY if reading else path in _VIEWERS_MAY_POST
        if account.role != "admin" and not viewers_may:
            return _refusal(403, "This takes an admin.")
        if path == "/signout" and not reading:
            self._sessions.pop(key_hash(request.cookies.get(self._cookie, "")), None)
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
        ends, hashed = self._sessions.get(key_hash(request.cookies.get(self._cookie, "")), (0, None))
        if time.monotonic() >= ends:
            return None
        return find_account(self._store, hashed) if hashed else _FIRST_USER

    async def _sign_in(self, request: Request) -> Response:
        now, hashed = time.monotonic(), None
        if request.method != "POST":
            if self._links.pop(key_hash(request.query_params.get("token", "")), 0) <= now:
                return _sign_in_page("That link has been used, or is over an hour old.")
        elif refusal := _too_large(request, 1024):
            return refusal
        else:
            hashed = key_hash(parse_qs((await request.body()).decode("latin-1")).get("key", [""])[0])
            if await run_in_threadpool(find_account, self._store, hashed) is None:
                return _sign_in_page("That key is not known here.")
        cookie, response = secrets.token_urlsafe(32), RedirectResponse("/", 303)
        self._sessions = {key: session for key, session in self._sessions.items() if session[0] > now}
        self._sessions[key_hash(cookie)] = now + SESSION_SECONDS, hashed
        response.set_cookie(
            self._cookie, cookie, secure=request.url.scheme == "https", httponly=True, samesite="lax"
        )
        return response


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
