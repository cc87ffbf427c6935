"""Files that are made or downloaded once and kept."""

import hashlib
import os
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock


def cache_folder() -> Path:
    folder = Path(os.environ.get("REID_CACHE") or platformdirs.user_cache_dir("reid-pipeline"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name`, which `make` writes if it is missing. It appears whole or not at all."""
    path = cache_folder() / name
    if not path.exists():
        with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            if not path.exists():
                make(Path(scratch, name))
                Path(scratch, name).replace(path)
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(url: str, path: Path, timeout: float) -> None:
    """Raises OSError if the server is silent for `timeout` seconds or the transfer breaks off."""
    with urllib.request.urlopen(url, timeout=timeout) as response, path.open("wb") as file:
        while block := response.read(1 << 20):
            file.write(block)
        if response.length:
            raise ConnectionError("the download broke off")
