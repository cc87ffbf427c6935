"""Random changes to N × T × 3 × H × W clips of values from 0 to 1, on whichever device holds them.

One draw serves all frames of a clip.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from stages.appearance.crops import IMAGENET_MEAN

_LOW_RESOLUTIONS = 0.4, 0.55, 0.75


def shift_and_flip(clips: Tensor) -> Tensor:
    """Moves, scales and tilts each clip a little, and mirrors half of them."""
    zoom, mirror = 0.05 * _normal(clips), (_uniform(clips) - 0.5).sign()
    across = mirror * (zoom + 0.09 * _normal(clips)).exp(), 0.06 * _normal(clips), 0.08 * _normal(clips)
    down = 0.008 * _normal(clips), (zoom + 0.03 * _normal(clips)).exp(), 0.05 * _normal(clips)
    return _warped(clips, *across, *down)


def vary_detector(clips: Tensor) -> Tensor:
    """Boxes as they come in use: tight, without legs, or with a part of the next person in them."""
    width = torch.where(_chance(clips, 0.3), _uniform(clips, 0.55, 0.9), 1)
    zero, (rows, columns) = torch.zeros_like(width), _grid(clips)
    clips = _warped(clips, width, zero, (1 - width) * _uniform(clips, -0.6, 0.6), zero, zero + 1, zero)
    side = (_uniform(clips) - 0.5).sign()
    intruding = _chance(clips, 0.12) & (side * (columns - 0.5) > _uniform(clips, 0.15, 0.4))
    clips = torch.where(intruding, _others(clips).roll(clips.shape[-1] // 2, -1), clips)
    cut_off = _chance(clips, 0.05) & (rows > _uniform(clips, 0.5, 0.85))
    return torch.where(cut_off, _padding(clips.device), clips)


def vary_camera(clips: Tensor) -> Tensor:
    """Shows the clips as another camera might: its exposure, white balance, sharpness and obstacles."""
    cast = torch.where(_chance(clips, 0.1), 0.18, 0.06)
    gains = (0.18 * _normal(clips) + cast * _normal(clips, channels=3)).exp()
    haze = _uniform(clips, -0.04, 0.1)
    lit = haze + (1 - haze) * gains * clips.clamp_min(1e-4) ** (0.2 * _normal(clips)).exp()
    saturation = _chance(clips, 0.96) * (0.2 * _normal(clips)).exp()
    clips = torch.where(_chance(clips, 0.75), _grey(lit).lerp(lit, saturation), clips).clamp(0, 1)
    for scale in _LOW_RESOLUTIONS:
        small = functional.interpolate(clips.flatten(0, 1), None, scale, "bilinear", antialias=True)
        blurred = functional.interpolate(small, clips.shape[-2:], mode="bilinear").view_as(clips)
        clips = torch.where(_chance(clips, 0.11), blurred, clips)
    clips = clips + _chance(clips, 0.25) * _uniform(clips, 0, 0.04) * torch.randn_like(clips)
    rows, columns = _grid(clips)
    hidden = (
        _chance(clips, 0.15)
        & ((rows - _uniform(clips)).abs() < _uniform(clips, 0.075, 0.2))
        & ((columns - _uniform(clips)).abs() < _uniform(clips, 0.11, 0.3))
    )
    obstacle = torch.where(_chance(clips, 0.5), _uniform(clips, channels=3), _others(clips).flip(-2))
    return torch.where(hidden, obstacle, clips).clamp(0, 1)


def invent_people(clips: Tensor) -> Tensor:
    """Gives half of the clips new colours or someone else's legs. Only a teacher can say who they are."""
    legs = torch.where(_chance(clips, 0.7), _others(clips), clips)
    below_waist = torch.sigmoid(60 * (_grid(clips)[0] - _uniform(clips, 0.45, 0.6)))
    invented = _hue_turned(clips, 0.5).lerp(_hue_turned(legs, 0.3), below_waist).clamp(0, 1)
    return torch.where(_chance(clips, 0.55), invented, clips)


@cache
def _padding(device: torch.device) -> Tensor:
    """The grey that `person_crop` puts in place of hidden legs."""
    return torch.tensor(IMAGENET_MEAN, device=device).view(3, 1, 1) / 255


def _hue_turned(clips: Tensor, share: float) -> Tensor:
    angle, grey = _chance(clips, share) * _uniform(clips, 0, math.tau), _grey(clips)
    return grey + angle.cos() * (clips - grey) + angle.sin() * (clips.roll(1, 2) - clips.roll(-1, 2)) / 3**0.5


def _warped(clips: Tensor, *matrix: Tensor) -> Tensor:
    """`matrix` is the six entries of the affine map from the result to the clip, with sides at ±1."""
    planes = clips.flatten(1, 2)
    grid = functional.affine_grid(torch.cat(matrix, 1).view(-1, 2, 3), list(planes.shape), False)
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).view_as(clips)


def _others(clips: Tensor) -> Tensor:
    """For each clip, one of another person. A person's few clips lie side by side in a batch."""
    return clips.roll(5, 0)


def _grey(clips: Tensor) -> Tensor:
    return clips.mean(2, keepdim=True)


def _grid(clips: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = (torch.linspace(0, 1, size, device=clips.device) for size in clips.shape[-2:])
    return rows[:, None], columns


def _uniform(clips: Tensor, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
    return clips.new_empty(len(clips), 1, channels, 1, 1).uniform_(low, high)


def _normal(clips: Tensor, channels: int = 1) -> Tensor:
    return clips.new_empty(len(clips), 1, channels, 1, 1).normal_()


def _chance(clips: Tensor, share: float) -> Tensor:
    return _uniform(clips) < share
