"""Gets to a time in a file without decoding all that comes before it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import av
from av.container import InputContainer

from stages.reading.decoding import video_stream

# Some containers seek to the key frame after the time asked for.
_SEEK_AHEAD_SECONDS = 10
# A frame that is shown just before a key frame may follow it in the file, and need the one before.
_REORDERING_SECONDS = 1
_MOST_HELD = 2000


class Leap:
    """Passes a file's packets on. Once told where `to` go, it drops those that no frame there needs."""

    def __init__(self, container: InputContainer) -> None:
        self._container, self._stream = container, video_stream(container)
        self._until: int | None = None
        self._seeking = False

    def ticks(self, seconds: float) -> int:
        return round(seconds / (self._stream.time_base or 1))

    def to(self, stamp: int, seeking: bool) -> None:
        """Without `seeking` it reads on, which needs no index and notices a break in the stamps."""
        self._until, self._seeking = stamp - self.ticks(_REORDERING_SECONDS), seeking

    def packets(self) -> Iterator[av.Packet]:
        demuxed = self._container.demux(self._stream)
        while (
            packets := self._leap(demuxed, self._until) if self._until is not None else [*islice(demuxed, 1)]
        ):
            yield from packets

    def _leap(self, demuxed: Iterator[av.Packet], until: int) -> list[av.Packet]:
        """The packets from the last key frame before that stamp."""
        self._until, held, dropped = None, list[av.Packet](), False
        with suppress(av.FFmpegError):
            if self._seeking:
                self._container.seek(until - self.ticks(_SEEK_AHEAD_SECONDS), stream=self._stream)
        for packet in demuxed:
            earliest = (held[0].pts or 0) - self.ticks(_REORDERING_SECONDS) if held else -math.inf
            landed = packet.pts is None or not earliest <= packet.pts < until or len(held) == _MOST_HELD
            if packet.is_keyframe and held and not landed:
                held, dropped = [], True
            held.append(packet)
            if landed:
                break
        if dropped:
            # It would otherwise give the frames that it has held back among the new ones.
            self._stream.cctx.flush_buffers()
        return held
