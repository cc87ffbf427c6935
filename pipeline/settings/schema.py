"""Every setting, with its default."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pipeline.devices import Device, Precision
from pipeline.settings.rules import MAX_RULES, RuleSettings
from pipeline.settings.section import Section
from pipeline.settings.values import (
    LIVE_SCHEMES,
    Crop,
    Duration,
    Fingerprint,
    Hours,
    Moment,
    Offset,
    PixelAspect,
    Polygon,
    Rotation,
    Several,
    Zone,
    clean_url,
    local_path,
    local_zone,
    public_url,
    time_zone,
)
from stages.errors import ReidError
from stages.reading.names import name_pattern, wall_clock_seconds
from stages.reading.trust import TLS_PORTS

MAX_CAMERAS = 1024
MAX_RECEIVERS = 32
CONSOLE_PORT = 8750
RECEIVER_SCHEMES = "mqtt", "mqtts", "http", "https", "redis", "rediss"
EventType = Literal[
    "handoff",
    "watchlist",
    "lead",
    "correction",
    "restored",
    "merge",
    "reassign",
    "rule",
    "camera_offline",
    "camera_online",
]


def _existing_file(text: Any, info: ValidationInfo) -> Path:
    if not (path := _path(text, info)).is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _path(text: Any, info: ValidationInfo) -> Path:
    return local_path(str(text), info.context or Path())


def _certificates(path: Path) -> Path:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise ValueError(f"{path} holds no certificate in PEM form") from None
    return path


File = Annotated[Path, PlainValidator(_existing_file)]
Authorities = Annotated[File, AfterValidator(_certificates)]


class CameraSettings(Section):
    """One camera. `source` becomes a Path for a recording, a str for a URL, and an int for a local device."""

    source: Path | str | int = Field(repr=False)
    username: str | None = None
    password: SecretStr | None = None
    fingerprint: Fingerprint | None = None
    ca_file: Authorities | None = None
    rotate: Rotation = 0
    pixel_aspect: PixelAspect | None = None
    crop: Crop = (0, 0, 1, 1)
    privacy_masks: tuple[Polygon, ...] = ()
    zones: dict[str, Polygon] = Field(default_factory=dict)
    start_time: Moment | None = None
    start_pattern: str | None = None
    timezone: Zone | None = None
    clock_offset: Offset = 0
    fps: Annotated[float, Field(gt=0, le=1000)] | None = None
    detections: File | None = None
    # It need not exist yet, or on a worker's machine.
    recordings: Annotated[Path, PlainValidator(_path)] | None = None

    @property
    def live(self) -> bool:
        return not isinstance(self.source, Path)

    @property
    def start_seconds(self) -> float | None:
        return wall_clock_seconds(self.start_time, time_zone(self.timezone)) if self.start_time else None

    @field_validator("start_pattern")
    @classmethod
    def _names_a_time(cls, pattern: str) -> str:
        name_pattern(pattern)
        return pattern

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
        for key in ("start_time",) if self.recordings else ("start_time", "start_pattern", "clock_offset"):
            if self.live and getattr(self, key):
                raise ValueError(f"{key} is for recordings; a live camera's time is the present")
        if self.recordings and not self.live:
            raise ValueError("recordings is for a live camera; a replay's video is played from its source")
        if self.live and self.detections:
            raise ValueError("detections from a file are for recordings")
        if (self.fingerprint or self.ca_file) and str(self.source).partition("://")[0] not in TLS_PORTS:
            raise ValueError(f"only an address that starts with {', '.join(TLS_PORTS)} has a certificate")
        try:
            _ = self.start_seconds
        except ReidError as error:
            raise ValueError(str(error)) from None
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
    calibration: File | None = None


class GaitSettings(Section):
    enabled: bool = True
    theta: Annotated[float, Field(ge=0, le=10)] = 0.5


class InferenceSettings(Section):
    device: Device = "auto"
    precision: Precision = "auto"
    processes: int | None = Field(default=None, ge=1)


class GallerySettings(Section):
    """Where sightings are kept, and for how long.

    `url` becomes a str for Redis and a Path for an embedded gallery.
    """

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


class ReceiverSettings(Section):
    """Where alerts go, and the rules for which do. An empty rule lets everything through."""

    url: str = Field(repr=False)
    name: str | None = None
    username: str | None = None
    password: SecretStr | None = None
    secret: SecretStr | None = None
    ca_file: Authorities | None = None
    topic: Annotated[str, Field(pattern=r"^[^+#\x00$][^+#\x00]*$")] = "reid"
    home_assistant: bool = True
    stream: str = "reid:alerts"
    pictures: bool = False
    types: Several[EventType] = ()
    rules: Several[str] = ()
    cameras: Several[str] = ()
    zones: Several[str] = ()
    names: Several[str] = ()
    hours: Hours | None = None
    timezone: Zone | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = 0
    cooldown: Duration = 0

    @property
    def kind(self) -> str:
        """mqtt, http, redis or apprise."""
        scheme = self.url.partition("://")[0]
        return next((kind for kind in ("mqtt", "http", "redis") if scheme in (kind, f"{kind}s")), "apprise")

    @property
    def label(self) -> str:
        """For logs and metrics. In Apprise's addresses even the host may be a token."""
        return self.name or (self.url.partition("://")[0] if self.kind == "apprise" else public_url(self.url))

    @field_validator("url")
    @classmethod
    def _known_kind(cls, text: str) -> str:
        scheme, is_url, _ = text.strip().partition("://")
        if is_url and scheme.lower() in RECEIVER_SCHEMES:
            return clean_url(text.strip())
        if is_url:
            import apprise

            if apprise.Apprise.instantiate(text.strip()):
                return text.strip()
        raise ValueError(
            f"a receiver's address starts with one of {', '.join(RECEIVER_SCHEMES)}, and ://, or is a "
            "complete Apprise address such as ntfys://host/topic"
        )

    @field_validator("secret")
    @classmethod
    def _usable_key(cls, secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value()
        if text.startswith("whsec_") and not re.fullmatch(
            r"whsec_(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2,3}=*)?", text
        ):
            raise ValueError("what follows whsec_ must be base64")
        return secret

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "http" and not (self.secret and self.secret.get_secret_value()):
            raise ValueError("a webhook needs a secret to sign with, such as secret: ${WEBHOOK_SECRET}")
        if self.kind == "apprise" and (self.username or self.password or self.ca_file):
            raise ValueError("an Apprise address holds its own login and options")
        return self


class ConsoleSettings(Section):
    """Where the console listens. Without a `port` it takes the usual one or, if that is in use, any."""

    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    certificate: File | None = None
    key: File | None = None
    url: str | None = None

    @field_validator("url")
    @classmethod
    def _for_browsers(cls, text: str) -> str:
        if not re.fullmatch(r"https?://[^\s@?#]+", text):
            raise ValueError(
                "give the address at which others reach the console, such as https://reid.example"
            )
        return text.rstrip("/")


class Settings(Section):
    cameras: Annotated[dict[str, CameraSettings], Field(min_length=1, max_length=MAX_CAMERAS)]
    links: tuple[LinkSettings, ...] = ()
    rules: dict[str, RuleSettings] = Field(default_factory=dict, max_length=MAX_RULES)
    detector: DetectorSettings = DetectorSettings()
    appearance: AppearanceSettings = AppearanceSettings()
    gait: GaitSettings = GaitSettings()
    inference: InferenceSettings = InferenceSettings()
    gallery: GallerySettings = GallerySettings()
    alerts: Annotated[tuple[ReceiverSettings, ...], Field(max_length=MAX_RECEIVERS)] = ()
    console: ConsoleSettings = ConsoleSettings()
    timezone: Zone | None = None

    @property
    def live(self) -> bool:
        return any(camera.live for camera in self.cameras.values())

    @property
    def site_zone(self) -> str | None:
        """The name of the site's time zone: the one given, the one its cameras share, or this machine's."""
        zones = {camera.timezone for camera in self.cameras.values()}
        return self.timezone or (zones.pop() if len(zones) == 1 else None) or local_zone()

    @property
    def follows_presence(self) -> bool:
        """Whether anything needs to know who is in view between sightings."""
        return bool(self.rules) or any(each.kind == "mqtt" and each.home_assistant for each in self.alerts)

    def live_gallery(self, settings_file: Path) -> Path | str:
        return self.gallery.url or settings_file.absolute().with_suffix(".gallery")
