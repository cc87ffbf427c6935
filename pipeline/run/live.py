"""A live run. Each camera goes at its own pace, and the matcher takes sightings as they come."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from rich.live import Live
from rich.text import Text

from pipeline.console import console, on_screen, tell
from pipeline.monitoring import Monitor
from pipeline.run.live_cameras import LiveCameras
from pipeline.run.live_video import live_video
from pipeline.run.matching import Matching
from pipeline.run.messages import Message
from pipeline.run.output import LIVE
from pipeline.run.plan import Plan
from pipeline.run.sinks import Sink, conclude, open_sink
from pipeline.run.site import Site
from pipeline.settings import load_settings
from stages.errors import InputError

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.2
_LOGGED_STATUS_SECONDS = 60
_RELOADED = "cameras", "links"


def run_live(site: Site, plan: Plan) -> bool:
    """Runs until it is told to stop. True if every camera gave frames."""
    with ExitStack() as stack:
        stack.callback(plan.stop.set)
        cameras = stack.enter_context(closing(LiveCameras(site)))
        monitor = Monitor(lambda: cameras.running)
        if site.cameras:
            _ = site.detector
        # A standby has to answer for its health. Any other run makes sure of its gallery first.
        if plan.role == "matcher":
            _serve_console(site, plan, monitor, stack)
        sink = open_sink(site, plan, LIVE, monitor, stack)
        cameras.follow_settings()
        if plan.role != "matcher":
            _serve_console(site, plan, monitor, stack)
        waiting: Callable[[float], Iterator[Message]] = cameras.waiting
        if plan.role == "matcher":
            from pipeline.cluster.inbox import Inbox

            waiting = stack.enter_context(closing(Inbox(site, plan))).waiting
        if plan.video and isinstance(sink, Matching):
            stack.enter_context(live_video(plan.out, cameras, sink.gallery))
        began = time.monotonic()
        with _status(cameras) as show_status:
            while not plan.stop.is_set():
                for message in waiting(_WAIT_SECONDS):
                    sink.take(message)
                sink.chores()
                show_status()
                if plan.reload.is_set():
                    plan.reload.clear()
                    _reload(site, plan, cameras, sink)
        for message in cameras.last_messages():
            sink.take(message)
        summaries = {name: camera.summary() for name, camera in cameras.running.items()}
        return conclude(site, sink, summaries, began, mode="live")


def _serve_console(site: Site, plan: Plan, monitor: Monitor, stack: ExitStack) -> None:
    if site.settings.console.enabled and plan.gallery:
        from pipeline.desk.desk import Desk
        from pipeline.web.server import serving

        desk = stack.enter_context(closing(Desk(plan.gallery, models=site)))
        stack.enter_context(serving(desk, site.settings.console, monitor))


def _reload(site: Site, plan: Plan, cameras: LiveCameras, sink: Sink) -> None:
    try:
        new = load_settings(plan.settings_file)
        names = [] if plan.role == "matcher" else plan.share.cameras(new)
        if not new.live:
            raise InputError("A live run cannot take up recordings.")
    except InputError as error:
        log.error("%s The run keeps its present settings.", error)
        return
    site.settings, site.cameras = (
        site.settings.model_copy(update={k: getattr(new, k) for k in _RELOADED}),
        names,
    )
    cameras.follow_settings()
    if isinstance(sink, Matching):
        sink.record_settings()
    log.info("The cameras and links now follow %s.", plan.settings_file)
    if others := [key for key, value in new if value != getattr(site.settings, key)]:
        log.warning("The changes to %s need a restart.", ", ".join(others))


@contextmanager
def _status(cameras: LiveCameras) -> Iterator[Callable[[], None]]:
    """A line for each camera: kept at the foot of a screen, or now and then in a log."""
    seconds = 1 if on_screen() else _LOGGED_STATUS_SECONDS
    due = time.monotonic() + min(seconds, 5)

    def show() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due, lines = time.monotonic() + seconds, [camera.status() for camera in cameras.running.values()]
            if on_screen():
                screen.update(Text("\n".join(lines)), refresh=True)
            else:
                for line in lines:
                    tell(line)

    with ExitStack() as stack:
        if on_screen():
            screen = stack.enter_context(Live(console=console, auto_refresh=False, transient=True))
        yield show
