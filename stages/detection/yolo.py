"""Ultralytics' YOLO models, with or without masks. Ultralytics loads them; the frames take a shorter way."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import yaml

from stages.boxes import from_centres
from stages.cache import sha256
from stages.detection.detections import Detections, Detector, DetectorProfile, Mask, nms
from stages.detection.packing import CANVASES
from stages.detection.stills import finds_people
from stages.errors import InputError
from stages.inference import Compute, Network, TorchModel, load_network
from stages.inference.examples import example_scenes
from stages.inference.network import LEAST_SIDE

if TYPE_CHECKING:
    import torch
    import ultralytics

_LOWEST_SCORE = 0.1
_CONFIDENT_SCORE = 0.4
_SAME_PERSON_IOU = 0.6
_PERSON_HEIGHT = 80
_SIDE = 640
# Of 16:9 and 4:3 cameras.
_WHOLE_FRAMES = (384, _SIDE), (480, _SIDE)
# About ten anchors find each person.
_MOST_CANDIDATES = 1024
# The end of the head mixes pixel coordinates with scores, which no single int8 range can hold.
_HEAD_ARITHMETIC = (r".*model\.(22|head)/.*", r".*model\.head\.dfl.*")
_HEADS = {"Detect", "v10Detect", "Segment", "Segment26", "Pose", "Pose26"}


class YoloDetector:
    def __init__(self, name: str, network: Network, profile: DetectorProfile, person: int = 0) -> None:
        self.name, self.profile, self._network, self._person = name, profile, network, person
        height, width = profile.canvas or (LEAST_SIDE, LEAST_SIDE)
        probe = network(np.zeros((1, height, width, 3), np.uint8))
        if len(probe) > 2 or probe[0].ndim != 3 or min(probe[0].shape[1:]) < 5:
            raise InputError(f"{name} does not give what a YOLO detection or segmentation model gives.")
        self._mask_weights = probe[1][0].shape[0] if len(probe[-1][0].shape) == 3 else 0

    def __call__(self, image: np.ndarray, masks: bool) -> Detections:
        masks = masks and self._mask_weights > 0
        outputs = self._network(image[None], 2 if masks else 1)
        boxes, scores, weights = self._candidates(outputs[0][0], image.shape)
        kept = nms(boxes, scores, _SAME_PERSON_IOU)
        if not masks:
            return Detections(boxes[kept], scores[kept])
        basis = outputs[1][0]
        scale = np.array(basis.shape[:0:-1]) / image.shape[1::-1]
        return Detections(
            boxes[kept], scores[kept], tuple(Mask(w, basis, scale, np.zeros(2)) for w in weights[kept])
        )

    def _candidates(
        self, table: np.ndarray, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        anchors = sum((shape[0] // stride) * (shape[1] // stride) for stride in (8, 16, 32))
        if table.shape[1] >= anchors:
            # A column for each anchor: centre, size, class scores, mask weights.
            rows = table[:, table[4 + self._person] > _LOWEST_SCORE].T
            return from_centres(rows[:, :4]), rows[:, 4 + self._person], rows[:, -self._mask_weights :]
        # End-to-end models give a row for each object: box, score, class, mask weights.
        rows = table[(table[:, 4] > _LOWEST_SCORE) & (table[:, 5] == self._person)]
        return rows[:, :4], rows[:, 4], rows[:, 6:]


class PredictDetector:
    """Exports that only Ultralytics' own predictor can run, such as TensorRT and TorchScript."""

    def __init__(self, path: Path, compute: Compute) -> None:
        import threading

        self.name, self.profile = path.name, DetectorProfile(_SIDE, _CONFIDENT_SCORE, None)
        self._model, self._lock = _open(path), threading.Lock()
        self._options = {
            "device": 0 if compute.uses_cuda() else "cpu",
            "conf": _LOWEST_SCORE,
            "iou": _SAME_PERSON_IOU,
        }
        self._person = _person_class(self._model.names, path)

    def __call__(self, image: np.ndarray, masks: bool) -> Detections:
        with self._lock:
            found = self._model.predict(
                image[..., ::-1], classes=[self._person], retina_masks=True, verbose=False, **self._options
            )[0].cpu()
        planes = found.masks.data.numpy() if masks and found.masks is not None else ()
        return Detections(
            found.boxes.xyxy.numpy(),
            found.boxes.conf.numpy(),
            tuple(
                Mask(np.ones(1, np.float32), p[None] - np.float32(0.5), np.ones(2), np.zeros(2))
                for p in planes
            ),
        )


def load_yolo(path: Path, compute: Compute) -> Detector:
    """Loads a .pt file, or any export of one."""
    if path.suffix == ".pt":
        cuda = compute.uses_cuda()
        network = load_network(yolo_model(path, cuda), compute)
        # A GPU gains more from batching equal frames than from smaller, unequal inputs.
        return YoloDetector(
            path.name, network, DetectorProfile(_SIDE, _CONFIDENT_SCORE, None if cuda else _PERSON_HEIGHT)
        )
    graph = path if path.suffix in (".onnx", ".xml") else next(path.glob("*.xml"), None)
    if graph is None:
        return PredictDetector(path, compute)

    from stages.inference.openvino_backend import OpenVinoNetwork

    about = graph.with_name("metadata.yaml")
    person = _person_class(yaml.safe_load(about.read_bytes())["names"], path) if about.is_file() else 0

    def export(white: int) -> Detector:
        network = OpenVinoNetwork(
            graph, compute, (0, 0, 0), [white] * 3, CANVASES, exact_floats=True, windowed=True
        )
        _, height, width = network.shape
        profile = (
            DetectorProfile(_SIDE, _CONFIDENT_SCORE, _PERSON_HEIGHT)
            if height < 0
            else DetectorProfile(max(height, width), _CONFIDENT_SCORE, None, (height, width))
        )
        return YoloDetector(path.name, network, profile, person)

    # Some exports scale the pixels themselves.
    usual = export(255)
    return usual if finds_people(usual) or not finds_people(unscaled := export(1)) else unscaled


def yolo_model(path: Path, cuda: bool) -> TorchModel:
    return TorchModel(
        f"{path.stem}-{sha256(path)[:16]}",
        partial(_person_only, path, cuda),
        partial(example_scenes, 24, 320, 384),
        (1, -1, -1),
        _HEAD_ARITHMETIC,
        _WHOLE_FRAMES if cuda else CANVASES,
        exact_floats=True,
        replayable=True,
        windowed=True,
    )


def _open(path: Path) -> "ultralytics.YOLO":
    import ultralytics

    try:
        return ultralytics.YOLO(path)
    except Exception as error:  # unpickling and every export's run-time raise their own kinds
        raise InputError(f"Ultralytics cannot load {path}: {error}") from error


def _person_class(names: dict[int, str], path: Path) -> int:
    people = [index for index, name in names.items() if name.lower() in ("person", "pedestrian")]
    if not people and len(names) > 1:
        raise InputError(f"{path} has no class named 'person'.")
    return people[0] if people else 0


def _person_only(path: Path, cuda: bool) -> "torch.nn.Module":
    import torch

    from stages.inference.standardise import Standardised

    loaded = _open(path)
    network = loaded.model.float().eval()
    if type(head := network.model[-1]).__name__ not in _HEADS:
        raise InputError(f"{path.name} is no YOLO model for detection or segmentation, such as yolo11n-seg.")
    person = _person_class(loaded.names, path)
    # An end-to-end head picks a fixed number of boxes. Its usual branch, with our NMS, suits any canvas.
    for branch in [name for name, _ in head.named_children() if name.startswith("one2one_")]:
        if getattr(head, usual := branch.removeprefix("one2one_")) is None:
            setattr(head, usual, getattr(head, branch))
        setattr(head, branch, None)
    network.fuse(verbose=False)
    # Its number differs between families, and int8 must know it by name.
    network.model._modules["head"] = network.model._modules.pop(str(len(network.model) - 1))
    for scorer in head.cv3:
        last = scorer[-1]
        last.weight, last.bias = (
            torch.nn.Parameter(p[person : person + 1].clone()) for p in (last.weight, last.bias)
        )
        last.out_channels = 1
    # A dynamic head makes its anchors in each call: a trace needs that, and a CUDA graph cannot hold it.
    head.nc, head.export, head.dynamic, head.format = 1, True, not cuda, "openvino"

    def outputs(result: "torch.Tensor | tuple[torch.Tensor, ...]") -> "tuple[torch.Tensor, ...]":
        table, *masks = result if isinstance(result, tuple) else (result,)
        return _likeliest(table) if cuda else table, *masks

    return Standardised(network, (0, 0, 0), (255, 255, 255), outputs)


def _likeliest(table: "torch.Tensor") -> "torch.Tensor":
    """The best anchors as the rows of an end-to-end model, so that little has to cross from the GPU."""
    import torch

    best = table[:, 4].topk(min(_MOST_CANDIDATES, table.shape[2])).indices
    rows = table.gather(2, best[:, None].expand(-1, table.shape[1], -1)).mT.float()
    centre, half, score = rows[..., :2], rows[..., 2:4] / 2, rows[..., 4:5]
    return torch.cat([centre - half, centre + half, score, torch.zeros_like(score), rows[..., 5:]], 2)
