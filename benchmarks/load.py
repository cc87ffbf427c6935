"""What cameras cost: many recordings, a long one, live 1080p cameras, and starting up.

python -m benchmarks.load --data DIR --models DIR [many] [long] [live] [start] [--cameras 8 24]
"""

import os
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import footage, peer
from benchmarks.quiet_scenes import encode, pictures
from benchmarks.soak import LOGIN, live_run
from stages.reading.recording import Recording
from tests.support.painted import write_video
from tests.support.servers import RtspServer

FPS, BUSY_SECONDS, PHASES = 15, 8, 10
# At the start every camera is decoded, until it has shown itself to be empty.
SETTLING_SECONDS = 20
# As a camera's stream would be.
ENCODING = "-c:v libx264 -preset veryfast -tune zerolatency -b:v 3M -maxrate 3M -bufsize 3M -g 30"


def ffmpeg(*words, **options):
    return subprocess.Popen(["ffmpeg", "-v", "error", "-y", *map(str, words)], **options)


@cache
def clips(data, work):
    """Eight seconds of the PETS view at 1080p with sensor noise: with its crowd, and with nobody."""
    return [
        encode(work / f"1080p-{name}.mp4", pictures(data, BUSY_SECONDS, FPS, busy), FPS, ENCODING)
        for name, busy in (("busy", (0, BUSY_SECONDS)), ("empty", (0, 0)))
    ]


def joined(path, parts):
    path.with_suffix(".txt").write_text("".join(f"file '{part.absolute()}'\n" for part in parts))
    ffmpeg("-f", "concat", "-safe", 0, "-i", path.with_suffix(".txt"), "-c", "copy", path).wait()
    return path


def many(options, folder):
    source = footage.caviar_cameras("OneLeaveShop1", options.data)["cor"]
    for count in (2, 8, 32):
        cameras = {f"camera{index}": source for index in range(count)}
        summary = footage.run_pipeline(folder / str(count), cameras, options.models)
        print(f"{count} recordings: {summary['seconds'] / count:.2f} s each", flush=True)


def long(options, folder):
    """One recording of 20 busy minutes."""
    clip = write_video(
        folder / "clip.mp4", (each.image for each in Recording(options.data / "pets/vtest.avi").frames())
    )
    video = joined(folder / "long.mp4", [clip] * 15)
    for name, cores in (("one core", 1), ("every core", None)):
        with only_cores(cores):
            summary = footage.run_pipeline(folder / "out", {"a": str(video)}, options.models)
        rows = zlib.crc32((folder / "out/mot/a.txt").read_bytes())
        print(f"one long recording on {name}: {summary['seconds']} s, with the tracks {rows:08x}", flush=True)


@contextmanager
def only_cores(count):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    yield
    os.sched_setaffinity(0, cores)


def live(options, folder):
    """People are in view a tenth of the time, at different times on different cameras."""
    busy, still = clips(options.data, options.work)
    cycles = [
        joined(folder / f"{k}.mp4", [busy if n == k else still for n in range(PHASES)]) for k in range(PHASES)
    ]
    rate = peer.track_videos([str(busy), str(still)], options.models)[0]
    print(f"the peer: {rate:.0f} frames a second, or {rate / FPS:.1f} cameras", flush=True)
    with RtspServer(folder / "rtsp") as server:
        for phase, clip in enumerate(cycles):
            server.publish(str(phase), clip)
        for count in options.cameras:
            cameras = {f"camera{n}": {"source": server.url(n % PHASES), **LOGIN} for n in range(count)}
            with live_run(folder / f"live{count}", cameras, options.models) as metrics:
                time.sleep(SETTLING_SECONDS)
                first = metrics()
                ages = [
                    metrics()["reid_camera_frame_age_seconds"]
                    for _ in range(BUSY_SECONDS * PHASES)
                    if not time.sleep(1)
                ]
                last = metrics()
            frames, dropped = (
                np.subtract(last[name], first[name])
                for name in ("reid_camera_frames_total", "reid_camera_dropped_total")
            )
            print(
                f"{count} live cameras: {100 * dropped.sum() / frames.sum():.1f}% of frames dropped "
                f"({100 * min(dropped / frames):.0f} to {100 * max(dropped / frames):.0f}% by camera), "
                f"frame age {np.median(ages):.2f} s and at most {np.max(ages):.2f} s, "
                f"{last['process_resident_memory_bytes'][0] / 2**20:.0f} MB",
                flush=True,
            )


def start(options, folder):
    """The whole command on a clip of one frame, with warm caches. The best of three."""
    clip = write_video(folder / "one.mp4", [next(Recording(options.data / "pets/vtest.avi").frames()).image])
    model = f"ultralytics.YOLO({str(options.models / peer.EXPORT)!r}, task='segment')"
    tracking = f"{model}.track({str(clip)!r}, **{peer.TRACKING})"
    commands = {
        "ours": footage.pipeline_command(folder / "out", {"a": str(clip)}, options.models),
        "the peer": [sys.executable, "-c", f"import stages, ultralytics; list({tracking})"],
        "--help": [Path(sys.executable).with_name("run-pipeline"), "--help"],
    }
    for name, command in commands.items():
        seconds = []
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - began)
        print(f"start to end, {name}: {min(seconds):.2f} s")


def main():
    parts, parser = {each.__name__: each for each in (many, long, live, start)}, footage.parser(__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument(
        "--cameras", type=int, nargs="+", default=[8, 16, 32], help="counts of live cameras to try"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](options, Path(folder))


if __name__ == "__main__":
    main()
