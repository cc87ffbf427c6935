"""Pictures for tracing networks and setting int8 ranges, made from the two photos that Ultralytics installs.

Using no site's footage keeps a converted model the same everywhere, and free of anyone's data.
"""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

# Left, top, right and bottom of the people in each photo.
_PEOPLE = {
    "bus.jpg": [(49, 398, 245, 903), (221, 405, 345, 858), (669, 392, 809, 877)],
    "zidane.jpg": [(748, 42, 1145, 712), (123, 200, 700, 712)],
}


def stock_photo(name: str) -> np.ndarray:
    package = importlib.util.find_spec("ultralytics")
    assert package is not None and package.origin is not None
    return cv2.imread(str(Path(package.origin).with_name("assets") / name), cv2.IMREAD_COLOR_RGB)


def _relight(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.15, 3))
    lit = 255 * gains * (picture[..., rng.permutation(3)] / 255) ** np.exp(rng.normal(0, 0.3))
    return lit.clip(0, 255).astype(np.uint8)


def example_scenes(count: int, height: int, width: int) -> Iterator[np.ndarray]:
    """Batches of one scene, with people from small to large."""
    rng, photos = np.random.default_rng(0), [stock_photo(name) for name in _PEOPLE]
    for index in range(count):
        scale = np.exp(rng.uniform(np.log(0.1), np.log(0.5)))
        small = cv2.resize(photos[index % 3 // 2], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        scene = np.pad(small, ((0, height), (0, width), (0, 0)), mode="symmetric")[:height, :width]
        yield (_relight(scene, rng) if index % 2 else scene)[None]


def stock_people(height: int) -> tuple[np.ndarray, np.ndarray]:
    """A street with three people, scaled to this height, and their boxes."""
    photo = stock_photo("bus.jpg")
    scale = height / len(photo)
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return small, np.array(_PEOPLE["bus.jpg"], np.float32) * scale


def stock_crops() -> list[tuple[np.ndarray, np.ndarray]]:
    """Two pictures of each of five people. The second is mirrored, darker, smaller and cut a little off."""
    pairs = []
    for name, boxes in _PEOPLE.items():
        photo = stock_photo(name)
        for left, top, right, bottom in boxes:
            crop = photo[top:bottom, left:right]
            other = cv2.resize(crop[len(crop) // 16 :, ::-1], (40, 100), interpolation=cv2.INTER_AREA)
            pairs.append((crop, (0.8 * other).astype(np.uint8)))
    return pairs


def example_crops(count: int, height: int, width: int) -> Iterator[np.ndarray]:
    """Batches of one person, in varied colours and sharpness."""
    rng = np.random.default_rng(0)
    people = [(photo, box) for name in _PEOPLE for photo in [stock_photo(name)] for box in _PEOPLE[name]]
    for index in range(count):
        photo, box = people[index % len(people)]
        left, top, right, bottom = (box + rng.normal(0, 15, 4)).clip(0).astype(int)
        rows = int(rng.integers(50, 160))
        crop = cv2.resize(photo[top:bottom, left:right], (rows // 2, rows), interpolation=cv2.INTER_AREA)
        crop = np.concatenate([_relight(half, rng) for half in np.array_split(crop, 2)])
        yield cv2.resize(crop, (width, height))[None]
