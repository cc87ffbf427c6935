"""Loads the detector that a name or a path stands for."""

import logging
import re
from pathlib import Path

from stages.cache import cache_folder, cached, download
from stages.detection.detections import Detector
from stages.detection.yolo import load_yolo
from stages.errors import InputError, ReidError
from stages.hub import hub_folder
from stages.inference import Compute
from stages.quiet import quietly

log = logging.getLogger(__name__)

DEFAULT_YOLO = "yolo11n-seg"
FALLBACK = "facebook/detr-resnet-50"
ULTRALYTICS_DOWNLOADS = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_PATIENCE_SECONDS = 4


@quietly()
def load_detector(
    name: str | Path = "auto", models: Path | None = None, compute: Compute | None = None
) -> Detector:
    """Loads a person detector.

    `name` is auto, an Ultralytics name, a path, or a Hugging Face id. `models` is searched first.
    """
    name = _automatic(models) if name == "auto" else str(name)
    path = _local(name, models)
    if path is None and re.fullmatch(r"yolo[\w.]+-seg(\.pt)?", name):
        path = _download_yolo(name)
    elif path is None and re.fullmatch(r"[\w-]+/[\w.-]+", name) and Path(name).suffix not in (".pt", ".onnx"):
        path = hub_folder(name, models)
    if path is None:
        raise InputError(
            f"There is no detector '{name}'. Use auto, an Ultralytics segmentation model such as "
            "yolo11s-seg, a path, or a Hugging Face id."
        )
    if (path / "config.json").is_file():
        from stages.detection.hub_detector import HubDetector

        return HubDetector(name, path, compute or Compute())
    return load_yolo(path, compute or Compute())


def _local(name: str, models: Path | None) -> Path | None:
    names = (name, f"{name}.pt", f"{name}_int8_openvino_model", f"{name}_openvino_model", f"{name}.onnx")
    places = [folder / each for folder in (models, cache_folder()) if folder for each in names]
    return next((place for place in (*places, Path(name)) if place.exists()), None)


def _download_yolo(name: str) -> Path:
    file = f"{name.removesuffix('.pt')}.pt"
    try:
        return cached(file, lambda path: download(f"{ULTRALYTICS_DOWNLOADS}/{file}", path, _PATIENCE_SECONDS))
    except OSError as error:
        raise ReidError(
            f"Cannot download {file} from GitHub ({error}). Put it in the --models folder."
        ) from error


def _automatic(models: Path | None) -> str:
    """YOLO if it can be had. A failed download is remembered, so that later runs neither wait nor differ."""
    if _local(DEFAULT_YOLO, models):
        return DEFAULT_YOLO
    remembered = cache_folder() / "yolo-unavailable"
    if not remembered.exists():
        try:
            _download_yolo(DEFAULT_YOLO)
            return DEFAULT_YOLO
        except ReidError:
            remembered.touch()
    log.warning(
        "YOLO11n-seg could not be downloaded, so the slower %s detects people. To use YOLO, put %s.pt in the "
        "--models folder or set detector.model to %s.",
        *(FALLBACK, DEFAULT_YOLO, DEFAULT_YOLO),
    )
    return FALLBACK
