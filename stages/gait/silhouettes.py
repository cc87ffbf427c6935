"""From a person's mask to a silhouette of one size, as in GaitSet (Chao et al., 2019)."""

import cv2
import numpy as np

from stages.errors import InputError

HEIGHT, WIDTH = 64, 44
_FEWEST_PIXELS = 40


def normalise_silhouette(mask: np.ndarray) -> np.ndarray | None:
    """A bool or 0/255 mask of any size as 64 × 44 float32 from 0 to 1, centred on its median column.

    Gives None for a mask with under 40 foreground pixels.
    """
    if mask.ndim != 2:
        raise InputError(f"A mask must have two dimensions, but this one has the shape {mask.shape}.")
    foreground = (mask > 0).view(np.uint8)
    if np.count_nonzero(foreground) < _FEWEST_PIXELS:
        return None
    _, top, _, height = cv2.boundingRect(foreground)
    width = max(1, HEIGHT * mask.shape[1] // height)
    scaled = cv2.resize(foreground[top : top + height] * 255, (width, HEIGHT), interpolation=cv2.INTER_CUBIC)
    running_sum = scaled.sum(axis=0).cumsum()
    centre = int(np.argmax(running_sum > running_sum[-1] / 2))
    padded = cv2.copyMakeBorder(scaled, 0, 0, WIDTH // 2, WIDTH // 2, cv2.BORDER_CONSTANT)
    return padded[:, centre : centre + WIDTH] / np.float32(255)


def mirror(silhouettes: np.ndarray) -> np.ndarray:
    """Flips about the median column, which lies half a pixel right of the image's middle."""
    mirrored = np.zeros_like(silhouettes)
    mirrored[..., 1:] = silhouettes[..., :0:-1]
    return mirrored
