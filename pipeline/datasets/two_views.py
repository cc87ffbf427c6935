"""Readers for the test sets that hold one image of each person in each of two cameras."""

from pathlib import Path

from pipeline.datasets.layouts import named_images, wrong_layout
from pipeline.datasets.samples import Sample
from stages.errors import InputError
from stages.files import image_files

_CAMERAS = ("cam_a", "cam_b")


def viper(root: Path) -> list[Sample]:
    """Gray, Brennan and Tao, 2007: 632 people. Images pair up in sorted order; cam_a's name the people."""
    first, second = (image_files(root / camera) if (root / camera).is_dir() else [] for camera in _CAMERAS)
    if not first or not second:
        raise wrong_layout(root, "cam_a/000_45.bmp and cam_b/000_45.bmp")
    if len(first) != len(second):
        raise InputError(
            f"VIPeR's images pair up in sorted order, but {root} has {len(first)} in cam_a "
            f"and {len(second)} in cam_b."
        )
    return [
        Sample((file,), pair[0].stem, camera)
        for pair in zip(first, second, strict=True)
        for file, camera in zip(pair, _CAMERAS, strict=True)
    ]


def prid450s(root: Path) -> list[Sample]:
    """Roth et al., 2014: 450 people. The pattern passes over the masks that lie beside the images."""
    return [
        Sample(sample.frames, sample.person, camera)
        for camera in _CAMERAS
        for sample in named_images(root, camera, r"img_(\d+)()$", "img_0001.png")
    ]
