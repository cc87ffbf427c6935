"""Keeps a courier going for each of a site's receivers."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from urllib.parse import urlsplit

from pipeline.alerts.courier import IDLE_SECONDS, Courier
from pipeline.alerts.site_state import SiteState
from pipeline.digests import digest
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor
from pipeline.settings.schema import ReceiverSettings

log = logging.getLogger(__name__)


class Outbox:
    """`console_url` is where links to pictures lead, if the settings say."""

    def __init__(
        self,
        writer: Writer,
        receivers: Sequence[ReceiverSettings],
        monitor: Monitor,
        console_url: str | None = None,
    ) -> None:
        self._writer, self._monitor, self._site = writer, monitor, SiteState(writer, monitor, console_url)
        self._couriers: dict[str, Courier] = {}
        self.follow(receivers)

    def follow(self, receivers: Sequence[ReceiverSettings]) -> None:
        """Starts and stops couriers to match these receivers. One that has changed keeps its place."""
        wanted: dict[str, tuple[ReceiverSettings, str]] = {}
        seen: Counter[str] = Counter()
        for settings in receivers:
            # Without the login and query, so that a new password keeps the receiver's place.
            place = (
                settings.url.partition("?")[0] if settings.kind == "apprise" else urlsplit(settings.url).path
            )
            label, key = (
                settings.label,
                settings.name or digest(settings.label, place, settings.topic, settings.stream),
            )
            seen.update({label, key})
            wanted[f"{key}/{seen[key]}"] = settings, label + (f" ({seen[label]})" if seen[label] > 1 else "")
        kept = {
            key: each
            for key, each in self._couriers.items()
            if wanted.get(key) == (each.settings, each.label)
        }
        _stop([each for key, each in self._couriers.items() if key not in kept])
        self._couriers = {
            key: kept.get(key) or Courier(self._writer, self._site, *own, key, self._monitor)
            for key, own in wanted.items()
        }

    def flush(self, seconds: float) -> dict[str, dict[str, int]]:
        """Waits that long at most for the receivers to catch up, and gives each one's counts."""
        deadline, couriers = time.monotonic() + seconds, self._couriers.values()
        while any(courier.waiting > 0 for courier in couriers) and time.monotonic() < deadline:
            time.sleep(IDLE_SECONDS)
        for courier in couriers:
            if courier.waiting > 0:
                log.warning(
                    "%s is %d events behind. They wait in the gallery.", courier.label, courier.waiting
                )
        return {c.label: {"sent": c.sent, "dropped": c.dropped, "waiting": c.waiting} for c in couriers}

    def close(self) -> None:
        _stop(list(self._couriers.values()))


def _stop(couriers: list[Courier]) -> None:
    for courier in couriers:
        courier.stop.set()
    deadline = time.monotonic() + 2
    for courier in couriers:
        courier.thread.join(max(0, deadline - time.monotonic()))
