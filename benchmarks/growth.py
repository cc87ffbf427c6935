"""`Site.update` and the commands on a usual case and on ten times as much.

python -m benchmarks.growth --data DIR --models DIR [--market DIR]

The case is the two-camera PETS site, played once or ten times over. Calibration needs more people, and takes
Market-1501's tracks.
"""

import csv
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import footage, stream
from benchmarks.load import joined
from benchmarks.sizes import seconds
from pipeline import Site
from pipeline.service.models import limit_threads
from stages.appearance.embedders import load_embedder
from stages.files import encode_jpeg
from stages.reading.recording import Recording
from tests.support.painted import write_video
from tests.support.runs import events, opened

REID = Path(sys.executable).with_name("reid")
CALIBRATED_TRACKS = 800
GREY = encode_jpeg(np.full((128, 64, 3), 128, np.uint8))


def repeated_labels(source, target, frames, times):
    with source.open() as given, target.open("w", newline="") as made:
        rows = list(reader := csv.DictReader(given))
        writer = csv.DictWriter(made, reader.fieldnames)
        writer.writeheader()
        for turn in range(times):
            writer.writerows(row | {"frame": int(row["frame"]) + turn * frames} for row in rows)
    return target


def site_update(images, times, models):
    with Site(models=models) as site:
        site.update("warm", images[0], 0)
        began = time.perf_counter()
        for number, image in enumerate(images * times):
            site.update("lobby", image, 1.7e9 + number / 10)
        return time.perf_counter() - began


def commands(folder, images, clip, times, options):
    video, out = joined(folder / "long.mp4", [clip] * times), folder / "out"
    cameras = footage.pets_cameras("pets", options.data, options.work)
    cameras = {name: own | {"source": str(video)} for name, own in cameras.items()}
    found = {"run-pipeline": seconds(*footage.pipeline_command(out, cameras, options.models))}
    labels = repeated_labels(options.data / "pets/labels.csv", folder / "labels.csv", len(images), times)
    alert, gallery = events(out, "handoff")[-1], ("--gallery", out)
    left, top, right, bottom = map(round, alert["to"]["box"])
    photo = images[(alert["to"]["frame"] - 1) % len(images)][top:bottom, left:right]
    (folder / "photo.jpg").write_bytes(encode_jpeg(photo))
    person, film = alert["identity"], ("identities", "film", *gallery, "--out")
    for name, words in {
        "search by photo": ("search", folder / "photo.jpg", *gallery, "--models", options.models),
        "report": ("report", *gallery),
        "evaluate site": ("evaluate", "site", out, "--labels", labels),
        "export of a person": ("identities", "export", person, *gallery, "--out", folder / "case.zip"),
        "playback of an alert": (*film, folder / "alert.mp4", "--event", alert["id"]),
        "playback of a journey": (*film, folder / "journey.mp4", person),
    }.items():
        found[name] = seconds(REID, *words)
    return found


def calibration(folder, times, options):
    (test, threshold), (train, _) = (
        stream.market_stream(options.market, f"bounding_box_{split}", options.work)
        for split in ("test", "train")
    )
    tracks = sorted(test + train, key=lambda track: track.end)
    with opened(folder / "gallery", load_embedder().fingerprint, threshold=threshold) as gallery:
        for track in tracks[: CALIBRATED_TRACKS * times]:
            gallery.add(replace(track, pictures=(GREY,) * len(track.shots)))
    began = time.perf_counter()
    command = REID, "calibrate", "--gallery", folder / "gallery", "--plot", folder / "plot.png"
    # It may decline, but only after all of its work.
    run = subprocess.run(command, capture_output=True, text=True)
    assert "held-out" in run.stdout, run.stderr
    return time.perf_counter() - began


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--market", type=Path, help="Market-1501's folder, for calibration")
    options, results = parser.parse_args(), []
    limit_threads()
    images = [frame.image for frame in Recording(options.data / "pets/vtest.avi").frames()]
    options.work.mkdir(parents=True, exist_ok=True)
    clip = write_video(options.work / "vtest.mp4", images)
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            found = commands(Path(name), images, clip, times, options)
            found |= {"calibrate": calibration(Path(name), times, options)} if options.market else {}
        results.append(found | {"Site.update": site_update(images, times, options.models)})
    for name, usual in results[0].items():
        print(f"{name}: {usual:.1f} s and {results[1][name]:.1f} s, {results[1][name] / usual:.1f} times")


if __name__ == "__main__":
    main()
