"""Small drawn crops of people who differ in their clothes, and data sets made of them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image


def drawn_person(person: int, shot: int = 0, size: tuple[int, int] = (128, 48)) -> np.ndarray:
    """Four bands of clothing that belong to the person, under light and noise that belong to the shot."""
    clothes = np.random.default_rng(person).uniform(20, 235, (4, 3))
    random = np.random.default_rng([person, shot, 1])
    height, width = size
    image = np.full((height, width, 3), 110.0)
    image[:, width // 6 : -width // 6] = clothes[np.arange(height) * 4 // height, None]
    image = image * random.uniform(0.9, 1.1) + random.normal(0, 6, image.shape)
    return image.clip(0, 255).astype(np.uint8)


def save_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def draw_data_set(root: Path, people: int, shots: int, name: Callable[[int, int], str]) -> Path:
    """Saves each shot of each person, both counted from 1, as `name(person, shot)`."""
    for person in range(1, people + 1):
        for shot in range(1, shots + 1):
            save_image(root / name(person, shot), drawn_person(person, shot, (64, 24)))
    return root
