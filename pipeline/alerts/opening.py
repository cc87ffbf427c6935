"""Makes the receiver that some settings describe. Each kind's library is loaded only if it is used."""

from contextlib import closing

from pipeline.alerts.receiver import Receiver
from pipeline.alerts.site_state import SiteState
from pipeline.settings.schema import ReceiverSettings


def open_receiver(settings: ReceiverSettings, site: SiteState) -> Receiver:
    if settings.kind == "mqtt":
        from pipeline.alerts.mqtt import MqttReceiver

        return MqttReceiver(settings, site)
    if settings.kind == "apprise":
        from pipeline.alerts.notifications import AppriseReceiver

        return AppriseReceiver(settings, site)
    if settings.kind == "http":
        from pipeline.alerts.webhook import WebhookReceiver

        return WebhookReceiver(settings)
    from pipeline.alerts.redis_stream import StreamReceiver

    return StreamReceiver(settings)


def try_receiver(settings: ReceiverSettings) -> str:
    """Connects and logs in, and sends no alert. Says how far that went, or raises ReidError."""
    from pipeline.alerts.mqtt import try_broker
    from pipeline.alerts.redis_stream import StreamReceiver
    from pipeline.alerts.webhook import WebhookReceiver

    if settings.kind == "mqtt":
        return try_broker(settings)
    if settings.kind == "apprise":
        return "Apprise knows its address. Only an alert can try it"
    receiver = WebhookReceiver(settings) if settings.kind == "http" else StreamReceiver(settings)
    with closing(receiver):
        return receiver.ping()
