"""Turns off the libraries' telemetry and self-installing. They read these variables on import."""

import os

import platformdirs

_SWITCHES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ULTRALYTICS_SAFE_LOAD": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "1",
}


def silence_libraries() -> None:
    os.environ.update(_SWITCHES)
    os.environ["YOLO_CONFIG_DIR"] = platformdirs.user_cache_dir("reid-pipeline")
    os.environ.setdefault("YOLO_VERBOSE", "false")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
