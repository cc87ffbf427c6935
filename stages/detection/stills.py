"""Finds the people in one picture, where no motion says where to look."""

import cv2
import numpy as np

from stages.boxes import areas, clipped, covered, iou, sizes
from stages.detection.detections import Detections, Detector
from stages.detection.packing import detect, tiles, whole_frame
from stages.inference.examples import stock_people

_CLOSE_SCALE, _MOST_ZOOMS = 0.6, 3
_GREY, _FRAMED_SIDE, _FILLING = 114, 160, 0.75


def people_in(photo: np.ndarray, detector: Detector, zooms: int = _MOST_ZOOMS) -> Detections:
    """Looks at the whole photo, and at a large one in tiles too, for those who are small in it."""
    profile = detector.profile
    scale = profile.side / max(photo.shape)
    looks, people = [[whole_frame(photo.shape, scale, profile)]], Detections()
    while profile.person_height and scale < _CLOSE_SCALE and len(looks) < zooms:
        scale = min(1.0, 2.2 * scale)
        looks.append(tiles(photo.shape, scale, profile.side))
    for layouts in looks:
        found = detect(detector, photo, layouts, False)[0]
        new = covered(found.boxes, people.boxes).max(axis=1, initial=0) < 0.7
        people = Detections.joined(
            [people, found.take(np.flatnonzero(new & (found.scores >= profile.confident_score)))]
        )
    return people


def people_filling(photo: np.ndarray, detector: Detector) -> Detections:
    """Finds who fills the height of a cut-out. A detector needs room around a person, so it is given some."""
    profile, margin = detector.profile, len(photo) // 6
    beside = (len(photo) - photo.shape[1]) // 2 + margin
    framed = cv2.copyMakeBorder(photo, margin, margin, beside, beside, cv2.BORDER_CONSTANT, value=[_GREY] * 3)
    side = _FRAMED_SIDE if profile.person_height else profile.side // 2
    found = detect(detector, framed, [whole_frame(framed.shape, side / max(framed.shape), profile)], False)[0]
    boxes = clipped(found.boxes - np.array([beside, margin] * 2, np.float32), photo.shape)
    tall = (found.scores >= profile.confident_score) & (sizes(boxes)[:, 1] >= _FILLING * len(photo))
    # Half a bystander does not count.
    kept = tall & (areas(boxes) > 0.6 * areas(boxes[tall]).max(initial=0))
    return Detections(boxes[kept], found.scores[kept])


def finds_people(detector: Detector) -> bool:
    """Whether it finds most of the people in a stock photo, and not much else."""
    photo, boxes = stock_people(320)
    layout = whole_frame(photo.shape, 1, detector.profile)
    found = detect(detector, photo, [layout], False)[0]
    confident = found.boxes[found.scores >= detector.profile.confident_score]
    return len(confident) < 3 * len(boxes) and (iou(boxes, confident).max(axis=1, initial=0) > 0.5).sum() >= 2
