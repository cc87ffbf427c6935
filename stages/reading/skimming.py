"""Decodes only the stretches of a stream in which something may have moved.

While the stages are calm, the packets from a key frame on are held and a scout samples them. If it sees
nothing up to a later key frame, each becomes a `still` repeat of the last picture, so that frames keep their
numbers and times. Otherwise all of them are decoded after all.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer

from stages.reading.decoding import Decoded, Decoder, packet_seconds, video_stream
from stages.reading.scout import CODECS, Scout, Unreadable
from stages.reading.vigil import Vigil

# Smaller frames cost less to decode than to skim.
LEAST_PIXELS = 640 * 480
# Waking later would hold up a live camera's alerts for seconds.
_MOST_HELD = 400
# It samples one frame in so many seconds, and compares key frames no more often than in so many.
_SAMPLE_SECONDS, _KEY_SECONDS = 0.5, 3.9
_MOST_SAMPLES, _FAINT_BLOCKS = 5, 4
# The frames just after a key frame go on refining all of the picture.
_SETTLING_SECONDS = 0.15


class _Held(NamedTuple):
    packet: av.Packet
    damaged: bool
    arrived: float


def skim(
    container: InputContainer,
    counts: Counter[str],
    packets: Iterator[av.Packet],
    vigil: Callable[[], Vigil] | None,
    threads: int = 1,
) -> Iterator[Decoded]:
    """As `decode`, which is all that it does without a `vigil`."""
    stream = video_stream(container)
    decoder = Decoder(stream, counts, threads)
    if vigil is None or stream.cctx.name not in CODECS:
        return decoder.all(packets)
    return _Skimmer(stream, decoder, counts, vigil).all(packets)


class _Skimmer:
    def __init__(
        self, stream: av.VideoStream, decoder: Decoder, counts: Counter[str], vigil: Callable[[], Vigil]
    ) -> None:
        self._decoder, self._counts, self._vigil, self._scout = decoder, counts, vigil, Scout(stream)
        # Empty while it is awake.
        self._held: list[_Held] = []
        self._last: Decoded | None = None
        self._candidates: list[av.Packet] = []
        self._newest = self._sampled_at = self._key_at = 0.0
        self._slept = False
        # Packets less frames since the last key frame. Where two fields make a frame, they cannot be counted.
        self._surplus = 0

    def all(self, packets: Iterator[av.Packet]) -> Iterator[Decoded]:
        try:
            for packet in packets:
                item = _Held(packet, self._decoder.is_damaged(packet), time.monotonic())
                yield from self._asleep(item) if self._held else self._awake(item)
        except av.FFmpegError:
            yield from self._wake()
            raise
        yield from self._wake()

    def _awake(self, item: _Held) -> Iterator[Decoded]:
        packet, last = item.packet, self._last
        if packet.is_keyframe:
            countable, self._surplus = self._surplus < 5 and packet.pts is not None, 0
            fit = (
                countable
                and last
                and not last.smeared
                and last.frame.width * last.frame.height >= LEAST_PIXELS
            )
            if fit and self._vigil().may_sleep() and not item.damaged and self._scout_starts(packet):
                yield from map(self._given, self._decoder.drain())
                self._hold(item, slept=False)
                return
        self._surplus += 1
        yield from map(self._given, self._decoder.frames(packet, item.damaged))

    def _scout_starts(self, key: av.Packet) -> bool:
        try:
            self._scout.start(key)
        except Unreadable:
            return False
        return True

    def _given(self, decoded: Decoded) -> Decoded:
        # The packets before the first frame include some that a seek has made useless.
        self._last, self._surplus = decoded, self._surplus - 1 if self._last else 0
        return decoded

    def _hold(self, key: _Held, slept: bool) -> None:
        self._held, self._slept, self._candidates = [key], slept, []
        self._newest = self._sampled_at = self._key_at = packet_seconds(key.packet)

    def _asleep(self, item: _Held) -> Iterator[Decoded]:
        packet = item.packet
        if overfull := len(self._held) >= _MOST_HELD:
            self._vigil().note_alarm(None, at_once=True)
        usual = packet.pts is not None and not item.damaged and not overfull
        compared = (
            packet.is_keyframe
            and packet_seconds(packet) - packet_seconds(self._held[0].packet) >= _KEY_SECONDS
        )
        if usual and not packet.is_keyframe and packet_seconds(packet) < self._newest:
            # It is shown before the frame that it follows, which tells more.
            self._held.append(item)
        elif not usual or self._has_moved(packet, compared):
            yield from self._wake()
            yield from self._awake(item)
        elif compared:
            yield from self._stills(self._held)
            self._hold(item, slept=True)
        else:
            self._held.append(item)

    def _has_moved(self, packet: av.Packet, compared: bool) -> bool:
        vigil, before, self._newest = self._vigil(), self._newest, packet_seconds(packet)
        if self._newest <= before or not vigil.may_skip(self._newest - packet_seconds(self._held[0].packet)):
            return True
        if packet.is_keyframe:
            self._key_at = self._newest
        elif self._newest > self._key_at + _SETTLING_SECONDS:
            self._candidates.append(packet)
        try:
            due = self._newest >= self._sampled_at + _SAMPLE_SECONDS or compared
            changed = self._sample(vigil) if due else None
            if changed is None and compared:
                changed = vigil.news(self._scout.at_key_frame(packet))
        except Unreadable:
            vigil.note_alarm(None, at_once=not self._slept)
            return True
        if changed is not None:
            vigil.note_alarm(changed, at_once=not self._slept)
        return changed is not None

    def _sample(self, vigil: Vigil) -> np.ndarray | None:
        """The largest packet is the likeliest to hold a change, since some cameras repeat their pictures."""
        largest = sorted(self._candidates, key=lambda each: -each.size)[:_MOST_SAMPLES]
        self._sampled_at, self._candidates = self._newest, []
        maps = (found for each in largest if (found := self._scout.at_sample(each)) is not None)
        if (first := next(maps, None)) is None or (changed := vigil.news(first)) is None:
            return None
        if changed.sum() > _FAINT_BLOCKS or len(largest) < 3:
            return changed
        # Noise gives a faint sign now and then, but not twice in one place.
        near = cv2.dilate(changed.view(np.uint8), None, iterations=2) > 0
        return changed if any(each.shape != near.shape or (each & near).any() for each in maps) else None

    def _wake(self) -> Iterator[Decoded]:
        held, self._held, self._surplus = self._held, [], 0
        if not held:
            return
        # A frame that is shown before its key frame is made from earlier ones, which were not decoded.
        early = [
            *takewhile(lambda each: packet_seconds(each.packet) < packet_seconds(held[0].packet), held[1:])
        ]
        yield from self._stills(early)
        for item in held[:1] + held[1 + len(early) :]:
            for decoded in self._decoder.frames(item.packet, item.damaged):
                self._last = decoded
                yield replace(decoded, arrived=item.arrived)

    def _stills(self, held: list[_Held]) -> Iterator[Decoded]:
        assert self._last
        self._counts["undecoded"] += len(held)
        stamps = sorted(packet_seconds(each.packet) for each in held)
        for stamp, item in zip(stamps, held, strict=True):
            yield Decoded(self._last.frame, self._last.pixel_aspect, False, stamp, True, item.arrived)
