"""A live run. Each camera goes at its own pace, and the matcher takes sightings as they come."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from itertools import starmap

from rich.live import Live
from rich.text import Text

from pipeline import terminal
from pipeline.monitoring import Monitor
from pipeline.runtime.live_site import LiveSite
from pipeline.runtime.live_video import live_video
from pipeline.runtime.matcher_sink import MatcherSink
from pipeline.runtime.output import LIVE, Output
from pipeline.runtime.plan import Plan
from pipeline.runtime.report import live_summary, status_line
from pipeline.runtime.reporter import Reporter
from pipeline.runtime.sinks import Sink, conclude, open_sink
from pipeline.service.ingest import patiently
from pipeline.service.models import SiteModels, limit_threads
from pipeline.settings import load_settings
from pipeline.terminal import on_screen, tell
from stages.errors import InputError

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.2
_LOGGED_STATUS_SECONDS = 60
_RELOADED = "cameras", "links", "rules", "alerts", "timezone"


def run_live(
    site: SiteModels, plan: Plan, console: Callable[[Monitor], AbstractContextManager] | None = None
) -> bool:
    """Runs until it is told to stop, with any `console` open meanwhile. True if every camera gave frames."""
    limit_threads()
    with ExitStack() as stack:
        stack.callback(plan.stop.set)
        cameras = LiveSite(site, plan.stop, stack)
        monitor = Monitor(cameras)
        if site.cameras:
            _ = site.detector
        # A standby has to answer for its health. Any other run makes sure of its gallery first.
        if console and plan.role == "matcher":
            stack.enter_context(console(monitor))
        sink = open_sink(site, plan, stack.enter_context(closing(Output(plan, LIVE))), monitor, stack)
        cameras.follow_settings()
        reporter = stack.enter_context(closing(Reporter(plan, monitor)))
        if console and plan.role != "matcher":
            stack.enter_context(console(monitor))
        if plan.video and isinstance(sink, MatcherSink):
            stack.enter_context(live_video(plan.out, cameras, sink.writer.store))
        began = time.monotonic()
        with _status(cameras) as show_status:
            while not plan.stop.is_set():
                if plan.role == "matcher" and isinstance(sink, MatcherSink):
                    patiently(partial(_take_from_workers, site, sink), plan.stop, sink.chores)
                else:
                    for message in cameras.waiting():
                        sink.take(message)
                sink.chores()
                show_status()
                if plan.reload.is_set():
                    plan.reload.clear()
                    reporter.problem = _reload(site, plan, cameras, sink)
        for message in cameras.last_messages():
            sink.take(message)
        summaries = {name: live_summary(camera) for name, camera in cameras.health().items()}
        return conclude(site, sink, summaries, began, mode="live")


def _take_from_workers(site: SiteModels, sink: MatcherSink) -> None:
    for message in sink.inbox.waiting(site.settings.cameras, _WAIT_SECONDS):
        sink.take(message)


def _reload(site: SiteModels, plan: Plan, cameras: LiveSite, sink: Sink) -> str | None:
    """Gives the reason if the file is refused."""
    try:
        new = load_settings(plan.settings_file)
        names = [] if plan.role == "matcher" else plan.share.cameras(new)
        if not new.live:
            raise InputError("A live run cannot take up recordings.")
    except InputError as error:
        log.error("%s The run keeps its present settings.", error)
        return str(error)
    site.settings, site.cameras = (
        site.settings.model_copy(update={k: getattr(new, k) for k in _RELOADED}),
        names,
    )
    cameras.follow_settings()
    if isinstance(sink, MatcherSink):
        sink.ingest.as_leader(sink.ingest.record_settings)
        sink.ingest.as_leader(partial(sink.outbox.follow, new.alerts))
    log.info("The cameras, links, rules and receivers now follow %s.", plan.settings_file)
    if others := [key for key, value in new if value != getattr(site.settings, key)]:
        log.warning("The changes to %s need a restart.", ", ".join(others))
    return None


@contextmanager
def _status(cameras: LiveSite) -> Iterator[Callable[[], None]]:
    """A line for each camera: kept at the foot of a screen, or now and then in a log."""
    seconds = 1 if on_screen() else _LOGGED_STATUS_SECONDS
    due = time.monotonic() + min(seconds, 5)

    def show() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due, lines = time.monotonic() + seconds, [*starmap(status_line, cameras.health().items())]
            if on_screen():
                screen.update(Text("\n".join(lines)), refresh=True)
            else:
                for line in lines:
                    tell(line)

    with ExitStack() as stack:
        if on_screen():
            screen = stack.enter_context(Live(console=terminal.console, auto_refresh=False, transient=True))
        yield show
