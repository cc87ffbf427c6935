"""The models that a site's settings call for."""

import logging
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.gallery.profile import Profile
from pipeline.settings import CameraSettings, Settings
from stages.appearance.embedders import DEFAULT_MODEL, Embedder, load_embedder
from stages.cache import cache_folder
from stages.camera import CameraOptions, CameraStages
from stages.detection.choice import FALLBACK, load_detector
from stages.detection.detections import Detector
from stages.errors import InputError
from stages.inference import Compute, gpu_client
from stages.reading.frame import View
from stages.reading.logins import with_login
from stages.reading.trust import Trust

log = logging.getLogger(__name__)


def limit_threads() -> None:
    """Keeps OpenCV and BLAS to one thread.

    For a run's own process. Cameras keep the cores busy, and BLAS's idle threads would spin on them.
    """
    cv2.setNumThreads(1)
    threadpool_limits(1, "blas")


class Models:
    """A detector and an embedder. Each is loaded when it is first needed."""

    def __init__(self, detector: str, appearance: str, folder: Path | None, compute: Compute) -> None:
        self._detector, self._appearance, self._folder, self._compute = detector, appearance, folder, compute

    @cached_property
    def detector(self) -> Detector:
        return load_detector(self._detector, self._folder, self._compute)

    @cached_property
    def embedder(self) -> Embedder:
        told = cache_folder() / "terms-shown"
        if self._appearance == DEFAULT_MODEL and not told.exists():
            log.warning(
                "The default appearance weights were trained on research data, so they are for research "
                "only. For other uses set appearance.model to wlomo-gog, or use `reid train --gallery`."
            )
            told.touch()
        return load_embedder(self._appearance, self._folder, **asdict(self._compute))


class SiteModels(Models):
    """A site's settings with their models. `cameras` are those that this process reads: by default, all."""

    def __init__(
        self,
        settings: Settings,
        folder: Path | None = None,
        cameras: list[str] | None = None,
        streaming: bool = True,
    ) -> None:
        self.settings, self.cameras = settings, list(settings.cameras) if cameras is None else cameras
        inference, callers = settings.inference, max(1, len(self.cameras))
        compute = Compute(
            inference.device, inference.precision, callers, streaming=streaming and bool(self.cameras)
        )
        super().__init__(settings.detector.model, settings.appearance.model, folder, compute)

    @property
    def detector_name(self) -> str | None:
        """Loads the detector, unless no camera needs one. It is the same in every process of a site."""
        needed = self.cameras and not all(camera.detections for camera in self.settings.cameras.values())
        return self.detector.name if needed else None

    def load(self) -> None:
        _ = self.detector_name, self.embedder

    def follow_detector(self, first: "SiteModels") -> None:
        """Uses the detector that `first` has, even if `auto` could by now download a better one."""
        if first.detector_name == FALLBACK:
            self._detector = FALLBACK

    @property
    def can_serve_gpu(self) -> bool:
        return gpu_client.AVAILABLE and self._compute.uses_cuda()

    def divide(self, processes: int, callers: int, served: bool) -> list["SiteModels"]:
        """Keeps to its share of the cores, and gives a site for each other process. Call it before `load`.

        If the GPU is `served` to the others, this process is not one of those that read cameras.
        """
        shared = replace(self._compute, callers=max(1, callers), processes=processes)
        others = [copy(self) for _ in range(processes - (not served))]
        for other in others:
            other._compute = replace(shared, served=served)
            for loaded in ("detector", "embedder"):
                vars(other).pop(loaded, None)
        self._compute = replace(shared, streaming=False) if served else shared
        return others

    def stages(
        self,
        camera: str,
        id_prefix: str,
        timed: bool = True,
        keep_trails: bool = False,
        own_boxes: bool = False,
    ) -> CameraStages:
        settings = self.settings
        options = CameraOptions(
            camera,
            id_prefix,
            timed,
            settings.gait.enabled,
            settings.detector.every_frame,
            keep_trails,
        )
        stages = CameraStages(options, None if own_boxes else self.detector, self.embedder)
        stages.zones = self.zones(camera)
        return stages

    def zones(self, camera: str) -> list[np.ndarray]:
        own = self.settings.cameras.get(camera)
        return [np.array(corners, np.float32) for corners in own.zones.values()] if own else []

    def view(self, camera: str) -> View:
        return camera_view(self.settings.cameras[camera]) if camera in self.settings.cameras else View()

    def profile(self) -> Profile:
        settings = self.settings
        return Profile(
            settings.detector.model,
            settings.appearance.model,
            settings.appearance.threshold or self.embedder.threshold,
            settings.gait.theta if settings.gait.enabled else 0,
            [link.model_dump() for link in settings.links],
            {name: _camera_facts(camera) for name, camera in settings.cameras.items()},
            {name: rule.facts for name, rule in settings.rules.items()},
            settings.site_zone,
        )

    def calibration(self) -> bytes | None:
        """The file that the settings name."""
        if (file := self.settings.appearance.calibration) is None:
            return None
        from stages.matching.calibration import Calibration

        if Calibration.from_bytes(content := file.read_bytes()).model != self.embedder.fingerprint:
            raise InputError(f"{file} was fitted for another appearance model. Run `reid calibrate` again.")
        return content


def _camera_facts(camera: CameraSettings) -> dict[str, Any]:
    facts = camera.model_dump(include={"crop", "zones", "privacy_masks"})
    if camera.recordings:
        facts["recorder"] = {"folder": str(camera.recordings.absolute())} | camera.model_dump(
            include={"start_pattern", "timezone", "clock_offset", "rotate"}
        )
    return facts


def camera_view(camera: CameraSettings) -> View:
    return View(camera.crop, camera.privacy_masks, camera.rotate, camera.pixel_aspect)


def camera_trust(camera: CameraSettings) -> Trust:
    return Trust(camera.fingerprint, camera.ca_file)


def camera_address(camera: CameraSettings) -> str | int:
    """A live camera's device number, or its URL with the password in it."""
    if isinstance(camera.source, int):
        return camera.source
    password = camera.password.get_secret_value() if camera.password else None
    return with_login(str(camera.source), camera.username, password)
