"""Listing folders and reading pictures."""

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from stages.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".heic",
        ".heif",
        ".jfif",
        ".jp2",
        ".jpeg",
        ".jpg",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    }
)
MAX_IMAGE_PIXELS = 8192 * 8192
_FORMATS = "JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM", "TGA"
_SYSTEM_NAMES = ".", "__macosx", "@eadir", "@recycle", "#recycle", "$recycle", "system volume", "lost+found"

pi_heif.register_heif_opener(thumbnails=False)


class NotAnImage(InputError):
    """A file is in no format for stills. It may be video."""


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries without hidden ones, with numbers in order: 2 before 10."""
    entries = (entry for entry in folder.iterdir() if not entry.name.lower().startswith(_SYSTEM_NAMES))
    return sorted(entries, key=natural_order)


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]


def image_files(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.suffix.lower() in IMAGE_SUFFIXES]


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.is_dir()]


def read_image(path: Path | BinaryIO, mode: str = "RGB") -> np.ndarray:
    """The image as a viewer shows it: upright, in sRGB and on white, as uint8. Mode "L" gives one channel."""
    name = getattr(path, "name", "") if hasattr(path, "read") else path
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            return np.asarray(_in_srgb(ImageOps.exif_transpose(image)).convert(mode))
    except Image.DecompressionBombError:
        raise InputError(f"{name} has more pixels than 8192 × 8192, the limit. Crop or shrink it.") from None
    except UnidentifiedImageError:
        raise NotAnImage(f"Cannot read the image {name}: it is damaged, or in no known format.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot read the image {name}: {error}") from error


def _in_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode[0] in "IF":
        # Pillow would clip these at 255. The depth that a file has is not always the depth that it uses.
        values = np.nan_to_num(np.asarray(image, np.float32))
        depths = (1, 255, 4095, 65535) if image.mode == "F" else (255, 4095, 65535)
        white = next((each for each in depths if values.max() <= each), values.max())
        return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(OSError, ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB") if image.mode == "LAB" else image


def encode_jpeg(rgb: np.ndarray, quality: int = 92) -> bytes:
    return bytes(cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1])


def decode_jpeg(jpeg: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
