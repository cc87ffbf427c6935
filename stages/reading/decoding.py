"""Frames from an open container, past any damage."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from stages.errors import ReidError
from stages.reading.frame import Frame, View
from stages.reading.lost_frames import LostFrames

MAX_FRAME_PIXELS = 8192 * 4320
# FFmpeg can draw text and icons as video.
DRAWN_FORMATS = frozenset({"adf", "bin", "ico", "idf", "tty", "xbin"})
# In frames. Some encoders renew the picture bit by bit, and never send a key frame.
_LONGEST_SMEAR = 600


class SourceError(ReidError):
    """A recording or camera that cannot be read. The message holds no password."""


@dataclass(frozen=True)
class Decoded:
    """`stamp` is the frame's time by its stream's own clock, if there is one."""

    frame: av.VideoFrame
    pixel_aspect: float = 1.0
    smeared: bool = False
    stamp: float | None = None

    def as_frame(self, number: int, time: float, view: View) -> Frame:
        return Frame(number, time, self.frame, view, view.pixel_aspect or self.pixel_aspect, self.smeared)


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.cctx is None:
        raise SourceError("it holds no video that can be decoded")
    if stream.cctx.width * stream.cctx.height > MAX_FRAME_PIXELS:
        raise SourceError(
            f"its frames are {stream.cctx.width}×{stream.cctx.height}, and the limit is 8192×4320"
        )
    return stream


def frame_seconds(stream: av.VideoStream) -> float:
    """The time between frames that the stream claims."""
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def small_grey(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(width=64, height=64, format="gray", threads=1)


def checksum(frame: av.VideoFrame) -> int:
    return zlib.crc32(small_grey(frame).tobytes())


def decode(
    container: InputContainer,
    counts: Counter[str],
    packets: Iterator[av.Packet] | None = None,
    threads: int = 1,
) -> Iterator[Decoded]:
    """Counts damaged and lost packets. Frames from there to the next key frame are marked smeared."""
    stream = video_stream(container)
    # In a run, cameras already keep the cores busy.
    stream.cctx.thread_count, stream.cctx.thread_type = threads, "AUTO"
    stream.cctx.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    # A stream that is joined between key frames begins smeared.
    pixel_aspect, smeared_for = float(stream.sample_aspect_ratio or 1), _LONGEST_SMEAR
    lost, damaged_at = LostFrames(stream), None
    for packet in packets or container.demux(stream):
        damaged = packet.size > 0 and (lost.before(packet) or packet.is_corrupt)
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, damaged = [], True
        if damaged:
            counts["damaged_packets"] += 1
            smeared_for, damaged_at = _LONGEST_SMEAR, packet.pts
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            smeared_for -= 1
            if frame.is_corrupt:
                counts["damaged_packets"] += not damaged
                smeared_for = _LONGEST_SMEAR
            elif frame.key_frame:
                # The decoder may have held back a key frame from before the damage.
                earlier = damaged_at is not None and frame.pts is not None and frame.pts <= damaged_at
                smeared_for, damaged_at = _LONGEST_SMEAR * earlier, None
            yield Decoded(frame, pixel_aspect, smeared_for > 0, frame.time)
