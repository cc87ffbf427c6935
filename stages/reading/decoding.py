"""Frames from an open container, past any damage."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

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
    """One picture of a stream.

    Attributes:
        stamp: its time by the stream's own clock, if there is one.
        still: it was not decoded, since nothing moved. `frame` is an earlier one.
        arrived: when its packet came, by the monotonic clock, if that was held back.
    """

    frame: av.VideoFrame
    pixel_aspect: float = 1.0
    smeared: bool = False
    stamp: float | None = None
    still: bool = False
    arrived: float | None = None

    def as_frame(self, number: int, time: float, view: View) -> Frame:
        return Frame(
            number, time, self.frame, view, view.pixel_aspect or self.pixel_aspect, self.smeared, self.still
        )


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


def packet_seconds(packet: av.Packet) -> float:
    """Rounded as its frame's time will be."""
    base = packet.time_base or Fraction(0)
    return float(packet.pts or 0) * base.numerator / base.denominator


def small_grey(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(width=64, height=64, format="gray", threads=1)


def checksum(frame: av.VideoFrame) -> int:
    return zlib.crc32(small_grey(frame).tobytes())


class Decoder:
    """Counts damaged and lost packets. Frames from there to the next key frame are marked smeared."""

    def __init__(self, stream: av.VideoStream, counts: Counter[str], threads: int = 1) -> None:
        # In a run, cameras already keep the cores busy.
        stream.cctx.thread_count, stream.cctx.thread_type = threads, "AUTO"
        stream.cctx.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self._stream, self._counts, self._lost = stream, counts, LostFrames(stream)
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        # A stream that is joined between key frames begins smeared.
        self._smeared_for = _LONGEST_SMEAR
        self._damaged_at: int | None = None

    def all(self, packets: Iterable[av.Packet]) -> Iterator[Decoded]:
        for packet in packets:
            yield from self.frames(packet, self.is_damaged(packet))

    def is_damaged(self, packet: av.Packet) -> bool:
        """Call it once for each of the stream's packets, in order."""
        return packet.size > 0 and (self._lost.before(packet) or packet.is_corrupt)

    def frames(self, packet: av.Packet, damaged: bool) -> Iterator[Decoded]:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, damaged = [], True
        if damaged:
            self._counts["damaged_packets"] += 1
            self._smeared_for, self._damaged_at = _LONGEST_SMEAR, packet.pts
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            self._smeared_for -= 1
            if frame.is_corrupt:
                self._counts["damaged_packets"] += not damaged
                self._smeared_for = _LONGEST_SMEAR
            elif frame.key_frame:
                # The decoder may have held back a key frame from before the damage.
                earlier = (
                    self._damaged_at is not None and frame.pts is not None and frame.pts <= self._damaged_at
                )
                self._smeared_for, self._damaged_at = _LONGEST_SMEAR * earlier, None
            yield Decoded(frame, self._pixel_aspect, self._smeared_for > 0, frame.time)

    def drain(self) -> list[Decoded]:
        """Gives the frames that it has held back. It then goes on from any key frame."""
        end = av.Packet()
        end.stream, end.time_base = self._stream, self._stream.time_base
        frames = list(self.frames(end, damaged=False))
        self._stream.cctx.flush_buffers()
        return frames


def decode(container: InputContainer, counts: Counter[str]) -> Iterator[Decoded]:
    stream = video_stream(container)
    return Decoder(stream, counts).all(container.demux(stream))
