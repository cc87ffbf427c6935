"""Gait from silhouettes: normalise each mask, then describe a run of them."""

from stages.gait.descriptor import Gait, describe_gait
from stages.gait.method import DEFAULT_METHOD, GAIT_METHODS, PAPER_METHOD, GaitMethod, gait_method
from stages.gait.silhouettes import normalise_silhouette
from stages.gait.view import comparable_views
from stages.gait.walks import Walk

__all__ = [
    "DEFAULT_METHOD",
    "GAIT_METHODS",
    "PAPER_METHOD",
    "Gait",
    "GaitMethod",
    "Walk",
    "comparable_views",
    "describe_gait",
    "gait_method",
    "normalise_silhouette",
]
