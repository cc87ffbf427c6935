"""Tries each part of a site the way a run would. It writes only the cameras' pictures."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.alerts.opening import try_receiver
from pipeline.box_files import DetectionFile
from pipeline.commissioning.grading import Grade, Remark, grade_camera, graded_picture
from pipeline.commissioning.watching import watch
from pipeline.gallery.opening import describe_address, open_store
from pipeline.gallery.reading import check_model, read_head
from pipeline.mot import file_name
from pipeline.service.models import SiteModels
from stages.camera import in_view
from stages.cores import usable_cores
from stages.detection.detections import Detector
from stages.detection.stills import finds_people
from stages.errors import ReidError
from stages.files import encode_jpeg
from stages.inference import Compute

_CAMERAS_AT_ONCE = 8


@dataclass(frozen=True)
class Check:
    subject: str
    grade: Grade
    finding: str
    remarks: tuple[Remark, ...] = ()


def _check(subject: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(subject, Grade.OK, attempt())
    except ReidError as error:
        return Check(subject, Grade.FAIL, str(error))


def run_checks(
    site: SiteModels, file: Path, gallery: Path | str | None, seconds: float, pictures: Path
) -> Iterator[Check]:
    """Watches each camera for that many seconds."""
    settings, fingerprints = site.settings, []
    kind = "live" if settings.live else "recorded"
    yield Check("settings", Grade.OK, f"{len(settings.cameras)} {kind} camera(s)")
    uses_cuda = Compute(settings.inference.device).uses_cuda
    yield _check(
        "device", lambda: "CUDA (PyTorch)" if uses_cuda() else f"CPU, {usable_cores()} cores (OpenVINO)"
    )
    loaded = _check("detector", lambda: site.detector_name or "none, since files give the detections")
    detector = site.detector if loaded.grade == Grade.OK and site.detector_name else None
    blind = detector and not finds_people(detector)
    yield (
        Check("detector", Grade.WARN, f"{loaded.finding} finds nobody in a street photo") if blind else loaded
    )

    def appearance() -> str:
        site.calibration()
        embedder = site.embedder
        fingerprints.append(embedder.fingerprint)
        length = embedder([np.full((128, 64, 3), 128, np.uint8)]).shape[1]
        return f"{embedder.fingerprint}, {length} values, {embedder.precision}"

    yield _check("appearance", appearance)
    with ThreadPoolExecutor(_CAMERAS_AT_ONCE) as pool:
        yield from pool.map(partial(_camera, site, detector, seconds, pictures), settings.cameras)
        labels = [f"receiver {each.label}" for each in settings.alerts]
        yield from pool.map(_check, labels, [partial(try_receiver, each) for each in settings.alerts])
    if settings.live or gallery or settings.gallery.url:
        yield _check("gallery", lambda: _gallery(gallery or settings.live_gallery(file), fingerprints))
    else:
        yield Check("gallery", Grade.OK, "a replay keeps its own, in --out")


def _camera(site: SiteModels, detector: Detector | None, seconds: float, pictures: Path, name: str) -> Check:
    camera, subject = site.settings.cameras[name], f"camera {name}"
    try:
        watched = watch(camera, seconds)
        if camera.detections:
            given = DetectionFile(camera.detections)
            watched.people = [in_view(given.at(frame.number), frame)[0].boxes for frame in watched.samples]
        elif detector:
            watched.find_people(detector)
    except ReidError as error:
        return Check(subject, Grade.FAIL, str(error))
    remarks, (height, width) = (
        grade_camera(camera, watched, site.settings.gait.enabled),
        watched.samples[-1].shape,
    )
    length = f", about {watched.recording.expected_frames} frames" if watched.recording else ""
    picture = _save(pictures / f"{file_name(name)}.jpg", encode_jpeg(graded_picture(watched)))
    return Check(
        subject, max(each.grade for each in remarks), f"{width}×{height}{length}. {picture}", tuple(remarks)
    )


def _save(path: Path, jpeg: bytes) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_bytes(jpeg)
    except OSError as error:
        return f"Cannot write its picture to {path}: {error.strerror}"
    return f"Picture: {path}"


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
