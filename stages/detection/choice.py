"""Loads the detector that a name or a path stands for."""

import json
import logging
import re
from http.client import HTTPException
from pathlib import Path

from stages.cache import cache_folder, cached, download, sha256
from stages.detection.detections import Detector
from stages.detection.stills import finds_people
from stages.detection.yolo import load_yolo
from stages.errors import InputError, ReidError
from stages.hub import hub_folder
from stages.inference import Compute
from stages.quiet import quietly

log = logging.getLogger(__name__)

DEFAULT_YOLO = "yolo11n-seg"
FALLBACK = "facebook/detr-resnet-50"
ULTRALYTICS_DOWNLOADS = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
ULTRALYTICS_RELEASE = "https://api.github.com/repos/ultralytics/assets/releases/tags/v8.4.0"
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
    if path is None and re.fullmatch(r"yolo\w+(-seg|-pose)?(\.pt)?", name):
        path = _download_yolo(name)
    elif path is None and re.fullmatch(r"[\w-]+/[\w.-]+", name) and Path(name).suffix not in (".pt", ".onnx"):
        path = hub_folder(name, models)
    if path is None:
        raise InputError(
            f"There is no detector '{name}'. Use auto, an Ultralytics model such as "
            "yolo11s-seg, a path, or a Hugging Face id."
        )
    if (path / "config.json").is_file():
        from stages.detection.hub_detector import HubDetector

        detector: Detector = HubDetector(name, path, compute or Compute())
    else:
        detector = load_yolo(path, compute or Compute())
    # It may have been trained for overhead or thermal views, so this is no reason to refuse it.
    if name not in (DEFAULT_YOLO, FALLBACK) and not finds_people(detector):
        log.warning("%s does not find the people in an ordinary street photo. It may find none here.", name)
    return detector


def _local(name: str, models: Path | None) -> Path | None:
    names = (name, f"{name}.pt", f"{name}_int8_openvino_model", f"{name}_openvino_model", f"{name}.onnx")
    places = [folder / each for folder in (models, cache_folder()) if folder for each in names]
    return next((place for place in (*places, Path(name)) if place.exists()), None)


def _download_yolo(name: str) -> Path:
    file = f"{name.removesuffix('.pt')}.pt"

    def obtain(path: Path) -> None:
        download(f"{ULTRALYTICS_DOWNLOADS}/{file}", path, _PATIENCE_SECONDS)
        if f"sha256:{sha256(path)}" != _published_digest(file, path.with_suffix(".json")):
            raise ValueError("its SHA-256 is not the one that the release lists")

    try:
        return cached(file, obtain)
    except (OSError, ValueError, HTTPException) as error:
        raise ReidError(
            f"Cannot download {file} from GitHub ({error}). Put it in the --models folder."
        ) from error


def _published_digest(file: str, scratch: Path) -> str | None:
    download(ULTRALYTICS_RELEASE, scratch, _PATIENCE_SECONDS)
    assets = json.loads(scratch.read_bytes()).get("assets", ())
    return next((asset.get("digest") for asset in assets if asset.get("name") == file), None)


def _automatic(models: Path | None) -> str:
    """YOLO if it can be had. Each run tries anew."""
    try:
        _ = _local(DEFAULT_YOLO, models) or _download_yolo(DEFAULT_YOLO)
    except ReidError as error:
        log.warning("%s Until then the slower %s detects people.", error, FALLBACK)
        return FALLBACK
    return DEFAULT_YOLO
