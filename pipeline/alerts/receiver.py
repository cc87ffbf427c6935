"""What a receiver of alerts is."""

from typing import Protocol

from pipeline.events import Event
from pipeline.settings.schema import ReceiverSettings
from stages.errors import ReidError
from stages.reading.logins import with_login


class Undelivered(ReidError):
    """An event did not arrive, and is worth another try. The message holds no secret."""


class Doubted(Undelivered):
    """The receiver finds fault, which may be the event's, or that of its signature or a clock."""


class Refused(ReidError):
    """The receiver will never take this event."""


class Receiver(Protocol):
    def send(self, event: Event) -> None:
        """Returns once the other side has acknowledged it."""
        ...

    def refresh(self) -> None:
        """Keeps up whatever state the other side shows. It is called many times a second."""
        ...

    def close(self) -> None: ...


def address_with_login(settings: ReceiverSettings) -> str:
    if settings.password is None:
        return with_login(settings.url, settings.username, None)
    return with_login(settings.url, settings.username or "", settings.password.get_secret_value())
