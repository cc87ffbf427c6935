"""Tries each part of a site the way a run would, and changes nothing."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.events import iso_time
from pipeline.gallery.opening import describe_address, open_store
from pipeline.gallery.reading import check_model, read_head
from pipeline.service.footage import Footage
from pipeline.service.models import SiteModels, camera_address, camera_view
from pipeline.settings import CameraSettings, Settings
from stages.errors import ReidError
from stages.inference import Compute
from stages.inference.network import usable_cores
from stages.reading.decoding import SourceError
from stages.reading.live import camera_frames


@dataclass(frozen=True)
class Check:
    subject: str
    passed: bool
    finding: str


def _check(subject: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(subject, True, attempt())
    except ReidError as error:
        return Check(subject, False, str(error))


def run_checks(
    settings: Settings, file: Path, gallery: Path | str | None, models: Path | None
) -> Iterator[Check]:
    yield Check(
        "settings", True, f"{len(settings.cameras)} {'live' if settings.live else 'recorded'} camera(s)"
    )
    with ThreadPoolExecutor(16) as pool:
        attempts = [partial(_camera, camera) for camera in settings.cameras.values()]
        yield from pool.map(_check, [f"camera {name}" for name in settings.cameras], attempts)

    compute, fingerprints = Compute(settings.inference.device, settings.inference.precision), []

    site = SiteModels(settings, models)

    def appearance() -> str:
        site.calibration()
        embedder = site.embedder
        fingerprints.append(embedder.fingerprint)
        length = embedder([np.full((128, 64, 3), 128, np.uint8)]).shape[1]
        return f"{embedder.fingerprint}, {length} values, {embedder.precision}"

    yield _check(
        "device",
        lambda: "CUDA (PyTorch)" if compute.uses_cuda() else f"CPU, {usable_cores()} cores (OpenVINO)",
    )
    yield _check("detector", lambda: site.detector.name)
    yield _check("appearance", appearance)
    if settings.live or gallery or settings.gallery.url:
        yield _check("gallery", lambda: _gallery(gallery or settings.live_gallery(file), fingerprints))
    else:
        yield Check("gallery", True, "a replay keeps its own, in --out")


def _camera(camera: CameraSettings) -> str:
    if camera.live:
        with closing(camera_frames(camera_address(camera), Counter())) as stream:
            decoded = next(stream, None)
        if decoded is None:
            raise SourceError("it closed the stream")
        height, width = decoded.as_frame(1, 0, camera_view(camera)).shape
        return f"{width}×{height}"
    recording = Footage.of(camera).open()
    first = next(recording.frames(), None)
    if first is None or recording.problems:
        raise SourceError("; ".join(recording.problems[:3]))
    start = "start unknown" if recording.start is None else f"starts at {iso_time(recording.start)}"
    size = f"{first.shape[1]}×{first.shape[0]}"
    return "; ".join([f"{size}, about {recording.expected_frames} frames, {start}", *recording.notes])


def _gallery(address: Path | str, fingerprints: list[str]) -> str:
    name = describe_address(address)
    if isinstance(address, Path) and not address.exists():
        if not os.access(next(folder for folder in address.absolute().parents if folder.exists()), os.W_OK):
            raise ReidError(f"{name} cannot be created, because its folder is not writable.")
        return f"{name} will be created"
    with closing(open_store(address)) as store:
        about = read_head(store)
    for fingerprint in fingerprints:
        check_model(about, fingerprint)
    return f"{name}, {'format ' + str(about.format) if about else 'empty'}"
