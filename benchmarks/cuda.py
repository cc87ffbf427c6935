"""The pipeline on a GPU against Ultralytics' track() in half precision on the same GPU.

python -m benchmarks.cuda --data DIR --models DIR [--cameras 8 32] [--processes N] [--cpu] [--parts ...]

The peer gets as many processes as read for the pipeline. `--cpu` times the same machine's CPU path instead.
The part `reading` is all but matching and storing, which one process does for the whole site.
"""

import threading
import time
from contextlib import ExitStack, closing

from benchmarks import footage
from benchmarks.peer import track_videos
from pipeline.runtime.cues import cue_camera, finished_cues
from pipeline.runtime.stretches import play_on
from pipeline.runtime.transport import in_footage_order
from pipeline.runtime.workers import Workers, process_count
from pipeline.service.footage import Footage
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from tests.support.painted import write_settings


def whole(cameras, inference, options):
    summary = footage.run_pipeline(options.work / "cuda", cameras, options.models, inference=inference)
    return footage.total(summary, "frames") / summary["seconds"]


def reading(cameras, inference, options):
    options.work.mkdir(parents=True, exist_ok=True)
    site = SiteModels(
        load_settings(write_settings(options.work, cameras, inference=inference)), options.models
    )
    cues = [cue_camera(name, Footage.of(each), [], ()) for name, each in site.settings.cameras.items()]
    with ExitStack() as stack:
        workers = Workers(site, threading.Event(), inference["processes"], len(cues))
        stack.enter_context(closing(workers)).load_models()
        cues, began = finished_cues(cues, site), time.monotonic()
        messages = in_footage_order([play_on(workers, cue, 1, stack) for cue in cues])
        return sum(each.frames for each in messages if each) / (time.monotonic() - began)


def peer(cameras, inference, options):
    return track_videos(
        [*cameras.values()], options.models, 1, None if options.cpu else inference["processes"]
    )[0]


PARTS = {part.__name__: part for part in (whole, reading, peer)}


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--cameras", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--processes", type=int)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    options = parser.parse_args()
    vtest = str((options.data / "pets/vtest.avi").absolute())
    for count in options.cameras:
        cameras = {f"camera{index}": vtest for index in range(count)}
        processes = process_count(count, count, options.processes)
        inference = {"device": "cpu" if options.cpu else "cuda", "processes": processes}
        for name in options.parts:
            rate = PARTS[name](cameras, inference, options)
            print(f"{count} cameras in {processes} processes, {name}: {rate:.0f} frames a second", flush=True)


if __name__ == "__main__":
    main()
