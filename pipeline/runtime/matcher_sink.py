"""Connects a run to its gallery, its output folder and its receivers."""

import logging
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.alerts.outbox import Outbox
from pipeline.gallery.opening import REPLAY_GALLERY, describe_address
from pipeline.gallery.reading import read_head
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.runtime.feed import Feed
from pipeline.runtime.output import Output
from pipeline.runtime.plan import Plan
from pipeline.service.gallery_service import open_gallery
from pipeline.service.ingest import Ingest, Stopped
from pipeline.service.models import SiteModels
from pipeline.terminal import tell

if TYPE_CHECKING:
    from pipeline.gallery.streams import Inbox

log = logging.getLogger(__name__)


class MatcherSink:
    """Takes messages into the gallery, and passes its events on. Whatever it opens, `stack` closes."""

    def __init__(
        self, site: SiteModels, plan: Plan, output: Output, monitor: Monitor, stack: ExitStack
    ) -> None:
        self.output, self._live, settings = output, site.settings.live, site.settings
        sending, standby = self._live or plan.send_alerts, plan.role == "matcher"
        if plan.gallery is None:
            output.prepare()
        store = stack.enter_context(closing(open_gallery(plan.gallery or plan.out / REPLAY_GALLERY)))
        self.ingest = Ingest(
            *(store, site, monitor),
            live=self._live,
            send=sending,
            # A retention beside a url is meant for that gallery, not for a replay's own.
            retention=settings.gallery.retention if plan.gallery or not settings.gallery.url else None,
            patience=plan.stop if self._live or standby else None,
        )
        self.writer, self._warned = self.ingest.writer, False
        self._replays_before = self._finished_replays()
        self.ingest.lead(standby)
        self._stop_if_finished()
        if plan.gallery is not None:
            # Only now, so that nothing in it is replaced if the gallery cannot be used.
            output.prepare()
        self.ingest.open()
        if plan.gallery is not None:
            log.info("Gallery: %s, with %d people.", describe_address(plan.gallery), self.writer.head.people)
        self._feed = Feed(self.writer, output, monitor, self._live, only_new=not (self._live or standby))
        self.outbox = stack.enter_context(
            closing(Outbox(self.writer, settings.alerts if sending else (), monitor, settings.console.url))
        )
        self.ingest.on_return = self._return_as_leader

    @cached_property
    def inbox(self) -> "Inbox":
        """Where workers' messages wait."""
        from pipeline.gallery.streams import Inbox

        return Inbox(self.writer.store, self.writer.head.model)

    def _finished_replays(self) -> int:
        head = read_head(self.writer.store)
        return head.replays if head else 0

    def _stop_if_finished(self) -> None:
        if not self._live and self._finished_replays() != self._replays_before:
            log.info("The other matcher has finished the replay.")
            raise Stopped

    def _return_as_leader(self) -> None:
        self._stop_if_finished()
        self.ingest.open()
        self._feed.register()

    def end_shared_replay(self) -> None:
        """Tells a standby that there is nothing left for it."""
        with self.writer.transaction() as transaction:
            transaction.head.replays = self._replays_before + 1

    def take(self, *messages: Message) -> None:
        self.ingest.take(*messages)
        self.ingest.as_leader(self._feed.catch_up)
        if self.writer.impostors_look_alike and not self._warned:
            self._warned = True
            tell("Strangers look alike here, as in uniforms or infrared, so a match now needs more.")

    def chores(self) -> None:
        self.ingest.chores()
        self.ingest.as_leader(self._feed.catch_up)
        self._feed.keep_to_size()

    def finish(self) -> tuple[dict[str, Any], bool]:
        """Ends the run.

        Gives its part of the summary, and whether every event has reached where it should.
        """
        self.ingest.as_leader(self._feed.catch_up)
        self.ingest.as_leader(self.ingest.finish)
        receivers, counts = self.outbox.flush(3 if self._live else 30), self._feed.counts
        summary = {
            "identities": self.writer.head.people,
            "handoffs": counts["handoff"],
            "corrections": counts["correction"],
            "events_dropped_from_file": counts["dropped"],
            "receivers": receivers,
        }
        if self.writer.rules.rules:
            summary["rule_alerts"] = counts["rule"]
        unsent = not self._live and any(each["waiting"] or each["dropped"] for each in receivers.values())
        return summary, not (unsent or self._feed.behind)
