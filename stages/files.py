"""Listing folders and reading pictures."""

import re
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps

from stages.errors import InputError

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries without hidden ones, with numbers in order: 2 before 10."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=natural_order)


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]


def image_files(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.suffix.lower() in IMAGE_SUFFIXES]


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.is_dir()]


def read_image(path: Path | BinaryIO, mode: str = "RGB") -> np.ndarray:
    """The image as uint8, upright by its EXIF data. Mode "L" gives one grey channel."""
    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert(mode))
    except (OSError, ImportError, Image.DecompressionBombError) as error:
        # Ultralytics patches `Image.open` to raise ImportError for a format that it does not know.
        raise InputError(f"Cannot read the image {path}: {error}") from error


def encode_jpeg(rgb: np.ndarray, quality: int = 92) -> bytes:
    return bytes(cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1])


def decode_jpeg(jpeg: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
