"""A gallery that sends its events, and the ends that take them."""

import time
from contextlib import closing, contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pipeline.alerts.outbox import Outbox
from pipeline.monitoring import Monitor
from pipeline.settings.schema import ReceiverSettings
from tests.support.runs import opened
from tests.support.servers import wait_until
from tests.support.sightings import sighting


@contextmanager
def sending(address, *receivers, monitor=None, **options):
    with opened(address, **options) as gallery:
        box = Outbox(gallery, [ReceiverSettings(**each) for each in receivers], monitor or Monitor())
        with closing(box):
            yield gallery, box


def cross(gallery, person, start=None):
    start = time.time() - 20 if start is None else start
    gallery.add(sighting(f"{person}-west-{start}", person, "west", start))
    return gallery.add(sighting(f"{person}-east-{start}", person, "east", start + 10))[-1]


@contextmanager
def subscribed(broker):
    client, received = Client(CallbackAPIVersion.VERSION2), []
    client.username_pw_set(broker.user, broker.password)
    client.on_connect = lambda *_: client.subscribe("#", 1)
    client.on_subscribe = lambda *_: received.append(("subscribed", ""))
    client.on_message = lambda _, __, message: received.append(
        (message.topic, message.payload.decode("latin-1"))
    )
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    wait_until(lambda: received)
    yield received
    client.disconnect()
    client.loop_stop()


def mqtt_settings(broker):
    return {"url": f"mqtt://127.0.0.1:{broker.port}", "username": broker.user, "password": broker.password}
