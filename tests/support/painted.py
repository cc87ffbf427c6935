"""Painted walkers, with a detector and an embedder that see them, so that the rest is tested in moments."""

import io
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
import yaml
from PIL import ExifTags, Image

from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from stages.appearance.clothes import LOWER, UPPER
from stages.detection.detections import Detections, DetectorProfile
from stages.vectors import unit

SHAPE = 200, 320
RED, GREEN, BLUE, YELLOW = (220, 20, 20), (20, 200, 20), (20, 20, 220), (220, 220, 20)


@dataclass(frozen=True)
class Walker:
    """Appears at `enters` with its middle at `x`, and moves `speed` pixels a second until `leaves`."""

    top: tuple
    legs: tuple
    enters: float = 0
    leaves: float = 1e9
    x: float = 20
    speed: float = 70
    feet: float = 150
    height: float = 84

    def paint(self, picture, time):
        if not self.enters <= time < self.leaves:
            return
        x, h = self.x + self.speed * (time - self.enters), self.height
        swing = 0.17 * h * np.sin(2 * np.pi * time / 1.1) if self.speed else 0.05 * h

        def point(across, up):
            return round(x + across), round(self.feet - up * h)

        for side in (-swing, swing):
            cv2.line(picture, point(0, 0.48), point(side, 0.04), self.legs, max(1, round(h / 11)))
        cv2.rectangle(picture, point(-0.12 * h, 0.85), point(0.12 * h, 0.46), self.top, cv2.FILLED)
        cv2.circle(picture, point(0, 0.92), round(0.08 * h), self.top, cv2.FILLED)


def scene(walkers, time, shape=SHAPE):
    picture = np.full((*shape, 3), 170, np.uint8)
    picture[::16] = 150
    for walker in sorted(walkers, key=lambda walker: walker.feet):
        walker.paint(picture, time)
    return picture


def write_video(path, pictures, fps=10, codec="libx264", metadata=None, container_format=None):
    with av.open(path, "w", format=container_format) as container:
        container.metadata.update(metadata or {})
        options = {"preset": "ultrafast", "g": "10", "crf": "16"} if codec == "libx264" else {}
        stream = container.add_stream(codec, Fraction(fps), options)
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.cctx.height, stream.cctx.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(stream.encode())
    return path


def film(path, walkers, seconds, fps=10):
    return write_video(path, (scene(walkers, index / fps) for index in range(round(seconds * fps))), fps)


def photo(*walkers, turned=False):
    """A JPEG of them standing. A turned one is stored on its side, as a phone does."""
    image, exif, file = Image.fromarray(scene(walkers, 0.3)), Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6 if turned else 1
    image.rotate(90 * turned, expand=True).save(file, "JPEG", exif=exif, quality=95)
    return file.getvalue()


def _colourful(image):
    return cv2.inRange(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), (0, 110, 60), (180, 255, 255))


class PaintDetector:
    name = "paint"
    profile = DetectorProfile(side=320, confident_score=0.5, person_height=80)

    def __init__(self):
        self.pixels = 0

    def __call__(self, image, masks):
        self.pixels += image.shape[0] * image.shape[1]
        joined = cv2.morphologyEx(_colourful(image), cv2.MORPH_CLOSE, np.ones((3, 1), np.uint8))
        stats = cv2.connectedComponentsWithStats(joined)[2][1:].astype(np.float32)
        stats = stats[stats[:, 4] > 20]
        boxes = np.column_stack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        return Detections(boxes, np.full(len(boxes), 0.9, np.float32))


class PaintEmbedder:
    precision, threshold = "f32", 0.3

    def __init__(self, fingerprint="paint", seed=0):
        self.fingerprint, self.trained_on = fingerprint, {}
        self._codes = np.random.default_rng(seed).standard_normal((2, 7, 128)).astype(np.float32)

    def __call__(self, crops):
        return np.array([unit(self._describe(crop)) for crop in crops], np.float32).reshape(-1, 128)

    def discriminants(self):
        """For `stages.appearance.clothes`. Nobody has a bag."""
        hues, rows = {"red": 0, "yellow": 1, "green": 2, "blue": 4}, []
        for codes, colours in zip(self._codes, (UPPER, LOWER), strict=True):
            rows.append(np.array([[*codes[hues.get(colour, 6)], 0] for colour in colours]))
        return [*rows, np.zeros((2, 129))]

    def _describe(self, crop):
        vector = np.zeros(128, np.float32)
        for codes, half in zip(self._codes, np.array_split(crop, 2), strict=True):
            half = np.ascontiguousarray(half)
            hues = cv2.cvtColor(half, cv2.COLOR_RGB2HSV)[..., 0][_colourful(half) > 0].astype(int)
            vector += unit(np.bincount((hues + 15) // 30 % 6, minlength=7).astype(np.float32)) @ codes
        return vector


def write_settings(folder, cameras, **others):
    path = folder / "cams.yaml"
    path.write_text(yaml.safe_dump({"cameras": cameras, **others}, sort_keys=False))
    return path


def painted_site(settings_file, cameras=None):
    settings = load_settings(settings_file)
    # Another process would not see what a test has patched.
    alone = settings.inference.model_copy(update={"processes": 1})
    site = SiteModels(settings.model_copy(update={"inference": alone}), None, cameras)
    site.detector, site.embedder = PaintDetector(), PaintEmbedder()
    return site


# Red walks through west and then east. Green stays in west, and yellow in east.
WEST = [Walker(RED, BLUE), Walker(GREEN, GREEN, enters=4.5, x=300, speed=-70)]
EAST = [Walker(YELLOW, YELLOW, x=300, speed=-70), Walker(RED, BLUE, enters=5)]
