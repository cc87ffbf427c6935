"""What mostly empty 1080p footage costs, against FFmpeg decoding it, and whether anybody is missed.

python -m benchmarks.empty --data DIR --models DIR [ENCODING...] [--crossings]

Each clip is five minutes with sensor noise and a burnt-in clock, and a crowd for 10 s. With --crossings it is
two minutes in which twelve people, 60 to 400 pixels tall, each show for 1.6 s between two key frames. Both
are also played with every frame decoded, which shows whom there is to find. Models are loaded beforehand.
"""

import io
import os
import resource
import subprocess
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import footage
from benchmarks.quiet_scenes import Crossing, encode, pictures
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay import run_replay
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from stages.reading import skimming
from tests.support.painted import write_settings
from tests.support.runs import summary

_H264, _CAMERA = "-c:v libx264 -preset veryfast", "-tune zerolatency -b:v {0} -maxrate {0} -bufsize {0}"
# Frames a second, and FFmpeg's options.
ENCODINGS = {
    "h264": (25, f"{_H264} -crf 23 -bf 0 -g 50"),
    "constant-rate": (15, f"{_H264} {_CAMERA.format('3M')} -g 30"),
    "long-gop": (25, f"{_H264} -crf 23 -g 250"),
    "h265": (
        15,
        f"-c:v libx265 -preset ultrafast {_CAMERA.format('2M')} -x265-params keyint=60:log-level=none",
    ),
}
_RANDOM = np.random.default_rng(1)
CROSSINGS = [
    Crossing(
        10.2 + 10 * n - 2 * (n > 0), 1.6, height, tuple(_RANDOM.integers((100, 500), (1200, 1050)).tolist())
    )
    for n, height in enumerate(_RANDOM.permutation([60, 80, 120, 180, 260, 400] * 2).tolist())
]


def cpu_seconds(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def play(clip, loaded, options):
    """The CPU seconds, the camera's summary, and the frames that have a box."""
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        file, out = write_settings(Path(folder), {"a": str(clip)}), Path(folder, "out")
        site = SiteModels(load_settings(file), options.models)
        vars(site).update(loaded)
        loaded |= {"detector": site.detector, "embedder": site.embedder}
        began = cpu_seconds(resource.RUSAGE_SELF)
        run_replay(site, Plan(file, out))
        seconds, rows = cpu_seconds(resource.RUSAGE_SELF) - began, (out / "mot/a.txt").read_text().split()
        return seconds, summary(out)["cameras"]["a"], np.array([int(row.split(",")[0]) for row in rows])


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("encodings", nargs="*", default=list(ENCODINGS))
    parser.add_argument("--crossings", action="store_true")
    options, loaded = parser.parse_args(), {}
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.encodings:
        fps, encoding = ENCODINGS[name]
        scene = (
            {"seconds": 122, "crossings": CROSSINGS}
            if options.crossings
            else {"seconds": 300, "busy": (141, 151)}
        )
        path = options.work.absolute() / f"{'crossings' if options.crossings else 'empty'}-{name}.mp4"
        clip = encode(path, pictures(options.data, fps=fps, seed=1, **scene), fps, encoding)
        with patch.object(skimming, "LEAST_PIXELS", np.inf):
            whole_seconds, whole, whole_frames = play(clip, loaded, options)
        seconds, camera, frames = play(clip, loaded, options)
        began = cpu_seconds(resource.RUSAGE_CHILDREN)
        subprocess.run(
            ["ffmpeg", "-v", "error", "-threads", "1", "-i", clip, "-f", "null", os.devnull], check=True
        )
        peer = cpu_seconds(resource.RUSAGE_CHILDREN) - began
        print(
            f"{name}: {seconds / peer:.2f} times FFmpeg's {peer:.1f} s, "
            f"and {whole_seconds / peer:.2f} decoding all. "
            f"{camera['undecoded'] / camera['frames']:.0%} of frames undecoded. "
            f"{camera['tracks']} of {whole['tracks']} tracks, {len(frames)} of {len(whole_frames)} boxes",
            flush=True,
        )
        for found, label in (
            ((whole_frames, "decoding all"), (frames, "skimming")) if options.crossings else ()
        ):
            missed = [
                each.height for each in CROSSINGS if not (abs(found / fps - each.start - 0.8) < 0.8).any()
            ]
            print(f"  missed {label}: {missed or 'nobody'}", flush=True)


if __name__ == "__main__":
    main()
