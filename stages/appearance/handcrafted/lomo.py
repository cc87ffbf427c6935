"""LOMO (Liao, Hu, Zhu and Li, CVPR 2015) and its weighted form, wLOMO.

wLOMO is from "Feature mapping space and sample determination for person re-identification" (Hou, Hu, Liu and
Shi).
"""

import numpy as np
from numba import njit

from stages.appearance.handcrafted.retinex import retinex
from stages.errors import InputError
from stages.vectors import unit

DEFAULT_MEAN_WEIGHT = 0.15
COLOUR_CODES = 512
TEXTURE_CODES = 81
TEXTURE_RADII = (3, 5)
_STEP = 5
_LEVELS = 3


def wlomo(
    image: np.ndarray, mean_weight: float = DEFAULT_MEAN_WEIGHT, use_retinex: bool = True
) -> np.ndarray:
    """Describes a 128 × 48 RGB uint8 image by 26,960 float32 values: three blocks of unit length.

    Args:
        mean_weight: the paper's a. Each row of windows gives (1 - a) × the maximum of its histograms
            plus a × their mean, so 0 is LOMO.
    """
    if not 0 <= mean_weight <= 1:
        raise InputError(f"wLOMO's weight a must be between 0 and 1, not {mean_weight}.")
    bins = _hsv_bins(retinex(image) if use_retinex else image)
    grey = _grey(image)
    blocks: list[list[np.ndarray]] = [[], [], []]
    for level in range(_LEVELS):
        if level:
            # Sums stand for the mean grey, since SILTP only compares ratios.
            bins, grey = _sum_blocks(bins) >> 2, _sum_blocks(grey)
        blocks[0].append(_pool(bins[0] + 8 * bins[1] + 64 * bins[2], COLOUR_CODES, mean_weight))
        for block, radius in zip(blocks[1:], TEXTURE_RADII, strict=True):
            block.append(_pool(_siltp(grey[0], radius), TEXTURE_CODES, mean_weight))
    return np.concatenate([unit(np.log1p(np.concatenate(block))) for block in blocks])


@njit(cache=True, nogil=True, error_model="numpy")
def _hsv_bins(image: np.ndarray) -> np.ndarray:
    """Hue, saturation and value in eight bins each, as 3 × height × width."""
    height, width, _ = image.shape
    pixels, bins = image.astype(np.int32), np.empty((3, height, width), np.int32)
    for y in range(height):
        for x in range(width):
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            top = max(red, green, blue)
            spread = top - min(red, green, blue)
            if top == red:
                hue = green - blue + 6 * spread * (green < blue)
            elif top == green:
                hue = blue - red + 2 * spread
            else:
                hue = red - green + 4 * spread
            bins[0, y, x] = int(np.float32(8 * hue) / np.float32(max(6 * spread, 1)))
            bins[1, y, x] = min(int(np.float32(8 * spread) / np.float32(max(top, 1))), 7)
            bins[2, y, x] = top >> 5
    return bins


@njit(cache=True, nogil=True)
def _grey(image: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    grey = np.empty((1, height, width), np.int32)
    for y in range(height):
        for x in range(width):
            grey[0, y, x] = np.rint(
                0.2989 * image[y, x, 0] + 0.5870 * image[y, x, 1] + 0.1140 * image[y, x, 2]
            )
    return grey


@njit(cache=True, nogil=True)
def _sum_blocks(planes: np.ndarray) -> np.ndarray:
    """Sums disjoint 2 × 2 blocks."""
    sums = np.zeros((len(planes), planes.shape[1] // 2, planes.shape[2] // 2), np.int32)
    for plane in range(len(planes)):
        for y in range(2 * sums.shape[1]):
            for x in range(sums.shape[2]):
                sums[plane, y // 2, x] += planes[plane, y, 2 * x] + planes[plane, y, 2 * x + 1]
    return sums


@njit(cache=True, nogil=True)
def _siltp(grey: np.ndarray, radius: int) -> np.ndarray:
    """Whether each of four neighbours is 30% darker, 30% brighter or neither, as one base-3 number."""
    height, width = grey.shape
    codes = np.empty((height, width), np.int32)
    row = np.empty(width + 2 * radius, np.int32)
    right = row[2 * radius :]
    for y in range(height):
        for x in range(len(row)):
            row[x] = grey[y, min(max(x - radius, 0), width - 1)]
        above, below = grey[max(y - radius, 0)], grey[min(y + radius, height - 1)]
        for x in range(width):
            centre, code = grey[y, x], 0
            for neighbour in (below[x], row[x], above[x], right[x]):
                code = 3 * code + (10 * neighbour < 7 * centre) + 2 * (10 * neighbour > 13 * centre)
            codes[y, x] = code
    return codes


@njit(cache=True, nogil=True)
def _pool(codes: np.ndarray, code_count: int, mean_weight: float) -> np.ndarray:
    """For each row of windows, the weighted maximum and mean of the windows' histograms."""
    rows, columns = codes.shape[0] // _STEP - 1, codes.shape[1] // _STEP - 1
    # A window is four cells. Its counts are at most 100, so bytes hold them.
    cells = np.zeros((rows + 1, columns + 1, code_count), np.uint8)
    for y in range(_STEP * (rows + 1)):
        for offset in range(_STEP):
            for column in range(columns + 1):
                cells[y // _STEP, column, codes[y, _STEP * column + offset]] += 1

    pooled = np.empty((rows, code_count), np.float32)
    most, total = np.empty(code_count, np.uint8), np.empty(code_count, np.uint16)
    of_most, of_total = np.float32(1 - mean_weight), np.float32(mean_weight / columns)
    for row in range(rows):
        most[:], total[:] = 0, 0
        for column in range(columns):
            for code in range(code_count):
                upper = cells[row, column, code] + cells[row, column + 1, code]
                count = np.uint8(upper + cells[row + 1, column, code] + cells[row + 1, column + 1, code])
                most[code] = max(most[code], count)
                total[code] += count
        for code in range(code_count):
            pooled[row, code] = of_most * most[code] + of_total * total[code]
    return pooled.ravel()
