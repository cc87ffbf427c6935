"""The models and the matcher that a site's settings call for."""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2

from pipeline.settings import CameraSettings, Settings
from stages.appearance.embedders import DEFAULT_MODEL, Embedder, load_embedder
from stages.cache import cache_folder
from stages.camera import CameraOptions, CameraStages
from stages.detection.choice import load_detector
from stages.detection.detections import Detector
from stages.inference import Compute
from stages.matching.matcher import Matcher
from stages.matching.routes import Routes
from stages.matching.scoring import Scorer
from stages.reading.frame import View
from stages.reading.live import with_login
from stages.reading.recording import Recording

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    settings: Settings
    detector: Detector
    embedder: Embedder

    @classmethod
    def load(cls, settings: Settings, models: Path | None) -> "Site":
        compute = Compute(settings.inference.device, settings.inference.precision, len(settings.cameras))
        site = cls(
            settings, load_detector(settings.detector.model, models, compute), site_embedder(settings, models)
        )
        # Cameras already keep the cores busy.
        cv2.setNumThreads(1)
        return site

    def stages(self, camera: str, id_prefix: str, timed: bool) -> CameraStages:
        settings = self.settings
        options = CameraOptions(
            camera,
            id_prefix,
            timed,
            settings.gait.enabled,
            settings.detector.every_frame,
            keep_trails=not settings.live,
        )
        return CameraStages(options, self.detector, self.embedder)

    def matcher(self) -> Matcher:
        threshold = self.settings.appearance.threshold or self.embedder.threshold
        return Matcher(Scorer(threshold, self.settings.gait.theta), Routes(self.settings.links))


def site_embedder(settings: Settings, models: Path | None) -> Embedder:
    told = cache_folder() / "terms-shown"
    if settings.appearance.model == DEFAULT_MODEL and not told.exists():
        log.warning(
            "The default appearance weights were trained on research data, so they are for research only. "
            "For other uses set appearance.model to wlomo-gog or to weights of your own."
        )
        told.touch()
    inference = settings.inference
    return load_embedder(
        settings.appearance.model, models, inference.device, inference.precision, len(settings.cameras)
    )


def camera_view(camera: CameraSettings) -> View:
    return View(camera.crop, camera.privacy_masks)


def camera_address(camera: CameraSettings) -> str | int:
    """A live camera's device number, or its URL with the password in it."""
    if isinstance(camera.source, int):
        return camera.source
    return with_login(
        str(camera.source), camera.username, camera.password and camera.password.get_secret_value()
    )


def open_recording(camera: CameraSettings) -> Recording:
    start = camera.start_time and camera.start_time.timestamp()
    return Recording(Path(str(camera.source)), camera_view(camera), start, camera.fps)


def gallery_of(settings: Settings, cameras_file: Path, named: Path | str | None) -> Path | str:
    """The gallery that a live run uses."""
    return named or settings.gallery.url or cameras_file.absolute().with_suffix(".gallery")
