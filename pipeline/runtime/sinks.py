"""Where a run's messages go: to its own matcher, or to one on another machine."""

import time
from contextlib import ExitStack
from typing import Any, Protocol

from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.runtime.matcher_sink import MatcherSink
from pipeline.runtime.output import Output
from pipeline.runtime.plan import Plan
from pipeline.runtime.report import tell_summary
from pipeline.service.models import SiteModels


class Sink(Protocol):
    output: Output

    def take(self, *messages: Message) -> None: ...

    def chores(self) -> None: ...

    def finish(self) -> tuple[dict[str, Any], bool]: ...


def open_sink(site: SiteModels, plan: Plan, output: Output, monitor: Monitor, stack: ExitStack) -> Sink:
    if plan.role != "worker":
        return MatcherSink(site, plan, output, monitor, stack)
    from pipeline.runtime.publisher import Publisher

    return Publisher(site, plan, output, monitor, stack)


def conclude(
    site: SiteModels, sink: Sink, cameras: dict[str, dict[str, Any]], began: float, **facts: Any
) -> bool:
    """Writes and tells the summary. True if nothing failed. `began` is by `time.monotonic`."""
    seconds = round(time.monotonic() - began, 2)
    own, whole = sink.finish()
    models = {
        "detector": site.detector_name,
        "appearance": site.embedder.fingerprint,
        "precision": site.embedder.precision,
    }
    summary = {"seconds": seconds, **facts, **models, **own, "cameras": cameras}
    sink.output.write_summary(summary)
    tell_summary(summary, sink.output.folder)
    return whole and not any(camera["errors"] for camera in cameras.values())
