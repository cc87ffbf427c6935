"""Invented walkers as a camera and the pipeline's segmentation would show them."""

import math

import torch
from torch.nn import functional

from benchmarks.walkers import pose
from stages.gait.silhouettes import HEIGHT, WIDTH

FRAMES = 14
# The canvas, in pixels and in body heights a pixel.
_ROWS, _COLUMNS, _PIXEL = 80, 56, 1 / 66
_CAMERA_DISTANCE = 2.5, 9.0


def film(who, spoiling=1.0):
    """One walk for each row of traits, as N × FRAMES × 64 × 44 normalised silhouettes."""
    like = who.weight
    steps = torch.arange(FRAMES, device=like.device)
    phases = _uniform(like) + _uniform(like, 0.075, 0.13) * steps
    turning = _uniform(like) ** 3 * 0.08 * torch.randn_like(like)
    azimuth = _uniform(like, 0, math.tau) + turning * steps
    depth = _depths(*_projected(*pose(who, phases), azimuth, like))
    return _normalised(_spoilt(depth, like, spoiling))


def _uniform(like, low=0.0, high=1.0):
    return torch.empty_like(like).uniform_(low, high)


def _projected(centres, axes, azimuth, like):
    """The centres and the covariances of the ellipses that the camera sees, with y downwards."""
    elevation, roll = 0.6 * _uniform(like) ** 1.6, 0.025 * torch.randn_like(like)
    cos, sin, zero = azimuth.cos(), azimuth.sin(), torch.zeros_like(azimuth)
    right = torch.stack([cos, -sin, zero], -1)
    up = torch.stack([elevation.sin() * sin, elevation.sin() * cos, zero + elevation.cos()], -1)
    away = torch.linalg.cross(up, right)
    # Pixels are not always square.
    stretch = (0.035 * torch.randn_like(like)).exp()[..., None]
    view = torch.stack([stretch * (right + roll[..., None] * up), -up], -1)[:, :, None]
    near = 1 / (1 + (centres * away[:, :, None]).sum(-1) / _uniform(like, *_CAMERA_DISTANCE)[..., None])
    flat = (axes[..., None] * view[:, :, :, None]).sum(-2) * near[..., None, None]
    spots = (centres[..., None] * view).sum(-2) * near[..., None]
    return spots, (flat[..., None] * flat[..., None, :]).sum(-3)


def _depths(spots, covariances):
    """For each pixel of the canvas, about how many pixels it lies inside the body."""
    xx, xy, yy = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    determinant = (xx * yy - xy**2).clamp_min(1e-14)
    x, y = spots.unbind(-1)
    # A quadratic form for each ellipse, whose slope at the narrow sides is 1.
    gain = determinant**0.5 / (xx + yy).sqrt() * 0.6 / _PIXEL
    a, b, c = (-gain * each / determinant for each in (yy, -xy, xx))
    constant = a * x * x + 2 * b * x * y + c * y * y + gain - 100 * (xx + yy < 1e-4)
    forms = torch.stack([a, 2 * b, c, -2 * (a * x + b * y), -2 * (b * x + c * y), constant], -1)
    rows, columns = (each.flatten() * _PIXEL for each in _grid(spots))
    terms = torch.stack([columns**2, columns * rows, rows**2, columns, rows, torch.ones_like(rows)])
    # A CPU is fastest with what fits its cache.
    size, depths = 2048 if terms.is_cuda else 1, terms.new_empty(len(spots) * FRAMES, _ROWS * _COLUMNS)
    for part, own in zip(forms.flatten(0, 1).split(size), depths.split(size), strict=True):
        torch.amax(part @ terms, 1, out=own)
    return depths.view(len(spots), FRAMES, _ROWS, _COLUMNS)


def _grid(like):
    rows, columns = (torch.arange(side, device=like.device) - (side - 1) / 2 for side in (_ROWS, _COLUMNS))
    return torch.meshgrid(rows, columns, indexing="ij")


def _noise(like, frames, cell):
    coarse = torch.randn(len(like), frames, _ROWS // cell + 1, _COLUMNS // cell + 1, device=like.device)
    return functional.interpolate(coarse, (_ROWS, _COLUMNS), mode="bilinear", align_corners=True)


def _spoilt(depths, like, spoiling):
    """Ragged, swollen or thin outlines, with shadows, lost feet, holes and bits of the background."""
    like = like[..., None, None]
    harm, (rows, columns) = spoiling * _uniform(like, 0.15, 1.2), _grid(like)
    sharp = (depths + 0.5).clamp(0, 1)
    soft = functional.avg_pool2d(sharp, 3, 1, 1)
    softer = functional.avg_pool2d(soft, 5, 1, 2)
    # It levels off inside the body and outside it, so noise moves only the outline.
    depths = 2 * sharp.lerp(soft, (harm * _uniform(like, 0, 1.5)).clamp_max(1)) + 3 * softer - 2.5
    ragged = 0.3 * _noise(like, 1, 12) + 0.55 * _noise(like, FRAMES, 8) + 0.55 * _noise(like, FRAMES, 3)
    legs = torch.sigmoid((rows - 14) / 4)
    swelling = 0.35 + 0.35 * torch.randn_like(like) + 0.4 * legs * torch.randn_like(like)
    depths = depths + harm * (swelling + ragged * (1 + 0.7 * legs)) * (softer > 0.02)
    lowest = ((depths > 0).any(3) * rows[:, 0]).amax(2)[..., None, None]
    shadow = 1 - ((rows - lowest + 2) / _uniform(like, 1, 4)) ** 2
    shadow = shadow - ((columns - 4 * torch.randn_like(like)) / _uniform(like, 4, 14)) ** 2
    shaded = torch.maximum(depths, 2 * shadow + _noise(like, FRAMES, 5) - 1)
    depths = torch.where(_uniform(like) < 0.4 * harm, shaded, depths)
    faults = 0.6 * _noise(like, 1, 11) + 0.8 * _noise(like, FRAMES, 9)
    margin = 2.3 - 0.8 * harm.clamp_max(1.2)
    # A face or a collar may have the background's colour.
    head = (_uniform(like) < 0.15) * 1.3 * (-(((rows + _uniform(like, 20, 30)) / 4) ** 2)).exp()
    depths = depths - 6 * (faults + 0.3 * legs + head - margin).clamp_min(0)
    depths = depths + 6 * (-faults - margin).clamp_min(0) * (softer > 0.01)
    return torch.sigmoid(_uniform(like, 4, 16) * depths)


def _normalised(masks):
    """As `normalise_silhouette` does it: the whole height, about the median column."""
    flat = masks.flatten(0, 1)
    filled = (flat > 0.5).any(2).float()
    top, bottom = filled.argmax(1), _ROWS - filled.flip(1).argmax(1)
    running = flat.sum(1).cumsum(1)
    median = (running < running[:, -1:] / 2).sum(1) + 0.5
    scale, zero = (bottom - top) / HEIGHT, torch.zeros_like(median)
    across = scale * WIDTH / _COLUMNS, zero, (2 * median - scale) / _COLUMNS - 1
    down = zero, scale * HEIGHT / _ROWS, (top + bottom) / _ROWS - 1
    matrices = torch.stack([*across, *down], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [len(flat), 1, HEIGHT, WIDTH], False)
    return functional.grid_sample(flat[:, None], grid, align_corners=False).view(
        *masks.shape[:2], HEIGHT, WIDTH
    )
