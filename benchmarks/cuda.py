"""The pipeline on a GPU against Ultralytics' track() in half precision on the same GPU.

python -m benchmarks.cuda --data DIR --models DIR [--cameras 8 32] [--cpu]

The peer gets as many processes as the pipeline does. `--cpu` times the same machine's CPU path instead.
"""

from benchmarks import footage
from benchmarks.peer import track_videos
from pipeline.runtime.workers import process_count


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--cameras", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    vtest, device = str((options.data / "pets/vtest.avi").absolute()), "cpu" if options.cpu else "cuda"
    for count in options.cameras:
        cameras, processes = (
            {f"camera{index}": vtest for index in range(count)},
            process_count(count, count, None),
        )
        inference = {"device": device, "processes": processes}
        summary = footage.run_pipeline(options.work / device, cameras, options.models, inference=inference)
        ours = footage.total(summary, "frames") / summary["seconds"]
        peer = track_videos([vtest] * count, options.models, 1, None if options.cpu else processes)[0]
        print(f"{count} cameras: {ours:.0f} frames a second, the peer {peer:.0f}: {ours / peer:.2f} times")


if __name__ == "__main__":
    main()
