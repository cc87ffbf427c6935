"""Webhooks, signed as the Standard Webhooks specification says."""

import json
import ssl
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from pipeline.alerts.receiver import Doubted, Refused, Undelivered, address_with_login
from pipeline.events import Event
from pipeline.settings.schema import ReceiverSettings

TIMEOUT_SECONDS = 10.0
# These blame the event. Any other status may be a fault at the receiver that someone will mend.
_FOR_GOOD = 413, 422
_ACCEPTED = range(200, 300)


class WebhookReceiver:
    """Some receivers take a plain secret's bytes as the key, and the reference libraries decode it as base64.

    Both keys are tried, and the one that works stays first.
    """

    def __init__(self, settings: ReceiverSettings) -> None:
        secret = settings.secret.get_secret_value() if settings.secret else ""
        self._url = address_with_login(settings)
        self._signers = [Webhook(f"{secret}==" if secret.startswith("whsec_") else secret.encode())]
        # The library raises its own kinds of error for a secret that it cannot use.
        with suppress(Exception):
            self._signers += [] if secret.startswith("whsec_") else [Webhook(secret)]
        self._proven = False
        trusted = ssl.create_default_context(cafile=settings.ca_file)
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, verify=trusted)

    def send(self, event: Event) -> None:
        statuses = []
        for signer in list(self._signers):
            statuses.append(self._post(event, signer))
            if statuses[-1] in _ACCEPTED:
                self._signers.sort(key=lambda each: each is not signer)
                self._proven = True
                return
            # A receiver whose check throws may answer 500.
            if statuses[-1] not in (400, 401, 403) and (
                self._proven or statuses[-1] not in (*_FOR_GOOD, 500)
            ):
                break
        kind = Refused if statuses[0] in _FOR_GOOD else Doubted if 400 in statuses else Undelivered
        raise kind(f"it answered with status {statuses[0]}")

    def _post(self, event: Event, signer: Webhook) -> int:
        body, now = json.dumps(event), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event["id"],
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(event["id"], now, body),
        }
        return self._status("POST", body, headers)

    def _status(self, method: str, body: str | None = None, headers: dict[str, str] | None = None) -> int:
        try:
            # The answer's body is never read, so its size and speed do not matter.
            with self._client.stream(method, self._url, content=body, headers=headers) as response:
                return response.status_code
        except httpx.HTTPError as error:
            raise Undelivered(f"{type(error).__name__}: {error}") from None

    def ping(self) -> str:
        # Any other method might set something off.
        self._status("OPTIONS")
        return "it answers. Its path and secret are tried only by an alert"

    def refresh(self) -> None:
        """There is no state to keep up."""

    def close(self) -> None:
        self._client.close()
