"""Grades what a camera showed, and says what to change."""

import time
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.commissioning.watching import Watched, turned
from pipeline.events import iso_time
from pipeline.settings import CameraSettings
from stages.boxes import grown, window
from stages.reading.recording import Recording
from stages.tracking import quality, walk

# The lowest rate at which accuracy has been measured, and the lowest at which gait has.
_LEAST_FPS, _GAIT_FPS = 3, 7
_LEAST_ROWS = 240
# In grey levels, which the brightest twentieth of the picture reaches; and the share that may be burnt out.
_DARK, _DIM, _MOST_WHITE = 48, 80, 0.4
# Height over width. People who walk have about 2.7.
_TOO_THIN = 4.3
_MOST_DAMAGED = 0.02
_YEAR_2001 = 978_307_200
_PICTURE_SIDE = 960
# For people who are too small, large enough to match, and large enough for gait.
_COLOURS = (255, 0, 0), (255, 200, 0), (0, 200, 0)


class Grade(IntEnum):
    OK = 0
    WARN = 1
    FAIL = 2


class Remark(NamedTuple):
    aspect: str
    grade: Grade
    finding: str


def grade_camera(camera: CameraSettings, watched: Watched, gait: bool) -> list[Remark]:
    remarks = [*_people(camera, watched), _light(watched), _rate(watched)]
    remarks += _recorded_clock(watched.recording) if watched.recording else [_live_clock(watched)]
    if (damaged := watched.counts["damaged_packets"]) > max(1, _MOST_DAMAGED * len(watched.times)):
        advice = (
            "Nobody is enrolled until the next key frame. Check the network, or send key frames more often"
        )
        remarks.append(Remark("stream", Grade.WARN, f"{damaged} frames were damaged or lost. {advice}"))
    return [*remarks, _gait(watched)] if gait and len(watched.person_sizes) and not watched.turn else remarks


def _people(camera: CameraSettings, watched: Watched) -> Iterator[Remark]:
    if watched.turn:
        lying = "upside down" if watched.turn == 180 else "on its side"
        rotate = (camera.rotate + watched.turn) % 360
        advice = f"Set rotate: {rotate}, and draw any crop or polygons on the upright picture"
        yield Remark("people", Grade.FAIL, f"the picture is {lying}. {advice}")
        return
    (widths, heights), closer = watched.person_sizes.T, "Use a larger stream, or zoom in"
    if not len(heights):
        rows = watched.samples[-1].shape[0]
        tiny = (
            f" With only {rows} rows they may be too small to find. {closer}." if rows < _LEAST_ROWS else ""
        )
        advice = "Have someone walk through the view, or watch for longer with --seconds"
        yield Remark("people", Grade.WARN, f"nobody was seen, so their height is not known.{tiny} {advice}")
        return
    height, small = np.median(heights), float(np.mean(heights < quality.SMALLEST_HEIGHT))
    finding = f"about {height:.0f} pixels tall"
    if small > 0.2:
        finding += f", and {small:.0%} are under the {quality.SMALLEST_HEIGHT} that are needed. {closer}"
    yield Remark("people", Grade((small > 0.2) + (small > 0.5)), finding)
    if len(heights) >= 3 and np.median(heights / widths) > _TOO_THIN:
        advice = "If the recorder stores half the columns, as in 1080N, set pixel_aspect: 2"
        yield Remark("shape", Grade.WARN, f"people look too thin. {advice}")


def _light(watched: Watched) -> Remark:
    """Privacy masks are black, so it goes by the brightest parts."""
    grey = np.concatenate([frame.thumbnail.ravel() for frame in watched.samples])
    bright = float(np.quantile(grey[grey > 0], 0.95)) if grey.any() else 0.0
    if bright < _DIM:
        finding = f"{'too dark' if bright < _DARK else 'dim'}: it reaches {bright:.0f} of 255"
        return Remark("light", Grade(1 + (bright < _DARK)), f"{finding}. Add light, or raise the exposure")
    if (white := float(np.mean(grey >= 250))) > _MOST_WHITE:
        return Remark("light", Grade.WARN, f"{white:.0%} is burnt out. Lower the exposure, or turn on WDR")
    if all(np.ptp(frame.image[::8, ::8], axis=2).max() < 8 for frame in watched.samples):
        return Remark(
            "light",
            Grade.WARN,
            "there is no colour, as in infrared mode. Clothes are matched badly without it",
        )
    return Remark("light", Grade.OK, "good")


def _rate(watched: Watched) -> Remark:
    if watched.fps >= 0.95 * _LEAST_FPS:
        return Remark("rate", Grade.OK, f"{watched.fps:.0f} frames a second")
    advice = f"Tracks need {_LEAST_FPS}. Set the camera to 10 or more"
    # A recording cannot be made again, so it is no failure of the set-up.
    grade = Grade.WARN if watched.recording else Grade.FAIL
    return Remark("rate", grade, f"{watched.fps:.1f} frames a second. {advice}")


def _live_clock(watched: Watched) -> Remark:
    if watched.stamp_rate is None:
        return Remark("clock", Grade.OK, "its frames are timed by this machine's clock")
    finding = (
        f"its timestamps ran at {watched.stamp_rate:.2f} times real time, so frames are timed on arrival"
    )
    return Remark("clock", Grade.WARN, f"{finding}. Check its frame rate setting and the network")


def _recorded_clock(recording: Recording) -> Iterator[Remark]:
    if recording.start is None:
        yield Remark(
            "clock", Grade.WARN, "start unknown, so links do not apply. Set start_time or start_pattern"
        )
    else:
        finding = f"starts at {iso_time(recording.start)}, by {recording.start_origin}"
        likely = _YEAR_2001 < recording.start < time.time()
        advice = "" if likely else ". That is unlikely. Check timezone, or set clock_offset"
        yield Remark("clock", Grade.OK if likely else Grade.WARN, finding + advice)
    yield from (Remark("files", Grade.WARN, note) for note in recording.notes[:3])


def _gait(watched: Watched) -> Remark:
    needs = {
        f"people {walk.SMALLEST_HEIGHT} pixels tall": np.median(watched.person_sizes[:, 1])
        < walk.SMALLEST_HEIGHT,
        f"{_GAIT_FPS} frames a second": watched.fps < 0.95 * _GAIT_FPS,
    }
    if lacking := [need for need, lacks in needs.items() if lacks]:
        return Remark(
            "gait", Grade.WARN, f"it needs {' and '.join(lacking)}. Matching goes by appearance alone"
        )
    return Remark("gait", Grade.OK, "fit for it")


def graded_picture(watched: Watched) -> np.ndarray:
    """The busiest sample, with each person's height. People are blanked, since no gallery erases it."""
    if not watched.people:
        # Without a detector, nobody can be blanked.
        return np.asarray(cv2.blur(watched.samples[0].image, (max(watched.samples[0].shape) // 20,) * 2))
    frame, boxes = max(zip(watched.samples, watched.people, strict=True), key=lambda each: len(each[1]))
    scale = _PICTURE_SIDE / max(frame.shape)
    picture = cv2.resize(turned(frame, watched.turn), None, fx=scale, fy=scale)
    for box in grown(boxes * scale, 0.05, 0.05):
        picture[window(box, picture.shape)] = 128
    for box in boxes:
        height, (left, top, right, bottom) = box[3] - box[1], (box * scale).round().astype(int).tolist()
        colour = _COLOURS[int(height >= quality.SMALLEST_HEIGHT) + int(height >= walk.SMALLEST_HEIGHT)]
        cv2.rectangle(picture, (left, top), (right, bottom), colour, 2)
        cv2.putText(
            picture, f"{height:.0f} px", (left, max(top - 6, 14)), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 2
        )
    return np.ascontiguousarray(np.rot90(picture, watched.turn // 90))
