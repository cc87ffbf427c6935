"""The whole pipeline against Ultralytics' tracking alone, and against its own every-frame mode.

python -m benchmarks.speed --data DIR --models DIR
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.footage import total
from benchmarks.peer import track_videos
from pipeline.evaluation.site import JudgedReplay
from pipeline.evaluation.site_labels import Labels, labels_from_rows
from pipeline.evaluation.site_tracking import tracking_scores

PEER_MEMORY_FRAMES = 30


def compare(name, cameras, options):
    """Our time runs from the first frame to the last file written. Both sides load their models first."""
    summary = footage.run_pipeline(options.work / name, cameras, options.models)
    ours = total(summary, "frames") / summary["seconds"]
    peer, tracks = track_videos([camera["source"] for camera in cameras.values()], options.models)
    print(f"{name}: {ours:.0f} frames a second, the peer {peer:.1f}: {ours / peer:.2f} times", flush=True)
    return tracks


def crowds(options):
    """Two copies of each. At 30 fps a careful user would give the peer only every third frame."""
    for name, stride in (("mot17-09", 3), ("pets-s2l2", 1)):
        video, labels = (str((options.data / f"crowds/{name}.{kind}").absolute()) for kind in ("mp4", "csv"))
        rows = {
            "the peer": compare(name, {each: {"source": video} for each in ("cam", "copy")}, options)[video]
        }
        if stride > 1:
            rate, tracks = track_videos([video] * 2, options.models, stride)
            rows[f"the peer with vid_stride {stride}, at {rate:.0f} frames a second"] = tracks[video]
        ours = JudgedReplay.read(options.work / name, Path(labels))
        found = {"ours": ours.found["cam"]} | {who: labels_from_rows(own) for who, own in rows.items()}
        for who, own in found.items():
            pair = tuple(on_every(stride, each) for each in (ours.truth["cam"], own))
            print(
                f"  IDF1 on the frames that all look at, {who}: {tracking_scores([pair])['idf1']}", flush=True
            )


def on_every(stride, labels):
    return Labels(*(column[labels.frames % stride == 0] for column in vars(labels).values()))


def against_every_frame(options):
    for mode, every_frame in (("default", False), ("every-frame", True)):
        folder, cameras = (
            options.work / f"pets-{mode}",
            footage.pets_cameras("pets", options.data, options.work),
        )
        summary = footage.run_pipeline(folder, cameras, options.models, detector={"every_frame": every_frame})
        scores = JudgedReplay.read(folder, options.data / "pets/labels.csv").scores()
        print(
            f"two-camera PETS, {mode}: IDF1 {scores['idf1']}, {scores['found_arrivals']} arrivals found, "
            f"{total(summary, 'tracks_with_gait')} tracks with gait, {summary['seconds']} s",
            flush=True,
        )


def by_visit(found):
    """With a new number for someone who has been away for longer than the peer's tracker remembers."""
    order = np.lexsort((found.frames, found.people))
    breaks = (np.diff(found.people[order]) != 0) | (np.diff(found.frames[order]) > PEER_MEMORY_FRAMES)
    return replace(found, people=np.r_[1, 1 + np.cumsum(breaks)][np.argsort(order)])


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the every-frame mode")
    options = parser.parse_args()
    vtest = str((options.data / "pets/vtest.avi").absolute())
    peer_rows = compare("vtest", {name: {"source": vtest} for name in ("a", "b")}, options)[vtest]
    ours = JudgedReplay.read(options.work / "vtest", options.data / "pets/labels.csv")
    # MOTChallenge numbers visits, not people, so there it is an error to know someone again.
    visits = np.loadtxt(options.data / "pets/labels.csv", delimiter=",", skiprows=1)[:, [0, 1, 3, 4, 5, 6, 7]]
    for name, found in (("ours", ours.found["a"]), ("the peer", labels_from_rows(peer_rows))):
        pairs = (ours.truth["a"], found), *((labels_from_rows(visits), f) for f in (found, by_visit(found)))
        print(
            "  single-camera IDF1, {}: {} against people, {} against visits, {} if numbered by visit".format(
                name, *(tracking_scores([pair])["idf1"] for pair in pairs)
            )
        )
    crowds(options)
    caviar = {
        f"{scene}-{name}": camera
        for scene in footage.CAVIAR_SCENES
        for name, camera in footage.caviar_cameras(scene, options.data).items()
    }
    compare("caviar", caviar, options)
    if not options.quick:
        against_every_frame(options)


if __name__ == "__main__":
    main()
