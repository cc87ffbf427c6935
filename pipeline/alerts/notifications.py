"""Alerts for phones, mail and chat, through Apprise."""

import apprise
from apprise.attachment.memory import AttachMemory

from pipeline.alerts.receiver import Undelivered
from pipeline.alerts.site_state import SiteState
from pipeline.events import Event, is_alert
from pipeline.printing import clock, event_words
from pipeline.settings.schema import ReceiverSettings
from pipeline.settings.values import time_zone


class AppriseReceiver:
    def __init__(self, settings: ReceiverSettings, site: SiteState) -> None:
        self._settings, self._site, self._apprise = settings, site, apprise.Apprise(settings.url)

    def send(self, event: Event) -> None:
        picture = self._site.picture(event) if self._settings.pictures and is_alert(event) else None
        title, words = event_words(event)
        if not self._apprise.notify(
            f"{words}, at {clock(event['time'], time_zone(self._settings.timezone))}",
            title=title,
            notify_type=apprise.NotifyType.WARNING if is_alert(event) else apprise.NotifyType.INFO,
            body_format=apprise.NotifyFormat.TEXT,
            attach=picture and AttachMemory(picture, name="alert.jpg", mimetype="image/jpeg"),
        ):
            # Apprise's own account of it may hold the address.
            raise Undelivered("the service did not take it")

    def refresh(self) -> None:
        """There is no state to keep up."""

    def close(self) -> None:
        self._apprise.clear()
