"""Simulated changes to a walk: a coat, a bag, or the slow and distant view of a live camera."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from stages.gait.view import estimate_heading
from stages.gait.walks import Walk

# Lengths are in body heights, measured down from the top of the head.
_MARGIN = 0.25
_SHOULDERS = 0.16
# Level of the centre, distance from the body's axis, half the width and half the height.
_BAGS = (
    (0.33, 0.11, 0.06, 0.13),  # a backpack
    (0.50, 0.09, 0.08, 0.08),  # a shoulder bag
    (0.66, 0.06, 0.10, 0.08),  # a case carried by hand
)


def with_coat(walk: Walk, random: np.random.Generator) -> Walk:
    """A coat from the shoulders to between hip and knee: it thickens the body and closes its gaps."""
    hem, thickness = random.uniform(0.55, 0.75), random.uniform(0.015, 0.035)

    def draw(mask: np.ndarray) -> None:
        rows = mask[round(_SHOULDERS * len(mask)) : round(hem * len(mask))]
        after_first = np.maximum.accumulate(rows, axis=1)
        before_last = np.maximum.accumulate(rows[:, ::-1], axis=1)[:, ::-1]
        kernel = np.ones((1, 2 * round(thickness * len(mask)) + 1), np.uint8)
        if len(rows):
            rows[:] = cv2.dilate(after_first & before_last, kernel)

    return _drawn_on(walk, draw)


def with_bag(walk: Walk, random: np.random.Generator) -> Walk:
    """A backpack, a shoulder bag or a case, which trails the walker and swings a little."""
    level, offset, *radii = _BAGS[random.integers(len(_BAGS))]
    size = random.uniform(0.85, 1.15)
    behind = -1 if estimate_heading(walk.times, walk.boxes).rightwards > 0 else 1
    swings = iter(0.015 * np.sin(2 * np.pi * (walk.times / 1.1 + random.random())))

    def draw(mask: np.ndarray) -> None:
        height = len(mask)
        axis = np.average(np.arange(mask.shape[1]), weights=mask[: height // 2 + 1].sum(axis=0))
        centre = round(axis + (behind * offset + next(swings)) * height), round(level * height)
        cv2.ellipse(mask, centre, [round(size * radius * height) for radius in radii], 0, 0, 360, 1, -1)

    return _drawn_on(walk, draw)


def as_seen_live(walk: Walk, random: np.random.Generator, height: int = 75) -> Walk:
    """2 to 3 seconds of the walk at an uneven 8 to 10 frames a second, shrunk to about `height` pixels."""
    seconds, rate = random.uniform(2, 3), random.uniform(8, 10)
    start = walk.times[0] + random.random() * max(0, np.ptp(walk.times) - seconds)
    moments = start + np.cumsum(random.uniform(0.7, 1.3, round(seconds * rate))) / rate
    chosen = np.unique(np.abs(walk.times - moments[:, None]).argmin(axis=1))
    scale = min(1, height / np.median([len(walk.masks[index]) for index in chosen]))
    masks = [_shrunk(walk.masks[index], scale) for index in chosen]
    return Walk(masks, walk.times[chosen], walk.boxes[chosen] * scale)


def _drawn_on(walk: Walk, draw: Callable[[np.ndarray], None]) -> Walk:
    masks = [np.pad(mask, ((0, 0), (round(_MARGIN * len(mask)),) * 2)) for mask in walk.masks]
    for mask in masks:
        draw(mask)
    return replace(walk, masks=masks)


def _shrunk(mask: np.ndarray, scale: float) -> np.ndarray:
    size = [max(1, round(scale * side)) for side in mask.shape[::-1]]
    return (cv2.resize(mask * 255, size, interpolation=cv2.INTER_AREA) > 127).view(np.uint8)
