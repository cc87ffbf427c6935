"""Hugging Face object detectors. They give boxes only, so outlines come from the background."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from stages.appearance.crops import IMAGENET_DEVIATION, IMAGENET_MEAN
from stages.boxes import from_centres
from stages.cache import sha256
from stages.detection.detections import Detections, DetectorProfile, nms
from stages.errors import InputError
from stages.inference import Compute, TorchModel, load_network
from stages.inference.examples import example_scenes
from stages.inference.network import LEAST_SIDE

if TYPE_CHECKING:
    import torch

_LOWEST_SCORE = 0.3
_SAME_PERSON_IOU = 0.6
# The transformer loses too much in int8. The convolutions, which are most of the work, do not.
_TRANSFORMER = (r"^(?!.*backbone).*(linear|matmul|attention|layer_norm|add|mul).*",)


class HubDetector:
    """A model of the DETR kind: for each of its queries, class scores and a box."""

    def __init__(self, name: str, folder: Path, compute: Compute) -> None:
        self.name = name
        config, pixels = (_settings(folder, file) for file in ("config.json", "preprocessor_config.json"))
        labels = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
        if "person" not in labels:
            raise InputError(f"{name} has no class named 'person'.")
        self._person, self._classes = labels["person"], len(config["id2label"])
        size = pixels["size"] if isinstance(pixels.get("size"), dict) else {}
        canvas = (size["height"], size["width"]) if "height" in size else None

        weights = next(iter(sorted(folder.glob("*.safetensors"))), None)
        if weights is None:
            raise InputError(f"{name} has no weights in the safetensors format.")
        key = f"{Path(name).name}-{sha256(weights)[:16]}"
        shape = (1, canvas[0], canvas[1]) if canvas else (1, -1, -1)
        examples = partial(example_scenes, 8, *(canvas or (320, 384)))
        model = TorchModel(key, partial(_module, name, folder, pixels), examples, shape, _TRANSFORMER)
        self._network = load_network(model, compute)
        logits = self._network(np.zeros((1, *(canvas or (LEAST_SIDE,) * 2), 3), np.uint8))[0]
        # Models with a "no object" class were trained with softmax, and score far higher than the others.
        self._softmax = logits.shape[-1] > self._classes
        # They need the whole scene: on packed regions DETR misses most people. It takes a grey margin
        # for its training's padding, and then gives boxes as fractions of the rest.
        self.profile = DetectorProfile(
            max(canvas or (640,)), 0.85 if self._softmax else 0.45, None, canvas, interval=0.2, stretch=True
        )

    def __call__(self, image: np.ndarray, masks: bool) -> Detections:
        logits, fractions = (output[0] for output in self._network(image[None]))
        scores = (special.softmax(logits, axis=1) if self._softmax else special.expit(logits))[
            :, self._person
        ]
        likely = scores > _LOWEST_SCORE
        boxes = from_centres(fractions[likely] * np.array(image.shape[1::-1] * 2, np.float32))
        return Detections(boxes, scores[likely]).take(nms(boxes, scores[likely], _SAME_PERSON_IOU))


def _module(name: str, folder: Path, pixels: dict) -> "torch.nn.Module":
    import transformers

    from stages.inference.standardise import Standardised

    transformers.utils.logging.disable_progress_bar()
    try:
        network = transformers.AutoModelForObjectDetection.from_pretrained(folder, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is not an object detector that transformers can load.") from error
    mean, deviation = [0.0] * 3, [255.0] * 3
    if pixels.get("do_normalize", True):
        mean = [255 * part for part in pixels.get("image_mean", ())] or list(IMAGENET_MEAN)
        deviation = [255 * part for part in pixels.get("image_std", ())] or list(IMAGENET_DEVIATION)
    return Standardised(network, mean, deviation, lambda found: (found.logits, found.pred_boxes))


def _settings(folder: Path, name: str) -> dict:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a Hugging Face detector: it has no readable {name}.") from error
