"""Paper A's two losses, and one that speeds up short runs.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

import torch
from torch import Tensor
from torch.nn import functional


def batch_hard_triplet(features: Tensor, people: Tensor, comparable: Tensor, margin: float) -> Tensor:
    """The mean over anchors of max(0, margin + farthest positive − nearest negative).

    `comparable` is an N × N mask of the pairs that may serve as negatives.
    """
    squares = features.square().sum(1)
    distances = (squares[:, None] + squares - 2 * features @ features.T).clamp_min(1e-6).sqrt()
    same = people[:, None] == people
    farthest = distances.masked_fill(~same, 0).amax(1)
    nearest = distances.masked_fill(same | ~comparable, torch.inf).amin(1)
    return functional.relu(margin + farthest - nearest).mean()


def smoothed_cross_entropy(logits: Tensor, people: Tensor, possible: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy with label smoothing over the classes that the N × C mask `possible` allows."""
    log_chances = logits.masked_fill(~possible, -torch.inf).log_softmax(1).masked_fill(~possible, 0)
    uniform = -(log_chances.sum(1) / possible.sum(1)).mean()
    return (1 - smoothing) * functional.nll_loss(log_chances, people) + smoothing * uniform


def in_batch_contrast(features: Tensor, people: Tensor, scale: float) -> Tensor:
    """Each positive pair's cross-entropy against the anchor's negatives.

    It learns from the first step, while the classifier has yet to meet most people.
    """
    logits = scale * features @ features.T
    same = people[:, None] == people
    negatives = logits.masked_fill(same, -1e4).logsumexp(1, keepdim=True)
    positives = same & ~torch.eye(len(people), dtype=torch.bool, device=people.device)
    return functional.softplus(negatives - logits)[positives].mean()
