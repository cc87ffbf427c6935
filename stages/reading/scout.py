"""Finds where an H.264 or H.265 stream moves, from single packets.

A predicted frame holds only what has changed since the frame before. Decoded alone, it is flat grey but for
those changes. Unlike a packet's size, that shows a small person through noise and at a constant bit rate.
"""

from typing import Any

import av
import cv2
import numpy as np

from stages.reading.decoding import MAX_FRAME_PIXELS

CODECS = "h264", "hevc"
# Frames are judged in blocks of 16 pixels, or of 8 if their long side is less than this.
_LARGE_SIDE = 1440
# In grey levels: a change of a block's mean between key frames, and a residual that no noise explains.
_KEY_CHANGE, _CERTAIN_RESIDUAL = 10, 20
# A smaller residual counts if it is so many times what this share of the blocks stays under: in one block,
# or over a patch of them in the shape of a person.
_NOISE_SHARE, _BLOCK_FACTOR, _PATCH_FACTOR, _PATCH = 0.99, 4.0, 2.4, (2, 3)
# Noise gives motion vectors too, but seldom this many pixels the same way in three blocks above each other.
_LEAST_SHIFT, _COLUMN = 3.5, np.ones((3, 1), np.uint8)
_OPTIONS = {
    "flags": "+output_corrupt",
    "flags2": "+showall+export_mvs",
    "ec": "0",
    "skip_loop_filter": "all",
    "max_pixels": str(MAX_FRAME_PIXELS),
}


class Unreadable(Exception):
    """The scout cannot tell, so the frames have to be decoded."""


class Scout:
    """Its methods give a map of the blocks that have changed. It must `start` at a key frame."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec: Any = av.CodecContext.create(stream.cctx.name, "r")
        self._codec.extradata, self._codec.thread_count = stream.cctx.extradata, 1
        self._codec.options = dict(_OPTIONS)
        self._first_key = np.zeros((0, 0), np.uint8)

    def start(self, key: av.Packet) -> None:
        self._first_key = _blocks(_luma(self._alone(key)))

    def at_key_frame(self, key: av.Packet) -> np.ndarray:
        """Since the start."""
        if (blocks := _blocks(_luma(self._alone(key)))).shape != self._first_key.shape:
            raise Unreadable
        return np.asarray(cv2.absdiff(blocks, self._first_key) >= _KEY_CHANGE)

    def at_sample(self, packet: av.Packet) -> np.ndarray | None:
        """None if it comes out blank, as one in every 16 or more of H.264's does."""
        luma = _luma(frame := self._alone(packet))
        residual = cv2.absdiff(luma, float(np.median(luma[::64, ::64])))
        if not cv2.hasNonZero(residual):
            return None
        blocks = _blocks(residual).astype(np.float32)
        patches = cv2.blur(blocks, _PATCH)
        changed = blocks >= min(_BLOCK_FACTOR * _noise(blocks), 2 * _CERTAIN_RESIDUAL)
        changed |= patches >= min(_PATCH_FACTOR * _noise(patches), _CERTAIN_RESIDUAL)
        return np.asarray(changed | _shifted(frame, changed.shape))

    def _alone(self, packet: av.Packet) -> av.VideoFrame:
        try:
            frames = self._codec.decode(packet) + self._codec.decode(None)
        except av.FFmpegError:
            frames = []
        self._codec.flush_buffers()
        # Some streams call a frame a key frame although it renews only part of the picture.
        if len(frames) != 1 or (packet.is_keyframe and frames[0].pict_type != av.video.frame.PictureType.I):
            raise Unreadable
        return frames[0]


def _luma(frame: av.VideoFrame) -> np.ndarray:
    if frame.format.components[0].bits != 8 or frame.format.is_rgb:
        return np.asarray(frame.to_ndarray(format="gray", threads=1))
    plane: Any = frame.planes[0]
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]


def _blocks(pixels: np.ndarray) -> np.ndarray:
    """Each block's mean. Halving again and again is several times as fast as one step."""
    for _ in range(4 if max(pixels.shape) >= _LARGE_SIDE else 3):
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return pixels


def _noise(levels: np.ndarray) -> float:
    place = int(_NOISE_SHARE * levels.size)
    return 1 + float(np.partition(levels, place, axis=None)[place])


def _shifted(frame: av.VideoFrame, shape: tuple[int, ...]) -> np.ndarray:
    """Something that only slides leaves no residual. H.265's decoder gives no vectors."""
    found: Any = frame.side_data.get("MOTION_VECTORS")
    sideways = np.zeros((frame.height // 16 + 1, frame.width // 16 + 1), np.float32)
    if found is not None:
        vectors = found.to_ndarray()
        sideways[vectors["dst_y"] >> 4, vectors["dst_x"] >> 4] = vectors["motion_x"] / vectors["motion_scale"]
    together = np.maximum(cv2.erode(sideways, _COLUMN), cv2.erode(-sideways, _COLUMN))
    return np.asarray(cv2.resize(together, shape[::-1], interpolation=cv2.INTER_NEAREST) >= _LEAST_SHIFT)
