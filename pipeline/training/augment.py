"""Random changes to training clips. One draw serves all frames of a clip."""

import cv2
import numpy as np


def shift_and_flip(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves and scales a T × H × W × 3 clip as a detector's boxes would."""
    height, width = clip.shape[1:3]
    zoom = np.exp(rng.normal(0, 0.05) + rng.normal(0, (0.08, 0.02))) * (rng.choice((-1, 1)), 1)
    centre = np.array([width - 1, height - 1]) / 2
    offset = centre * (1 - zoom) + rng.normal(0, (0.04 * width, 0.025 * height))
    matrix = np.column_stack([np.diag(zoom), offset])
    return np.stack(
        [cv2.warpAffine(f, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE) for f in clip]
    )


def vary_camera(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shows the clip as another camera might: its exposure, white balance, sharpness and obstacles."""
    height, width = clip.shape[1:3]
    pixels = clip.astype(np.float32) / 255
    if rng.random() < 0.75:
        gains = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.06, 3))
        haze = rng.uniform(-0.04, 0.1)
        pixels = haze + (1 - haze) * gains * pixels ** np.exp(rng.normal(0, 0.2))
        grey = pixels.mean(axis=-1, keepdims=True)
        saturation = 0 if rng.random() < 0.04 else np.exp(rng.normal(0, 0.2))
        pixels = grey + saturation * (pixels - grey)
    clip = (np.clip(pixels, 0, 1) * 255).round().astype(np.uint8)
    if rng.random() < 0.3:
        scale, quality = rng.uniform(0.4, 0.9), int(rng.integers(35, 95))
        clip = np.stack([_degrade(frame, scale, quality) for frame in clip])
    if rng.random() < 0.15:
        rows, columns = (rng.uniform(0.15, 0.4, 2) * (height, 1.5 * width)).astype(int)
        top, left = rng.integers(height - rows), rng.integers(width - columns)
        clip[:, top : top + rows, left : left + columns] = rng.integers(0, 256, 3)
    return clip


def _degrade(frame: np.ndarray, scale: float, quality: int) -> np.ndarray:
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return cv2.resize(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), frame.shape[1::-1])
