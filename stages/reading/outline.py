"""A recording's frames as its packets foretell them, which takes no decoding."""

import heapq
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import av
from av.container import InputContainer

from stages.reading.decoding import Decoded, packet_seconds
from stages.reading.recording import Bookmark, Recording
from stages.reading.segments import Segment

# No codec shows a frame more than this many places from where it is stored.
_REORDERED = 16


class _Unstamped(Exception):
    pass


class _Outline(Recording):
    """Its frames have their numbers and times, but are blank. It takes files not to overlap."""

    def _decoded(
        self, container: InputContainer, packets: Iterator[av.Packet], counts: Counter[str], threads: int
    ) -> Iterator[Decoded]:
        stamps: list[tuple[int, float]] = []
        for packet in (each for each in packets if each.size and not each.is_discard):
            if packet.pts is None:
                raise _Unstamped
            heapq.heappush(stamps, (packet.pts, packet_seconds(packet)))
            if len(stamps) > _REORDERED:
                yield _blank(*heapq.heappop(stamps))
        yield from (_blank(*each) for each in sorted(stamps))

    def _picture(self, segment: Segment) -> Decoded:
        return _blank(None, None)

    def _repeated(self, *_: object) -> int:
        return 0


def _blank(stamp: int | None, seconds: float | None) -> Decoded:
    frame = av.VideoFrame(2, 2, "gray")
    frame.pts = stamp
    return Decoded(frame, stamp=seconds)


def marks_every(seconds: float, recording: Recording, first: Bookmark, start: float) -> Iterator[Bookmark]:
    """Marks the first frame that is so many seconds after `first`, and so on from there.

    They are likely, not certain. They end where a file has no stamps that a seek can find.
    """
    outline, due = recording.copy(_Outline), start + first.elapsed + seconds
    try:
        for blank in outline.frames(start, first._replace(checksum=None)):
            if blank.time >= due:
                foretold, reader = outline.place._replace(stamp=blank.decoded.pts), recording.copy()
                with closing(reader.frames(start, foretold._replace(checksum=None))) as frames:
                    if (frame := next(frames, None)) is None or reader.place != outline.place:
                        return
                yield reader.bookmark(frame)
                due = blank.time + seconds
    except _Unstamped:
        return
