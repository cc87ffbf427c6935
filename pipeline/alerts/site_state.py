"""What receivers may know of a running site besides its events. Any thread may ask."""

import math
import time
from datetime import datetime

from pipeline.events import Event
from pipeline.gallery.counts import count_visitors
from pipeline.gallery.pictures import alert_picture, picture_link
from pipeline.gallery.profile import Profile
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor

# Counting reads all of the day's tracks, so it may take only this share of the time.
_VISITORS_SECONDS, _VISITORS_SHARE = 5.0, 0.01


class SiteState:
    """`console_url` is the one in the settings. Without it, links lead to where the console listens."""

    def __init__(self, writer: Writer, monitor: Monitor, console_url: str | None = None) -> None:
        self._writer, self._monitor, self._console_url = writer, monitor, console_url
        self._visitors, self._count_again = 0, -math.inf

    @property
    def profile(self) -> Profile:
        return self._writer.rules.profile

    def occupancy(self) -> dict[str, int]:
        """By place, how many people are there now."""
        self._writer.counting = True
        return {name: self._writer.presence.count(place) for name, place in self._writer.rules.places.items()}

    def visitors_today(self) -> int:
        if (began := time.monotonic()) >= self._count_again:
            now = datetime.fromtimestamp(time.time(), self.profile.zone)
            midnight = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
            self._visitors = count_visitors(self._writer.store, midnight)
            self._count_again = began + max(_VISITORS_SECONDS, (time.monotonic() - began) / _VISITORS_SHARE)
        return self._visitors

    def picture(self, event: Event) -> bytes | None:
        return self._writer.store.read(lambda snapshot: alert_picture(snapshot, event))

    def picture_url(self, event: Event) -> str | None:
        console = self._console_url or self._monitor.console_url
        return console and console + picture_link(self._writer.store, event["id"])
