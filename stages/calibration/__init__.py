"""What a site's own footage teaches, without labels."""

from stages.calibration.record import Calibration

__all__ = ["Calibration"]
