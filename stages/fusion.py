"""Joins an appearance vector and a gait vector, in the three ways of paper A.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

import math
from typing import Literal, get_args

import cv2
import numpy as np

from stages.errors import InputError
from stages.vectors import unit

FusionRule = Literal["concatenation", "addition", "hadamard"]
FUSION_RULES: tuple[FusionRule, ...] = get_args(FusionRule)
THETA = 0.5
_GAIT_ROWS = 32  # the rows of an ISMAEI that its mask leaves


def fuse(
    appearance: np.ndarray, gait: np.ndarray, theta: float = THETA, rule: FusionRule = "concatenation"
) -> np.ndarray:
    """Joins unit vectors along the last axis. Compare the results by Euclidean distance.

    Concatenation gives d² = d_appearance² + θ²·d_gait². Under the Hadamard product, θ scales every
    distance alike and so changes no ranking.
    """
    if rule not in FUSION_RULES:
        raise InputError(f"There is no fusion rule '{rule}'. Choose from: {', '.join(FUSION_RULES)}.")
    if not 0 <= theta < math.inf:
        raise InputError(f"Theta, the weight of gait, must be a number from 0 up, not {theta}.")
    if rule == "concatenation":
        return np.concatenate([appearance, theta * gait], axis=-1)
    stretched = theta * stretch_gait(gait, appearance.shape[-1])
    return appearance + stretched if rule == "addition" else appearance * stretched


def stretch_gait(gait: np.ndarray, length: int) -> np.ndarray:
    """Resamples gait vectors to `length`, one image row at a time: 32 × 44 becomes 32 × 64 for 2,048."""
    rows = math.gcd(_GAIT_ROWS, gait.shape[-1], length)
    lines = gait.reshape(-1, gait.shape[-1] // rows)
    stretched = cv2.resize(lines, (length // rows, len(lines))).reshape(*gait.shape[:-1], length)
    return unit(stretched - stretched.mean(axis=-1, keepdims=True))
