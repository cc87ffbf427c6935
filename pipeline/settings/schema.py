"""Every setting, with its default."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationInfo, field_validator, model_validator

from pipeline.commands.options import Device, Precision
from pipeline.settings.values import LIVE_SCHEMES, Crop, Duration, Moment, Polygon, clean_url, local_path

MAX_CAMERAS = 1024


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class CameraSettings(Section):
    """`source` becomes a Path for a recording, a str for a URL, and an int for a local device."""

    source: Path | str | int = Field(repr=False)
    username: str | None = None
    password: SecretStr | None = None
    crop: Crop = (0, 0, 1, 1)
    privacy_masks: tuple[Polygon, ...] = ()
    start_time: Moment | None = None
    fps: Annotated[float, Field(gt=0, le=1000)] | None = None

    @property
    def live(self) -> bool:
        return not isinstance(self.source, Path)

    @field_validator("source", mode="plain")
    @classmethod
    def _kind_of_source(cls, text: Any, info: ValidationInfo) -> Path | str | int:
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise ValueError("give one file, folder, pattern, URL or device number")
        scheme, is_url, _ = text.strip().partition("://")
        if is_url:
            if scheme.lower() not in LIVE_SCHEMES:
                raise ValueError(f"a camera's address starts with one of {', '.join(LIVE_SCHEMES)}")
            return clean_url(text.strip())
        if re.match(rf"({'|'.join(LIVE_SCHEMES)})[:;]", text, re.IGNORECASE):
            raise ValueError("an address starts like rtsp://, with a colon and two slashes")
        path, device = local_path(text, info.context or Path()), text.removeprefix("/dev/video")
        return int(device) if device.isdecimal() and not (path.is_dir() or path.is_file()) else path

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        if self.live and self.start_time is not None:
            raise ValueError("start_time is for recordings; a live camera's time is the present")
        return self


class LinkSettings(Section):
    between: tuple[str, str]
    min_seconds: Annotated[float, Field(ge=0)] = 0
    max_seconds: Annotated[float, Field(gt=0)] = float("inf")
    overlap: bool = False

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.between[0] == self.between[1]:
            raise ValueError("a link joins two different cameras")
        if self.min_seconds > self.max_seconds:
            raise ValueError("min_seconds is greater than max_seconds")
        if self.overlap and self.min_seconds:
            raise ValueError("views that overlap have no min_seconds; remove one of the two")
        return self


class ModelSettings(Section):
    model: str

    @field_validator("model")
    @classmethod
    def _beside_the_settings(cls, name: str, info: ValidationInfo) -> str:
        path = local_path(name, info.context or Path())
        return str(path) if path.exists() and name not in ("auto", "resnet50tp", "wlomo-gog") else name


class DetectorSettings(ModelSettings):
    model: str = "auto"
    every_frame: bool = False


class AppearanceSettings(ModelSettings):
    model: str = "resnet50tp"
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None


class GaitSettings(Section):
    enabled: bool = True
    theta: Annotated[float, Field(ge=0, le=10)] = 0.5


class InferenceSettings(Section):
    device: Device = "auto"
    precision: Precision = "auto"


class GallerySettings(Section):
    """`url` becomes a str for Redis and a Path for an embedded gallery."""

    url: Path | str | None = Field(default=None, repr=False)
    retention: Duration | None = None

    @field_validator("url", mode="plain")
    @classmethod
    def _kind_of_store(cls, text: Any, info: ValidationInfo) -> Path | str:
        return gallery_address(str(text), info.context or Path())


def gallery_address(text: str, base: Path) -> Path | str:
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return local_path(text, base)
    if scheme.lower() == "sqlite":
        return local_path(rest, base)
    if scheme.lower() not in ("redis", "rediss"):
        raise ValueError("a gallery is redis://host:port/number, rediss://…, or the path of a file")
    return clean_url(text)


class Settings(Section):
    cameras: Annotated[dict[str, CameraSettings], Field(min_length=1, max_length=MAX_CAMERAS)]
    links: tuple[LinkSettings, ...] = ()
    detector: DetectorSettings = DetectorSettings()
    appearance: AppearanceSettings = AppearanceSettings()
    gait: GaitSettings = GaitSettings()
    inference: InferenceSettings = InferenceSettings()
    gallery: GallerySettings = GallerySettings()

    @property
    def live(self) -> bool:
        return any(camera.live for camera in self.cameras.values())
