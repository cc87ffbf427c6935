"""A decoded frame, whose pixels are converted only when a stage asks for them."""

from dataclasses import dataclass, replace
from functools import cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from stages.boxes import window

Polygon = tuple[tuple[float, float], ...]
# A thumbnail has this long side, or this share of a larger frame's, in which people may still be small.
THUMBNAIL_SIDE, _LEAST_THUMBNAIL_SCALE = 192, 0.1


class View:
    """What one camera shows of its source.

    Args:
        crop, privacy_masks: in fractions of the whole upright frame.
        rotate: degrees clockwise that make it upright, after any turn that the stream states.
        pixel_aspect: replaces what the stream states.
    """

    def __init__(
        self,
        crop: tuple[float, float, float, float] = (0, 0, 1, 1),
        privacy_masks: tuple[Polygon, ...] = (),
        rotate: int = 0,
        pixel_aspect: float | None = None,
    ) -> None:
        self.crop, self.privacy_masks = np.array(crop, float), privacy_masks
        self.rotate, self.pixel_aspect = rotate, pixel_aspect
        # A converter sets itself up again whenever its format changes, so each format has its own.
        self.converters = {"rgb24": VideoReformatter(), "gray": VideoReformatter()}

    def __reduce__(self) -> tuple:
        return View, (tuple(self.crop.tolist()), self.privacy_masks, self.rotate, self.pixel_aspect)

    def copy(self, cropped: bool = True) -> "View":
        """Makes a copy for another thread, since the converters serve one at a time."""
        crop = tuple(self.crop.tolist()) if cropped else (0, 0, 1, 1)
        return View(crop, self.privacy_masks, self.rotate, self.pixel_aspect)

    def window(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        return window(self.crop * (shape[1::-1] * 2), shape)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if self.privacy_masks:
            # The decoder may still need the original as a reference.
            pixels = pixels.copy()
            for polygon in self.privacy_masks:
                cv2.fillPoly(pixels, [np.rint(np.array(polygon) * pixels.shape[1::-1]).astype(np.int32)], 0)
        return pixels[self.window(pixels.shape)]


@dataclass(eq=False)
class Frame:
    """One picture of a camera.

    Attributes:
        number: counts the source's frames from 1.
        time: seconds since 1970 in UTC.
        pixel_aspect: the width of a stored pixel over its height.
        smeared: decoded from damaged data, so unfit to enrol.
        still: nothing moved, so it was not decoded, and shows an earlier picture.
    """

    number: int
    time: float
    decoded: av.VideoFrame
    view: View
    pixel_aspect: float = 1.0
    smeared: bool = False
    still: bool = False

    @classmethod
    def from_array(cls, number: int, time: float, rgb: np.ndarray, view: View | None = None) -> "Frame":
        view, picture = view or View(), av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
        return cls(number, time, picture, view, view.pixel_aspect or 1.0)

    def copy(self, cropped: bool = True) -> "Frame":
        """Makes a copy for another thread."""
        return replace(self, view=self.view.copy(cropped))

    @cached_property
    def image(self) -> np.ndarray:
        """RGB, upright, with square pixels, masked and cropped."""
        return self._render("rgb24", 1)

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """`image` in grey and small."""
        return self._render("gray", min(1.0, max(THUMBNAIL_SIDE / max(self.shape), _LEAST_THUMBNAIL_SCALE)))

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The height and width of `image`."""
        rows, columns = self.view.window(self.whole_shape)
        return rows.stop - rows.start, columns.stop - columns.start

    @property
    def magnification(self) -> float:
        """The long side of the whole frame over that of `image`."""
        return max(self.whole_shape) / max(self.shape)

    @cached_property
    def source_size(self) -> tuple[int, int]:
        """The width and height of the upright, uncropped frame, in its own pixels."""
        size = self.decoded.width, self.decoded.height
        return size[::-1] if self._quarter_turns % 2 else size

    def to_source(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes in `image` as boxes in the upright, uncropped frame's own pixels."""
        rows, columns = self.view.window(self.whole_shape)
        return (boxes + np.array([columns.start, rows.start] * 2, np.float32)) / self._stretch

    def from_source(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes - self.to_source(np.zeros(4, np.float32))) * self._stretch

    @cached_property
    def _quarter_turns(self) -> int:
        return round((self.decoded.rotation - self.view.rotate) / 90) % 4

    @cached_property
    def _stretch(self) -> np.ndarray:
        return np.tile(np.roll(np.array([self.pixel_aspect, 1], np.float32), self._quarter_turns), 2)

    @cached_property
    def _stored_shape(self) -> tuple[int, int]:
        return self.decoded.height, round(self.decoded.width * self.pixel_aspect)

    @cached_property
    def whole_shape(self) -> tuple[int, int]:
        return self._stored_shape[::-1] if self._quarter_turns % 2 else self._stored_shape

    def _render(self, pixel_format: str, scale: float) -> np.ndarray:
        height, width = (max(2, round(side * scale)) for side in self._stored_shape)
        converted = self.view.converters[pixel_format].reformat(
            self.decoded, width, height, pixel_format, interpolation="AREA" if scale < 1 else None, threads=1
        )
        pixels: np.ndarray = converted.to_ndarray()
        if self._quarter_turns:
            pixels = np.ascontiguousarray(np.rot90(pixels, self._quarter_turns))
        return self.view.apply(pixels)


@dataclass(frozen=True)
class Preview:
    """A frame made small enough to send to another process, with some boxes in its uncropped pixels."""

    pixels: np.ndarray
    view: View
    boxes: dict[str, np.ndarray]

    @classmethod
    def of(cls, frame: Frame, boxes: dict[str, np.ndarray], side: int) -> "Preview":
        """`side` is the longest that its `image` will need."""
        scale, picture, view = min(1.0, side / max(frame.shape)), frame.decoded, frame.view.copy()
        width, height = (max(2, round(scale * each)) for each in (picture.width, picture.height))
        small = view.converters["rgb24"].reformat(picture, width, height, "rgb24", threads=1)
        view.rotate, view.pixel_aspect = view.rotate - picture.rotation, frame.pixel_aspect
        return cls(small.to_ndarray(), view, {key: scale * box for key, box in boxes.items()})

    @property
    def frame(self) -> Frame:
        return Frame.from_array(0, 0, self.pixels, self.view)
