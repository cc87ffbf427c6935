"""Readers for the folder layouts of image data sets. Each gives the samples that may be trained on."""

import re
from collections.abc import Callable
from pathlib import Path

from pipeline.datasets.samples import Sample
from stages.errors import InputError
from stages.files import image_files, subfolders

FOLDERS_LAYOUT = (
    "PERSON/CAMERA/*.jpg for single images, or PERSON/CAMERA/TRACKLET/*.jpg for tracklets, "
    "with any masks in TRACKLET/silhouettes/"
)


def wrong_layout(root: Path, expected: str) -> InputError:
    problem = "does not have the expected layout" if root.is_dir() else "is not a folder. Expected layout"
    return InputError(f"{root} {problem}: {expected}")


def named_images(
    root: Path, folder: str, pattern: str, example: str, camera: Callable[[str], str] = str
) -> list[Sample]:
    """The images in `root/folder` whose names give a person and a camera as the pattern's two groups."""
    files = image_files(root / folder) if (root / folder).is_dir() else []
    matches = ((file, re.match(pattern, file.stem)) for file in files)
    samples = [Sample((file,), match[1], camera(match[2])) for file, match in matches if match]
    if not samples:
        raise wrong_layout(root, str(Path(folder, example)))
    return samples


def market1501(root: Path, split: str = "bounding_box_train") -> list[Sample]:
    """Zheng et al., 2015: 12,936 training images of 751 people. The pattern drops junk (person -1)."""
    return named_images(root, split, r"(\d+)_c(\d)", "0002_c1s1_000451_03.jpg")


def cuhk03(root: Path) -> list[Sample]:
    """Li, Zhao, Xiao and Wang, 2014. Numbers restart in `val`."""
    return [
        Sample(sample.frames, f"{split}/{sample.person}", sample.camera)
        for split in ("train", "val")
        for sample in named_images(root, split, r"(\d{4})_(\d\d)$", "0000_00.jpg", lambda n: str(int(n) // 5))
    ]


def cuhk01(root: Path) -> list[Sample]:
    """Li, Zhao and Wang, 2012: 971 people, two images in each of two views."""
    folder = "campus" if (root / "campus").is_dir() else ""
    return named_images(root, folder, r"(\d{4})(\d{3})$", "0001001.png", lambda n: str((int(n) - 1) // 2))


def ward(root: Path) -> list[Sample]:
    """Martinel and Micheloni, 2012: 70 people, three cameras."""
    return named_images(root, "", r"(\d{4})(\d{4})\d{4}$", "000100010001.png")


def pku(root: Path) -> list[Sample]:
    """Ma et al., 2016: eight orientations in each of two cameras."""
    samples = [
        Sample((file,), person.name, match[1])
        for person in (subfolders(root) if root.is_dir() else [])
        for file in image_files(person)
        if (match := re.match(r"(\d\d)_\d$", file.stem))
    ]
    if not samples:
        raise wrong_layout(root, "001/01_1.png")
    return samples


def folders(root: Path) -> list[Sample]:
    """A user's own people."""
    samples = []
    for person in subfolders(root) if root.is_dir() else []:
        for camera in subfolders(person):
            samples += [Sample((file,), person.name, camera.name) for file in image_files(camera)]
            for tracklet in subfolders(camera):
                masks = tracklet / "silhouettes"
                silhouettes = tuple(image_files(masks)) if masks.is_dir() else ()
                if frames := tuple(image_files(tracklet)):
                    samples.append(Sample(frames, person.name, camera.name, silhouettes))
    if not samples:
        raise wrong_layout(root, FOLDERS_LAYOUT)
    return samples


TRAINING_LAYOUTS: dict[str, Callable[[Path], list[Sample]]] = {
    reader.__name__: reader for reader in (market1501, cuhk03, cuhk01, ward, pku, folders)
}
