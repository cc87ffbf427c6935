"""Finds the images, clips or walks under a folder. Each is named by its path from that folder."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.layouts import wrong_layout
from stages.files import image_files, subfolders

_MASKS = "silhouettes"


def find_images(root: Path) -> dict[str, list[Path]]:
    """Every image, as a clip of one frame."""
    files = [file for frames in find_clips(root).values() for file in frames]
    return {file.relative_to(root).as_posix(): [file] for file in files}


def find_clips(root: Path) -> dict[str, list[Path]]:
    """Each folder's images. A tracklet's `silhouettes` folder is passed over."""
    return _images_by_folder(root, [folder for folder in _folders(root) if folder.name != _MASKS])


def find_walks(root: Path) -> list[str]:
    """The folders of masks. The frames beside a `silhouettes` folder are passed over."""
    folders = [folder for folder in _folders(root) if not (folder / _MASKS).is_dir()]
    return list(_images_by_folder(root, folders))


def _folders(root: Path) -> Iterator[Path]:
    if root.is_dir():
        yield root
        for folder in subfolders(root):
            yield from _folders(folder)


def _images_by_folder(root: Path, folders: list[Path]) -> dict[str, list[Path]]:
    found = {
        folder.relative_to(root).as_posix(): files for folder in folders if (files := image_files(folder))
    }
    if not found:
        raise wrong_layout(root, "image files (JPEG, PNG, BMP, TIFF or WebP) in it or in its subfolders")
    return found
