"""Frames from an open container, past any damage."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import av
from av.container import InputContainer

from stages.errors import ReidError
from stages.reading.frame import Frame, View

MAX_FRAME_PIXELS = 8192 * 4320
# In frames. Some encoders renew the picture bit by bit, and never send a key frame.
_LONGEST_SMEAR = 600


class SourceError(ReidError):
    """A recording or camera that cannot be read. The message holds no password."""


@dataclass(frozen=True)
class Decoded:
    frame: av.VideoFrame
    pixel_aspect: float
    smeared: bool

    def as_frame(self, number: int, time: float, view: View) -> Frame:
        return Frame(number, time, self.frame, view, self.pixel_aspect, self.smeared)


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise SourceError("it holds no video that can be decoded")
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise SourceError(f"its frames are {stream.width}×{stream.height}, and the limit is 8192×4320")
    return stream


def frame_seconds(stream: av.VideoStream) -> float:
    """The time between frames that the stream claims."""
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def decode(container: InputContainer, counts: Counter[str]) -> Iterator[Decoded]:
    """Skips damaged packets and counts them. Frames from there to the next key frame are marked smeared."""
    stream = video_stream(container)
    # Cameras already keep the cores busy.
    stream.thread_count = 1
    stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    # A stream that is joined between key frames begins smeared.
    pixel_aspect, smeared_for = float(stream.sample_aspect_ratio or 1), _LONGEST_SMEAR
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            counts["damaged_packets"] += 1
            smeared_for = _LONGEST_SMEAR
            continue
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            counts["damaged_packets"] += frame.is_corrupt
            smeared_for = _LONGEST_SMEAR if frame.is_corrupt else 0 if frame.key_frame else smeared_for - 1
            yield Decoded(frame, pixel_aspect, smeared_for > 0)
