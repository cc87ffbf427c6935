"""1080p footage in which little happens: the PETS view with sensor noise, a clock and few people."""

import subprocess
from dataclasses import dataclass
from functools import cache
from itertools import islice

import cv2
import numpy as np

from stages.reading.recording import Recording

SIZE = 1920, 1080
# The PETS frames in which the man on the left walks alone.
_WALK = range(2, 30)


@dataclass(frozen=True)
class Crossing:
    """A real walker of this height in pixels appears, walks for so many seconds, and is gone."""

    start: float
    seconds: float
    height: int
    feet: tuple = (700, 800)


@cache
def _pets(data):
    frames = [each.image for each in islice(Recording(data / "pets/vtest.avi").frames(), 400)]
    ground = np.median(frames[::8], axis=0).astype(np.uint8)
    labels = np.loadtxt(data / "pets/labels.csv", delimiter=",", skiprows=1)
    first = labels[labels[:, 0] == _WALK[0]]
    own = labels[labels[:, 1] == first[first[:, 3].argmin(), 1]]
    poses = []
    for number, left, top, width, height in own[np.isin(own[:, 0], _WALK)][:, [0, 3, 4, 5, 6]].astype(int):
        window = slice(top - 2, top + height + 2), slice(left - 6, left + width + 6)
        pixels = frames[number - 1][window]
        poses.append((pixels, (cv2.absdiff(pixels, ground[window]).max(axis=2) > 35).astype(np.float32)))
    return frames, ground, poses


def _paste(picture, poses, crossing, elapsed):
    pixels, mask = poses[round(7 * elapsed) % len(poses)]
    size = round(crossing.height * pixels.shape[1] / len(pixels)), crossing.height
    left, top = round(crossing.feet[0] + 0.8 * crossing.height * elapsed), crossing.feet[1] - crossing.height
    place, share = picture[top:, left:][: size[1], : size[0]], cv2.resize(mask, size)[..., None]
    width = place.shape[1]
    place[:] = share[:, :width] * cv2.resize(pixels, size)[:, :width] + (1 - share[:, :width]) * place


def pictures(data, seconds, fps, busy=(0, 0), crossings=(), noise=3.0, seed=0):
    """As YUV planes. In the `busy` seconds the real crowd is in view."""
    (frames, ground, poses), rng = _pets(data), np.random.default_rng(seed)
    empty = cv2.resize(ground[100:532], SIZE)
    grain = rng.normal(0, noise, (2 * SIZE[1] * 3 // 2, 2 * SIZE[0])).round().astype(np.int8)
    for time in np.arange(round(seconds * fps)) / fps:
        crowded = busy[0] <= time < busy[1]
        picture = (
            cv2.resize(frames[120 + int(7 * (time - busy[0]))][100:532], SIZE) if crowded else empty.copy()
        )
        for each in (each for each in crossings if 0 <= time - each.start < each.seconds):
            _paste(picture, poses, each, time - each.start)
        clock = f"2026-03-01 08:{int(time) // 60:02d}:{int(time) % 60:02d}"
        cv2.putText(picture, clock, (40, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.4, (255, 255, 255), 3)
        planes, (down, across) = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), rng.integers(0, SIZE[::-1])
        yield cv2.add(planes, grain[down:, across:][: len(planes), : SIZE[0]], dtype=cv2.CV_8U)


def encode(path, planes, fps, encoding):
    """Unless the file is there already."""
    if not path.exists():
        source = f"-v error -y -f rawvideo -pix_fmt yuv420p -s {SIZE[0]}x{SIZE[1]} -r {fps} -i -"
        partial = path.with_stem("partial")
        with subprocess.Popen(
            ["ffmpeg", *source.split(), *encoding.split(), partial], stdin=subprocess.PIPE
        ) as ffmpeg:
            for each in planes:
                ffmpeg.stdin.write(each)
        partial.rename(path)
    return path
