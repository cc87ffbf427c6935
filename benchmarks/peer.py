"""The peer: Ultralytics' track() with masks on its int8 OpenVINO export, one process for each core."""

import multiprocessing
import os
import time

from stages.quiet import silence_libraries

EXPORT = "yolo11n-seg_int8_openvino_model"
TRACKING = {"classes": [0], "verbose": False, "tracker": "bytetrack.yaml"}


def _track(core, videos, models, stride, ready, results):
    silence_libraries()
    os.sched_setaffinity(0, {core})
    import numpy as np
    import ultralytics

    model = ultralytics.YOLO(models / EXPORT, task="segment")
    options = TRACKING | {"stream": True, "vid_stride": stride}
    for _ in zip(range(10), model.track(videos[0], **options), strict=False):
        pass
    ready.wait()
    began, frames, tracks = time.perf_counter(), 0, {}
    for video in videos:
        rows = [np.empty((0, 7))]
        for number, result in enumerate(model.track(video, **options), 1):
            frames += stride
            if result.boxes.id is not None:
                boxes, ones = result.boxes.xyxy.numpy(), np.ones(len(result.boxes))
                rows.append(
                    np.column_stack(
                        [
                            stride * number * ones,
                            result.boxes.id,
                            boxes[:, :2],
                            boxes[:, 2:] - boxes[:, :2],
                            ones,
                        ]
                    )
                )
        tracks[video] = np.concatenate(rows)
    results.put((frames, time.perf_counter() - began, tracks))


def track_videos(videos, models, stride=1):
    """Source frames a second over all cores, without start-up, and each video's MOTChallenge rows."""
    cores, context = sorted(os.sched_getaffinity(0))[: len(videos)], multiprocessing.get_context("spawn")
    ready, results = context.Barrier(len(cores)), context.Queue()
    for index, core in enumerate(cores):
        context.Process(
            target=_track, args=(core, videos[index :: len(cores)], models, stride, ready, results)
        ).start()
    finished = [results.get(timeout=3600) for _ in cores]
    rate = sum(frames / seconds for frames, seconds, _ in finished)
    return rate, {video: rows for _, _, tracks in finished for video, rows in tracks.items()}
