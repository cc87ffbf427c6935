"""Finds the frames at a file's beginning that the file before it has shown, as in event clips with pre-roll.

Times alone cannot tell. Files also seem to overlap if their times are an export's, or their rate is wrong.
"""

from collections.abc import Iterable

import av
import numpy as np

from stages.reading.decoding import small_grey

# In grey levels; and in pixels of a 64 × 64 picture, the most that differ in one moment and in one scene.
_CHANGE, _SAME_MOMENT, _SAME_SCENE = 16, 3, 1200


def repeated_frames(
    shown: av.VideoFrame,
    frames: Iterable[tuple[float, av.VideoFrame]],
    due: float,
    leeway: float,
    certain: bool,
) -> int:
    """Counts a file's frames up to the last one that has been `shown`.

    Args:
        frames: each with its seconds into the file.
        due, leeway: where the files' times put that frame, and how far they may be off.
        certain: those times decide where the pictures cannot, because nothing moves or the file ends first.
    """
    reference, count = small_grey(shown).astype(np.int16), 0
    at_start, near = 0, []
    for count, (seconds, frame) in enumerate(frames, 1):
        if seconds > due + leeway:
            break
        if count == 1 or seconds >= due - leeway:
            changed = int((np.abs(small_grey(frame) - reference) > _CHANGE).sum())
            at_start = changed if count == 1 else at_start
            near += (
                [(max(changed, _SAME_MOMENT), abs(seconds - due), count)] if seconds >= due - leeway else []
            )
    else:
        if min(near, default=(np.inf,))[0] > _SAME_MOMENT and count and seconds < due:
            return count if certain and at_start < _SAME_SCENE else 0
    changed, _, count = min(near, default=(_SAME_SCENE, 0, 0))
    # In a file that only goes on from the last, the first frame is the most alike.
    clearly_there = changed < min(at_start / 2, _SAME_SCENE / 4)
    return count if clearly_there or (certain and changed == _SAME_MOMENT) else 0
