"""Turns off the libraries' telemetry and self-installing, which they read from the environment."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import platformdirs

_SWITCHES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "ULTRALYTICS_SAFE_LOAD": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_CONFIG_DIR": platformdirs.user_cache_dir("reid-pipeline"),
    "YOLO_OFFLINE": "1",
    "YOLO_VERBOSE": "false",
}
_lock = threading.RLock()


def silence_libraries() -> None:
    """Sets the switches for good. Only a process of our own may do that."""
    os.environ.update(_SWITCHES)


@contextmanager
def quietly() -> Iterator[None]:
    """Sets the switches while a model loads, and then gives the program its environment back."""
    with _lock:
        before = {name: os.environ[name] for name in _SWITCHES if name in os.environ}
        silence_libraries()
        try:
            yield
        finally:
            for name in _SWITCHES.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)
