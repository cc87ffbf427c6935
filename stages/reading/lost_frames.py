"""Notices whole frames that are missing from a stream. Most decoders paint over them without a word."""

import re
from collections.abc import Iterator
from contextlib import suppress

import av

_SLICE, _KEY_SLICE, _PARAMETERS = 1, 5, 7
_START_CODE = re.compile(b"\0\0\1")
_HEADER_BYTES = 256
_PROFILES_WITH_CHROMA = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
# In other containers a gap in the stamps is a frame that was never made.
_LOSSY_FORMATS = {"dhav", "flv", "hls", "live_flv", "mpegts", "rtsp"}
_STEADY_STEPS = 8


class LostFrames:
    """Takes a stream's packets in order. H.264 numbers its frames; other codecs go by their stamps."""

    def __init__(self, stream: av.VideoStream) -> None:
        codec = stream.cctx
        self._numbers = _FrameNumbers(codec.extradata or b"") if codec.name == "h264" else None
        self._lossy = stream.container.format.name in _LOSSY_FORMATS
        self._stamp: int | None = None
        self._step = self._steady = self._since_key = self._key_interval = 0

    def before(self, packet: av.Packet) -> bool:
        """Whether frames that this packet builds on are missing."""
        missing = self._missing_stamps(packet)
        if self._numbers:
            # The numbers start again at each key frame and wrap, so they miss a loss of just that length.
            unseen = missing and any(
                n and missing % n == 0 for n in (self._numbers.modulus, self._key_interval)
            )
            lost = self._numbers.skipped(memoryview(packet)) or bool(unseen)
        else:
            lost = self._lossy and missing > 0
        self._since_key += 1 + missing
        if packet.is_keyframe:
            self._key_interval, self._since_key = self._since_key, 0
        return lost and not packet.is_keyframe

    def _missing_stamps(self, packet: av.Packet) -> int:
        """Counts only after a run of equal steps, since a variable rate has gaps of its own."""
        before, self._stamp = self._stamp, packet.dts
        if before is None or packet.dts is None:
            return 0
        step, usual = packet.dts - before, self._step
        missing = round(step / usual) - 1 if self._steady >= _STEADY_STEPS else 0
        self._step, self._steady = step, self._steady + 1 if abs(step - usual) < 0.1 * usual else 0
        return max(0, missing)


class _Bits:
    """Reads the start of an H.264 unit. Raises ValueError past its end."""

    def __init__(self, unit: memoryview, most: int) -> None:
        plain = bytes(unit[1:most]).replace(b"\0\0\3", b"\0\0")
        self._bits, self._at = f"{int.from_bytes(plain):0{8 * len(plain)}b}", 0

    def fixed(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        zeros = self._bits.index("1", self._at) - self._at
        return self.fixed(2 * zeros + 1) - 1


class _FrameNumbers:
    """Follows `frame_num`, which rises by one after each frame that others refer to (H.264, 7.4.3)."""

    def __init__(self, extradata: bytes) -> None:
        self._width, self._last = 0, -1
        # MP4 and FLV put a length before each unit, and the others a start code.
        sized = len(extradata) > 8 and extradata[0] == 1
        self._length_bytes = (extradata[4] & 3) + 1 if sized else 0
        for unit in [memoryview(extradata)[8:]] if sized else self._units(memoryview(extradata)):
            with suppress(ValueError, IndexError):
                self._read_parameters(unit)

    @property
    def modulus(self) -> int:
        return 1 << self._width if self._width else 0

    def skipped(self, packet: memoryview) -> bool:
        with suppress(ValueError, IndexError):
            for unit in self._units(packet):
                self._read_parameters(unit)
                if unit[0] & 31 in (_SLICE, _KEY_SLICE):
                    return bool(self._width) and self._out_of_turn(unit)
        return False

    def _units(self, packet: memoryview) -> Iterator[memoryview]:
        if not self._length_bytes:
            yield from (packet[found.end() :] for found in _START_CODE.finditer(packet))
        while self._length_bytes and len(packet) > self._length_bytes:
            yield packet[self._length_bytes :]
            packet = packet[self._length_bytes + int.from_bytes(packet[: self._length_bytes]) :]

    def _out_of_turn(self, unit: memoryview) -> bool:
        bits = _Bits(unit, 16)
        _first_block, _kind, _picture_parameters = bits.golomb(), bits.golomb(), bits.golomb()
        number, before = bits.fixed(self._width), self._last
        referred_to = unit[0] >> 5
        self._last = number if referred_to else (number - 1) % self.modulus
        return unit[0] & 31 == _SLICE and before >= 0 and (number - before) % self.modulus > 1

    def _read_parameters(self, unit: memoryview) -> None:
        if unit[0] & 31 != _PARAMETERS:
            return
        bits, self._width = _Bits(unit, _HEADER_BYTES), 0
        profile, _level, _id = bits.fixed(8), bits.fixed(16), bits.golomb()
        if profile in _PROFILES_WITH_CHROMA:
            full_chroma = bits.golomb() == 3
            if full_chroma and bits.fixed(1):
                # Separate colour planes have another slice header.
                return
            _luma_depth, _chroma_depth, _lossless = bits.golomb(), bits.golomb(), bits.fixed(1)
            for index in range(12 if full_chroma else 8) if bits.fixed(1) else ():
                _pass_scaling_list(bits, 16 if index < 6 else 64)
        self._width = min(16, bits.golomb() + 4)


def _pass_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size) if bits.fixed(1) else ():
        code = bits.golomb()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            return
