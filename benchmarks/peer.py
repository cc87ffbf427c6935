"""The peer: Ultralytics' track() with masks on its int8 OpenVINO export, one process for each core."""

import multiprocessing
import os
import time

from stages.quiet import silence_libraries

EXPORT = "yolo11n-seg_int8_openvino_model"
TRACKING = {"classes": [0], "verbose": False, "tracker": "bytetrack.yaml"}


def _track(cores, videos, models, stride, cuda, ready, results):
    silence_libraries()
    os.sched_setaffinity(0, cores)
    import numpy as np
    import ultralytics

    model = ultralytics.YOLO(models / ("yolo11n-seg.pt" if cuda else EXPORT), task="segment")
    options = (
        TRACKING
        | {"stream": True, "vid_stride": stride}
        | ({"device": 0, "half": True} if cuda else {"device": "cpu"})
    )
    for _ in zip(range(10), model.track(videos[0], **options), strict=False):
        pass
    ready.wait()
    began, frames, tracks = time.perf_counter(), 0, {}
    for video in videos:
        rows = [np.empty((0, 7))]
        for number, result in enumerate(model.track(video, **options), 1):
            frames += stride
            if result.boxes.id is not None:
                boxes, ones = result.boxes.xyxy.cpu().numpy(), np.ones(len(result.boxes))
                rows.append(
                    np.column_stack(
                        [
                            stride * number * ones,
                            result.boxes.id.cpu(),
                            boxes[:, :2],
                            boxes[:, 2:] - boxes[:, :2],
                            ones,
                        ]
                    )
                )
        tracks[video] = np.concatenate(rows)
    results.put((frames, time.perf_counter() - began, tracks))


def track_videos(videos, models, stride=1, cuda_processes=None):
    """Source frames a second over all cores, without start-up, and each video's MOTChallenge rows."""
    cores, context = sorted(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    count = min(len(videos), cuda_processes or len(cores))
    ready, results = context.Barrier(count), context.Queue()
    for index in range(count):
        own = cores if cuda_processes else [cores[index]]
        arguments = own, videos[index::count], models, stride, bool(cuda_processes), ready, results
        context.Process(target=_track, args=arguments).start()
    finished = [results.get(timeout=3600) for _ in range(count)]
    rate = sum(frames / seconds for frames, seconds, _ in finished)
    return rate, {video: rows for _, _, tracks in finished for video, rows in tracks.items()}
