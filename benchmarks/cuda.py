"""The pipeline on a GPU against Ultralytics' track() in half precision on the same GPU.

python -m benchmarks.cuda --data DIR --models DIR
"""

import time

from benchmarks import footage
from benchmarks.peer import TRACKING
from stages.quiet import silence_libraries


def peer_rate(video, models):
    """One process, as its tracker follows one video at a time."""
    silence_libraries()
    import ultralytics

    model = ultralytics.YOLO(models / "yolo11n-seg.pt")
    options = TRACKING | {
        "stream": True,
        "device": 0,
        "half": True,
    }
    for _ in zip(range(20), model.track(video, **options), strict=False):
        pass
    began = time.perf_counter()
    return sum(1 for _ in model.track(video, **options)) / (time.perf_counter() - began)


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--cameras", type=int, nargs="+", default=[2, 8])
    options = parser.parse_args()
    vtest = str((options.data / "pets/vtest.avi").absolute())
    peer = peer_rate(vtest, options.models)
    for count in options.cameras:
        cameras = {f"camera{index}": vtest for index in range(count)}
        summary = footage.run_pipeline(
            options.work / "cuda", cameras, options.models, inference={"device": "cuda"}
        )
        ours = footage.total(summary, "frames") / summary["seconds"]
        print(f"{count} cameras: {ours:.0f} frames a second, the peer {peer:.0f}: {ours / peer:.2f} times")


if __name__ == "__main__":
    main()
