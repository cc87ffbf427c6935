"""A drawn walker, whose build and stride depend on a number."""

import cv2
import numpy as np

from stages.gait import Walk


def draw_frames(person, times, velocity=(-0.7, 0.0), period=1.1, height=70, phase=0.0):
    """Whole-frame 0/255 masks. `velocity` is body heights a second to the right, and growth a second."""
    girth, stride, lean, hip, head = np.random.default_rng(person).uniform(
        (0.05, 0.25, 0.0, 0.44, 0.05), (0.12, 0.55, 0.12, 0.60, 0.09)
    )
    forwards = 1 if velocity[0] > 0 else -1
    frames = np.zeros((len(times), 2 * height, 4 * height), np.uint8)
    for frame, time in zip(frames, times - np.mean(times), strict=True):
        size = height * np.exp(velocity[1] * time)
        origin = np.array([(2 + velocity[0] * time) * height, height - size / 2])
        swing = stride * np.sin(2 * np.pi * (time / period + phase))
        limbs = [((lean, head), (lean, head), 2 * head), ((lean, 0.22), (0, hip), 2 * girth)]
        limbs += [((0, hip), (side * swing * (1 - hip), 0.96), 0.08) for side in (-1, 1)]
        for *ends, thickness in limbs:
            points = (
                np.round(16 * (origin + size * np.array([forwards * x, y]))).astype(int) for x, y in ends
            )
            cv2.line(frame, *points, 255, round(thickness * size), shift=4)
    return frames


def draw_walk(person=0, seconds=3.0, rate=25, **motion):
    times = np.arange(round(seconds * rate)) / rate
    return Walk.from_frames(draw_frames(person, times, **motion), times)
