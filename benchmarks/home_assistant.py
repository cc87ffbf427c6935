"""Starts a real Home Assistant on a real broker, and checks the entities that it makes of a site's messages.

python -m benchmarks.home_assistant PYTHON

PYTHON is that of an environment with homeassistant, paho-mqtt, ifaddr and aiohasupervisor. They need a
newer Python than ours.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pipeline.alerts.outbox import Outbox
from pipeline.events import camera_event
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.settings.schema import ReceiverSettings
from tests.support.receivers import mqtt_settings
from tests.support.ruled import NOON, ruled, track, watch
from tests.support.servers import MqttBroker


def main():
    with tempfile.TemporaryDirectory() as name, MqttBroker(Path(name, "mqtt")) as broker:
        script = Path(__file__).with_name("home_assistant_core.py")
        login = json.dumps({"port": broker.port, "username": broker.user, "password": broker.password})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        receiver = ReceiverSettings(**mqtt_settings(broker), pictures=True)
        with (
            ruled(Path(name, "gallery"), {"at the gate": {"enters": "dock/gate"}}) as gallery,
            closing(Outbox(gallery, [receiver], Monitor())),
            subprocess.Popen([sys.argv[1], "-I", script, name], **pipes) as core,
        ):
            print(login, file=core.stdin, flush=True)
            print("Home Assistant", core.stdout.readline().strip())
            now = time.time() - NOON
            gallery.take(Message("dock", 0, event=camera_event("dock", None, time.time())))
            gallery.add(track("a", 1, "dock", now - 2, (100, 200), final=False))
            watch(gallery, "dock", now, now, "a")
            time.sleep(7)
            states = json.loads(core.communicate("\n")[0])
    print(*(f"{entity}: {state}" for entity, state in states.items()), sep="\n")
    by_name = {entity.replace("reid_pipeline_reid_", ""): state for entity, state in states.items()}
    assert len(states) == 19 and "unavailable" not in states.values()
    assert by_name["binary_sensor.dock"] == by_name["binary_sensor.dock_gate_occupancy"] == "on"
    assert by_name["sensor.visitors_today"] == by_name["sensor.site_people"] == "1"
    assert "unknown" not in (by_name["event.at_the_gate"], by_name["image.latest_alert"])


if __name__ == "__main__":
    main()
