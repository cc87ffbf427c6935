"""Setting the stripe head in closed form before training.

Discriminant analysis on ImageNet features is already a fair re-ID model. Gradient descent from a random
head needs many epochs to get there, and damages the trunk on the way.
"""

import numpy as np
import scipy.linalg
import torch

from stages.appearance.resnet50tp import StripeHead

# Against within-person variances near 1. Strong shrinkage carries over better to other sites.
_SHRINKAGE = 1.0


def fit_head(head: StripeHead, pooled: np.ndarray) -> None:
    """Sets the head's projection in closed form.

    `pooled` is groups × samples of one person × stripes × channels.
    """
    mean, deviation = pooled.mean((0, 1)), pooled.std((0, 1))
    deviation += 0.05 * deviation.mean()
    standard = (pooled - mean) / deviation
    people = standard.mean(1)
    groups, samples, stripes, channels = pooled.shape
    changes = (standard - people[:, None]).reshape(-1, stripes, channels)
    length, directions = head.project.out_channels // stripes, []
    for stripe in range(stripes):
        between = people[:, stripe].T @ people[:, stripe] / groups
        within = changes[:, stripe].T @ changes[:, stripe] / (groups * (samples - 1))
        within[np.diag_indices(channels)] += _SHRINKAGE
        directions.append(
            scipy.linalg.eigh(between, within, subset_by_index=(channels - length, channels - 1))[1].T
        )
    fitted = {
        "mean": mean.ravel(),
        "deviation": deviation.ravel(),
        "project.weight": np.concatenate(directions)[..., None],
        "project.bias": np.zeros(stripes * length),
    }
    head.load_state_dict({name: torch.from_numpy(value.copy()) for name, value in fitted.items()})
