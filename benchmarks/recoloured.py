"""Terrace's second camera a day later, with everyone's clothes painted anew through their masks."""

import colorsys

import cv2
import numpy as np

from pipeline.evaluation.site_labels import read_labels
from stages.boxes import iou, window
from stages.detection.choice import load_detector
from stages.detection.packing import detect, whole_frame
from stages.reading.recording import Recording
from tests.support.painted import write_video

# In shares of a person's height: where the top begins, and where the trousers begin and end.
_NECK, _WAIST, _ANKLES = 0.16, 0.55, 0.95


def _outfit(person):
    """A random top and random trousers."""
    rng = np.random.default_rng(person)
    return [
        255 * np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0.1, 0.2), (1, 0.8, 0.85)))) for _ in range(2)
    ]


def _painted(frame, detector, labels):
    image, rows = frame.image.copy(), labels.at(frame.number)
    found = detect(detector, frame.image, [whole_frame(image.shape, 1.25, detector.profile)], masks=True)[0]
    overlaps = iou(found.boxes, labels.boxes[rows])
    # The nearest people are painted last.
    for index in np.argsort(found.boxes[:, 3]):
        area = window(found.boxes[index], image.shape)
        if overlaps[index].max(initial=0) < 0.1 or not image[area].size:
            continue
        label = rows.start + overlaps[index].argmax()
        top, height = (
            found.boxes[index, 1],
            max(np.ptp(each[1::2]) for each in (found.boxes[index], labels.boxes[label])),
        )
        down = (np.arange(len(image))[area[0], None] - top) / height
        mask, grey = found.masks[index].over(*area) > 0, cv2.cvtColor(frame.image[area], cv2.COLOR_RGB2GRAY)
        for colour, start, end in zip(
            _outfit(labels.people[label]), (_NECK, _WAIST), (_WAIST, _ANKLES), strict=True
        ):
            if (part := mask & (down >= start) & (down < end)).any():
                # Folds stay, but not the old clothes' brightness or print.
                shade = (grey[part] - np.median(grey[part])).clip(-15, 15)
                image[area][part] = (colour + shade[:, None]).clip(0, 255)
    return image


def recoloured_terrace(data, models, work):
    video = work / "terrace-recoloured-c1.mp4"
    if not video.exists():
        work.mkdir(parents=True, exist_ok=True)
        labels, detector = (
            read_labels(data / "terrace/labels.csv", {"c0": None, "c1": None})["c1"],
            load_detector(models=models),
        )
        frames = Recording(data / "terrace/c1.mp4").frames()
        write_video(
            video.with_suffix(".part.mp4"), (_painted(each, detector, labels) for each in frames), 25
        ).rename(video)
    return video
