"""What a live camera's thread shows to those who watch it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from stages.reading.frame import Frame


@dataclass
class CameraWatch:
    """It holds references only, so it costs nothing while nobody looks.

    Attributes:
        state: connecting, online, or "offline: " and the reason.
        counts: frames, dropped frames and connections so far.
        latest: the last frame, and each sighting's box in it, in pixels of the uncropped frame.
    """

    state: str = "connecting"
    counts: Counter[str] = field(default_factory=Counter)
    latest: tuple[Frame, dict[str, np.ndarray]] | None = None
