"""Writes pictures as H.264 in an MP4 file that is playable however the writing ends."""

from fractions import Fraction
from io import IOBase
from pathlib import Path

import av
import cv2
import numpy as np

_OPTIONS = {"preset": "superfast", "crf": "25"}
_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}


class Encoder:
    """With `streaming`, each half second is written as soon as it has been given."""

    def __init__(
        self, target: Path | IOBase, shape: tuple[int, ...], fps: float, streaming: bool = False
    ) -> None:
        prompt = {"frag_duration": "500000", "flush_packets": "1"} if streaming else {}
        self._container = av.open(target, "w", "mp4", options=_FRAGMENTS | prompt)
        rate = Fraction(fps).limit_denominator(1001)
        tuning = {"tune": "zerolatency", "g": str(round(2 * fps))} if streaming else {}
        self._stream = self._container.add_stream("libx264", rate, _OPTIONS | tuning)
        self._stream.cctx.height, self._stream.cctx.width = shape[:2]
        # With frame threads the encoder works while the next picture is drawn, but holds some back.
        self._stream.cctx.thread_type = "SLICE" if streaming else "FRAME"

    def write(self, rgb: np.ndarray) -> None:
        planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
