"""Arithmetic on feature vectors."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales the last axis to unit length. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
