"""Webhooks, signed as the Standard Webhooks specification says."""

import json
import ssl
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from pipeline.alerts.receiver import Refused, Undelivered, address_with_login
from pipeline.events import Event
from pipeline.settings.schema import ReceiverSettings

TIMEOUT_SECONDS = 10.0
# These blame the event. Any other status may be a fault at the receiver that someone will mend.
_FOR_GOOD = 400, 413, 422


class WebhookReceiver:
    def __init__(self, settings: ReceiverSettings) -> None:
        secret = settings.secret.get_secret_value() if settings.secret else ""
        self._url = address_with_login(settings)
        self._signer = Webhook(f"{secret}==" if secret.startswith("whsec_") else secret.encode())
        trusted = ssl.create_default_context(cafile=settings.ca_file)
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, verify=trusted)

    def send(self, event: Event) -> None:
        body, now = json.dumps(event), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event["id"],
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event["id"], now, body),
        }
        try:
            # The answer's body is never read, so its size and speed do not matter.
            with self._client.stream("POST", self._url, content=body, headers=headers) as response:
                status = response.status_code
        except httpx.HTTPError as error:
            raise Undelivered(f"{type(error).__name__}: {error}") from None
        if not 200 <= status < 300:
            raise (Refused if status in _FOR_GOOD else Undelivered)(f"it answered with status {status}")

    def ping(self) -> str:
        try:
            # Any other method might set something off.
            with self._client.stream("OPTIONS", self._url):
                return "it answers. Its path and secret are tried only by an alert"
        except httpx.HTTPError as error:
            raise Undelivered(f"{type(error).__name__}: {error}") from None

    def close(self) -> None:
        self._client.close()
