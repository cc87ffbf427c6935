"""Alerts in a Redis Stream."""

import json
from urllib.parse import urlencode

from pipeline.alerts.receiver import address_with_login
from pipeline.events import Event
from pipeline.gallery.redis_client import RedisClient
from pipeline.settings.schema import ReceiverSettings

MOST_ENTRIES = 100_000


class StreamReceiver:
    def __init__(self, settings: ReceiverSettings) -> None:
        url = address_with_login(settings)
        if settings.ca_file:
            url += ("&" if "?" in url else "?") + urlencode({"ssl_ca_certs": settings.ca_file})
        self._client, self._stream = RedisClient(url, for_gallery=False), settings.stream

    def send(self, event: Event) -> None:
        fields = {"id": event["id"], "type": event["type"], "event": json.dumps(event)}
        with self._client() as redis:
            redis.xadd(self._stream, fields, maxlen=MOST_ENTRIES)

    def ping(self) -> str:
        with self._client() as redis:
            redis.ping()
        return "it accepts the login"

    def refresh(self) -> None:
        """There is no state to keep up."""

    def close(self) -> None:
        self._client.close()
