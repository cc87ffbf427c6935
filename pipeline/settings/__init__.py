"""cams.yaml: reading it, checking it, and saying what is wrong with it."""

from pipeline.settings.loading import load_settings
from pipeline.settings.schema import CameraSettings, Settings

__all__ = ["CameraSettings", "Settings", "load_settings"]
