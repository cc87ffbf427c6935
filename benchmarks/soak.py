"""Whether memory, open files and lag stay flat.

python -m benchmarks.soak --data DIR --models DIR live   # the two-camera PETS site over RTSP, for 30 minutes
python -m benchmarks.soak --data DIR --models DIR day    # 24 hours of generated sightings, on a fast clock
"""

import logging
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import footage
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from stages.reading.recording import Recording
from tests.support.painted import write_video
from tests.support.runs import live_sink
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, RtspServer, wait_until
from tests.support.sightings import sighting

LOGIN = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}


def samples(text):
    """Each metric's values."""
    values = defaultdict(list)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            values[sample.name].append(sample.value)
    return values


@contextmanager
def live_run(folder, cameras, models, **settings):
    """Runs the command, and gives a function that reads its metrics."""
    command, log = (
        footage.pipeline_command(folder, cameras, models, console={"port": 0}, **settings),
        folder / "log",
    )
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as run:
        try:
            link = wait_until(lambda: re.search(r"Console: (\S+)", log.read_text()), 300)[1]
            with httpx.Client(base_url=link.partition("/signin")[0], timeout=60) as client:
                client.get(link)
                yield lambda: samples(client.get("/metrics").text)
        finally:
            run.terminate()


def live(options, folder):
    clip = write_video(
        folder / "pets.mp4", (frame.image for frame in Recording(options.data / "pets/vtest.avi").frames())
    )
    with RtspServer(folder / "rtsp") as server:
        server.publish("pets", clip)
        cameras = footage.pets_cameras("pets", options.data, options.work)
        cameras = {name: camera | LOGIN | {"source": server.url("pets")} for name, camera in cameras.items()}
        with live_run(folder, cameras, options.models, gallery={"retention": "4m"}) as metrics:
            for minute in range(3, 31, 3):
                ages = [
                    max(metrics()["reid_camera_frame_age_seconds"]) for _ in range(36) if not time.sleep(5)
                ]
                now = {name: sum(values) for name, values in metrics().items()}
                print(
                    f"minute {minute}: {now['process_resident_memory_bytes'] / 2**20:.0f} MB, "
                    f"{now['process_open_fds']:.0f} files, median frame age {np.median(ages):.2f} s, "
                    f"{now['reid_gallery_sightings']:.0f} sightings of "
                    f"{now['reid_gallery_identities']:.0f} people, "
                    f"{now['reid_alert_delay_seconds_count']:.0f} alerts, "
                    f"{now['reid_camera_dropped_total']:.0f} dropped",
                    flush=True,
                )


def day(_, folder):
    """A track ends every three seconds, each person crosses three cameras, and the retention is two hours."""
    monitor, clock, lines = Monitor(), [time.time()], []
    logging.disable(logging.WARNING)
    with ExitStack() as stack:
        for name in ("time", "monotonic"):
            stack.enter_context(mock.patch.object(time, name, lambda: clock[0]))
        stack.enter_context(redirect_stdout(stack.enter_context((folder / "log").open("w"))))
        settings = {"gallery": {"retention": "2h"}}
        matching = stack.enter_context(live_sink(folder, folder / "gallery", ".", settings, monitor))
        for hour in range(3, 25, 3):
            seconds = []
            for number in range(1200 * (hour - 3), 1200 * hour):
                clock[0] += 3
                track = sighting(str(number), number // 3, "abc"[number % 3], clock[0] - 2, 2)
                began = time.perf_counter()
                matching.take(Message(track.camera, clock[0], [track]))
                matching.chores()
                seconds.append(time.perf_counter() - began)
            value, size = (
                monitor.registry.get_sample_value,
                sum(f.stat().st_size for f in folder.glob("gallery*")),
            )
            lines.append(
                f"hour {hour}: {value('process_resident_memory_bytes') / 2**20:.0f} MB, "
                f"{value('process_open_fds'):.0f} files, {1000 * np.median(seconds):.1f} ms a sighting, "
                f"{value('reid_gallery_sightings'):.0f} sightings, a gallery of {size / 2**20:.0f} MB, "
                f"{len(list(folder.glob('alerts/*')))} alert pictures"
            )
    print(*lines, sep="\n")


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("kind", choices=["live", "day"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"live": live, "day": day}[options.kind](options, Path(folder))


if __name__ == "__main__":
    main()
