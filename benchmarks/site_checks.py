"""On the two-camera PETS site: other ways of running it against one plain replay, and search by photo.

python -m benchmarks.site_checks --data DIR --models DIR
"""

import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import footage
from pipeline.evaluation.site import JudgedReplay
from pipeline.service.gallery_service import GalleryService
from pipeline.service.searching import Query, run_search
from pipeline.service.sighting_filters import Filters
from stages.boxes import covered, sizes, window
from stages.files import encode_jpeg
from stages.reading.recording import Recording
from tests.support.runs import events
from tests.support.servers import RedisServer

STRANGERS = 200


def other_ways(folder, cameras, models):
    with RedisServer(folder / "redis") as server:
        shared = "--gallery", server.url[:-1] + "1"
        roles = {
            "worker1": ["--shard", "1/2"],
            "worker2": ["--shard", "2/2"],
            "first": ["--matcher"],
            "second": ["--matcher"],
        }
        for name, processes in {
            "a second run": {"again": []},
            "Redis": {"in-redis": ["--gallery", server.url]},
            "two workers and two matchers": {out: [*shared, *role] for out, role in roles.items()},
        }.items():
            commands = (
                [*footage.pipeline_command(folder / out, cameras, models), *words]
                for out, words in processes.items()
            )
            running = [
                subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                for each in commands
            ]
            assert not any([process.wait() for process in running])  # noqa: C419 (all must be waited for)
            (out,) = (folder / out for out in processes if (folder / out / "mot").is_dir())
            rows = [
                (each / "mot/west.txt").read_text() + (each / "mot/east.txt").read_text()
                for each in (out, folder / "plain")
            ]
            same_events = events(out) == events(folder / "plain") != []
            print(
                f"{name}: the same events: {same_events}; the same MOT rows: {rows[0] == rows[1]}", flush=True
            )


def clear_view(labels, person):
    """The frame and box of the person's middle label that no other overlaps, or None."""
    rows = [
        row
        for row in np.flatnonzero((labels.people == person) & labels.counts)
        if (covered(labels.boxes[[row]], labels.boxes[labels.at(labels.frames[row])]) > 0.05).sum() == 1
        and sizes(labels.boxes[row])[1] > 1.8 * sizes(labels.boxes[row])[0]
    ]
    return (labels.frames[rows[len(rows) // 2]], labels.boxes[rows[len(rows) // 2]]) if rows else None


def photo_search(out, options):
    truth = JudgedReplay.read(out, options.data / "pets/labels.csv").truth
    both = set.intersection(*(set(each.people[each.counts].tolist()) for each in truth.values()))
    for source, target in (("west", "east"), ("east", "west")):
        views, right, confident = {p: clear_view(truth[source], p) for p in both}, 0, 0
        with closing(GalleryService(out, folder=options.models)) as service:
            for frame in Recording(options.data / "pets/vtest.avi").frames():
                for person, (_, box) in (
                    (p, view) for p, view in views.items() if view and view[0] == frame.number
                ):
                    photo = encode_jpeg(frame.image[window(box, frame.shape)])
                    best = run_search(
                        service, "benchmark", Query([("photo", photo)], filters=Filters([target]))
                    )["results"][0]
                    shown = [
                        truth[target].person_at(each["frame"], each["box"]) for each in best["sightings"]
                    ]
                    hit = next(filter(None, shown), None) == person
                    right, confident = right + hit, confident + (hit and best["confident"])
        print(
            f"photos from {source}: {right} of {len(both)} found first in {target}, {confident} confidently"
        )


def strangers(out, options):
    """The first pictures of VIPeR's first camera show nobody who is in PETS."""
    with (
        tarfile.open(options.data / "viper.tar.xz") as archive,
        closing(GalleryService(out, folder=options.models)) as service,
    ):
        photos = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
        names = sorted(name for name in photos if "cam_a" in name)[:STRANGERS]
        matches = sum(
            run_search(service, "benchmark", Query([(name, photos[name])]))["confident"] for name in names
        )
    print(f"strangers called a match: {matches} of {len(names)}")


def main():
    options = footage.parser(__doc__).parse_args()
    cameras = footage.pets_cameras("pets", options.data, options.work)
    with tempfile.TemporaryDirectory() as folder:
        footage.run_pipeline(Path(folder, "plain"), cameras, options.models)
        photo_search(Path(folder, "plain"), options)
        strangers(Path(folder, "plain"), options)
        other_ways(Path(folder), cameras, options.models)


if __name__ == "__main__":
    main()
