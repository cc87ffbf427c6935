"""`--video` and `reid embed` on a usual input and on ten times as much, as whole commands.

python -m benchmarks.sizes --data DIR --models DIR
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.load import joined
from stages.appearance.embedders import load_embedder
from stages.files import encode_jpeg
from stages.reading.recording import Recording
from tests.support.painted import write_video

CROPS = 1000


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - began


def video(folder, images, times, models):
    """The peer is FFmpeg, which only joins the cameras and encodes them as we do."""
    clip = joined(folder / "long.mp4", [write_video(folder / "short.mp4", images)] * times)
    command = footage.pipeline_command(folder, {"a": str(clip), "b": str(clip)}, models)
    ours = seconds(*command, "--video") - seconds(*command)
    encoding = "-filter_complex", "hstack", "-preset", "superfast", "-crf", 25, folder / "peer.mp4"
    peer = seconds("ffmpeg", "-i", clip, "-i", clip, *encoding)
    print(f"--video, 2 × {len(images) * times} frames: {ours:.1f} s more, {ours / peer:.1f} times FFmpeg's")


def embed(folder, images, times):
    """The peer is the loaded model on crops that are already in memory."""
    rng, embedder = np.random.default_rng(0), load_embedder()
    corners = rng.integers(0, (len(images), 400, 700), (CROPS * times, 3))
    crops = [images[frame][top : top + 128, left : left + 64] for frame, top, left in corners]
    (folder / "crops").mkdir()
    for number, crop in enumerate(crops):
        (folder / f"crops/{number}.jpg").write_bytes(encode_jpeg(crop))
    began = time.perf_counter()
    embedder(crops)
    peer = time.perf_counter() - began
    ours = seconds(
        Path(sys.executable).with_name("reid"), "embed", folder / "crops", "--out", folder / "v.npz"
    )
    print(f"reid embed, {len(crops)} images: {ours:.1f} s, {ours / peer:.1f} times the bare model's")


def main():
    options = footage.parser(__doc__).parse_args()
    frames = Recording(options.data / "pets/vtest.avi").frames()
    images = [next(frames).image for _ in range(200)]
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            video(Path(folder), images, times, options.models)
            embed(Path(folder), images, times)


if __name__ == "__main__":
    main()
