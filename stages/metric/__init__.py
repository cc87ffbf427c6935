"""Metric learning: XQDA and k-XQDA, each fitted as an embedding."""

from stages.metric.choice import KERNEL_FROM_PEOPLE, choose_by_size, choose_on_held_out, fit_metric
from stages.metric.embedding import Metric
from stages.metric.files import load_metric, save_metric
from stages.metric.joint_space import Block, JointSpace
from stages.metric.products import squared_distances
from stages.metric.xqda import fit_kxqda, fit_xqda

__all__ = [
    "KERNEL_FROM_PEOPLE",
    "Block",
    "JointSpace",
    "Metric",
    "choose_by_size",
    "choose_on_held_out",
    "fit_kxqda",
    "fit_metric",
    "fit_xqda",
    "load_metric",
    "save_metric",
    "squared_distances",
]
