"""Painted walkers as a camera would code them, large enough to be skimmed."""

import subprocess

import cv2
import numpy as np

from tests.support.painted import scene
from tests.support.servers import program

FPS, SHAPE = 10, (480, 640)
ENCODINGS = {
    "plain.mp4": "-c:v libx264 -preset veryfast -bf 0 -g 20 -sc_threshold 0",
    "constant.ts": "-c:v libx264 -preset veryfast -tune zerolatency -b:v 1M -maxrate 1M -bufsize 1M -g 20",
    "open-groups.mkv": "-c:v libx264 -preset veryfast -x264-params open-gop=1:keyint=40",
    "h265.mp4": "-c:v libx265 -preset ultrafast -x265-params keyint=40:log-level=none",
    "10-bit.mp4": "-c:v libx264 -preset veryfast -pix_fmt yuv420p10le -g 40",
}


def noisy_film(path, walkers, seconds, encoding=ENCODINGS["plain.mp4"]):
    """With sensor noise and a clock."""
    grain = np.random.default_rng(0).normal(0, 2.5, (SHAPE[0] + 97, SHAPE[1], 1)).astype(np.int8).repeat(3, 2)
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {SHAPE[1]}x{SHAPE[0]} -r {FPS} -i - -pix_fmt yuv420p"
    with subprocess.Popen(
        [program("ffmpeg"), *source.split(), *encoding.split(), path], stdin=subprocess.PIPE
    ) as ffmpeg:
        for index in range(seconds * FPS):
            picture = scene(walkers, index / FPS, SHAPE)
            cv2.putText(
                picture, f"08:00:{index // FPS:02d}", (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3
            )
            ffmpeg.stdin.write(cv2.add(picture, grain[index * 37 % 97 :][: SHAPE[0]], dtype=cv2.CV_8U))
    return path
