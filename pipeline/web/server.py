"""Serving the console on a thread."""

import base64
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pipeline.gallery.decisions import Conflict
from pipeline.gallery.reading import NotFound
from pipeline.monitoring import Monitor
from pipeline.service.enrolling import Doubtful
from pipeline.service.gallery_service import GalleryService
from pipeline.settings.schema import CONSOLE_PORT, ConsoleSettings
from pipeline.terminal import tell
from pipeline.web import accounts_api, alerts_api, cameras_api, counts_api, media_api, people_api, search_api
from pipeline.web.guard import Guard
from pipeline.web.parameters import Forbidden
from stages.errors import InputError, ReidError
from stages.probes import SeveralPeople

_ABOUT = "Send an account's key as `Authorization: Bearer KEY`. Its role decides what it may do."
_STATUSES = (NotFound, 404), (Forbidden, 403), (InputError, 400), (ReidError, 503)


def build_app(
    service: GalleryService, monitor: Monitor, guard: Guard, settings_file: Path | None = None
) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(
        title="reid-pipeline",
        version="1",
        description=_ABOUT,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.service, app.state.monitor = service, monitor
    app.state.guard, app.state.settings_file = guard, settings_file
    app.middleware("http")(guard)
    for routes in (alerts_api, people_api, search_api, media_api, cameras_api, counts_api, accounts_api):
        app.include_router(routes.router)

    @app.exception_handler(ReidError)
    def explain(_: Request, error: ReidError) -> Response:
        status = next(code for kind, code in _STATUSES if isinstance(error, kind))
        return JSONResponse({"detail": str(error)}, status)

    @app.exception_handler(Conflict)
    def ask(_: Request, error: Conflict) -> Response:
        return JSONResponse({"detail": str(error), "conflicts": error.decisions}, 409)

    @app.exception_handler(Doubtful)
    def doubt(_: Request, error: Doubtful) -> Response:
        return JSONResponse({"detail": str(error), "doubts": error.doubts}, 409)

    @app.exception_handler(SeveralPeople)
    def offer(_: Request, error: SeveralPeople) -> Response:
        choices = [
            each._asdict() | {"pick": number, "picture": base64.b64encode(each.picture).decode()}
            for number, each in enumerate(error.choices, 1)
        ]
        return JSONResponse({"detail": str(error), "choices": choices}, 400)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz")
    async def health() -> Response:
        """Open to anyone. 503 if the run has made no progress for half a minute."""
        report = monitor.health()
        return JSONResponse(report, 503 if report["status"] == "stalled" else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


@contextmanager
def serving(
    service: GalleryService, settings: ConsoleSettings, monitor: Monitor, settings_file: Path | None = None
) -> Iterator[str]:
    """Gives the address that it printed. With `settings_file`, admins can save zones and masks in it."""
    guard = Guard(service.store)
    # An access log would hold the first-use link.
    config = uvicorn.Config(
        build_app(service, monitor, guard, settings_file),
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise InputError("The console's certificate and key must be matching PEM files.") from None
    with _listener(settings) as listener:
        # Otherwise each answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        url = (
            f"http{'s' * config.is_ssl}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        )
        monitor.console_url = url
        if any(account.role == "admin" for account in guard.read_accounts().values()):
            tell(f"Console: {url}")
        else:
            url += guard.first_use_link()
            tell(f"Console: {url} (this link signs you in, once)")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(3)


def _listener(settings: ConsoleSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    for port in (CONSOLE_PORT, 0) if settings.port is None else (settings.port,):
        try:
            return socket.create_server((settings.host, port), family=family)
        except OSError as error:
            reason = error.strerror
    raise InputError(f"The console cannot listen: {reason}. Choose another host or port.")
