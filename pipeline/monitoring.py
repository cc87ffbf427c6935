"""A run's health, and its Prometheus metrics."""

import collections
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Protocol

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

if TYPE_CHECKING:
    from stages.reading.frame import Preview


@dataclass(frozen=True)
class CameraHealth:
    """How a live camera is doing.

    Attributes:
        lag: how old its last frame was when its turn came, in seconds.
        seconds: the time spent in each stage.
        shapes: a digest of the zones and masks that it uses.
        skipping: why it skips everyone, if it does.
    """

    state: str
    fps: float
    lag: float
    in_view: int
    counts: collections.Counter[str]
    seconds: Mapping[str, float]
    shapes: str
    skipping: str


class WatchedCameras(Protocol):
    def health(self) -> Mapping[str, CameraHealth]: ...

    def preview(self, name: str, side: int, rouse: bool) -> "Preview | None": ...


SKIP_REASONS = "too_small", "too_brief", "never_clear", "never_moved"
_STALLED_SECONDS = 30
_CAMERA_COUNTS = {
    "frames": "Frames received.",
    "undecoded": "Frames that were not decoded, since nothing moved.",
    "dropped": "Frames dropped to keep up.",
    "damaged_packets": "Packets that could not be decoded.",
    "tracks": "Finished tracks.",
    "tracks_with_gait": "Finished tracks with usable gait.",
}
_CAMERA_GAUGES: dict[str, tuple[str, Callable[[CameraHealth], float]]] = {
    "up": ("1 while frames come.", lambda camera: camera.state == "online"),
    "fps": ("Frames received a second.", lambda camera: camera.fps),
    "frame_age_seconds": ("How old the last frame was when its turn came.", lambda camera: camera.lag),
    "gait_share": (
        "The share of finished tracks with usable gait.",
        lambda camera: camera.counts["tracks_with_gait"] / max(1, camera.counts["tracks"]),
    ),
}


class Monitor:
    def __init__(self, live: WatchedCameras | None = None) -> None:
        self.live, self.registry = live, CollectorRegistry()
        self._state, self._beaten_at = "ok", float("inf")
        self.failing_receivers: set[object] = set()
        self.console_url: str | None = None
        ours: dict = {"namespace": "reid", "registry": self.registry}
        self.events = Counter("events", "Events raised.", ["type"], **ours)
        self.identities = Gauge("gallery_identities", "People in the gallery.", **ours)
        self.sightings = Gauge("gallery_sightings", "Sightings in the gallery.", **ours)
        self.match_seconds = Histogram("match_seconds", "Matching and storing one message.", **ours)
        self.alert_delay = Histogram(
            "alert_delay_seconds",
            "From the frame that settled an alert to its being raised.",
            buckets=(0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120),
            **ours,
        )
        self.delivered = Counter("deliveries", "Alerts that a receiver took.", ["receiver"], **ours)
        self.failed = Counter("failed_deliveries", "Attempts that failed.", ["receiver"], **ours)
        self.waiting = Gauge("outbox_waiting", "Events that a receiver is behind by.", ["receiver"], **ours)
        self.lost = Counter("lost", "Events or sightings dropped at a bound.", ["where"], **ours)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def cameras(self) -> Mapping[str, CameraHealth]:
        return self.live.health() if self.live else {}

    def beat(self, state: str) -> None:
        """Notes that the run is doing its work, or is a standby."""
        self._state, self._beaten_at = state, time.monotonic()

    def health(self) -> dict[str, str | int]:
        """Reports the run's state. The report is open to anyone, so it names nothing."""
        stalled = time.monotonic() - self._beaten_at > _STALLED_SECONDS
        states = [camera.state for camera in self.cameras().values()]
        counts = {"cameras": len(states), "online": states.count("online")}
        if failing := len(self.failing_receivers):
            counts["failing_receivers"] = failing
        return {"status": "stalled" if stalled else "degraded" if failing else self._state, **counts}

    def collect(self) -> Iterator[Metric]:
        cameras = self.cameras().items()
        for name, meaning in _CAMERA_COUNTS.items():
            counter = CounterMetricFamily(f"reid_camera_{name}", meaning, labels=["camera"])
            for label, camera in cameras:
                counter.add_metric([label], camera.counts[name])
            yield counter
        for name, (meaning, value) in _CAMERA_GAUGES.items():
            gauge = GaugeMetricFamily(f"reid_camera_{name}", meaning, labels=["camera"])
            for label, camera in cameras:
                gauge.add_metric([label], value(camera))
            yield gauge
        skipped = CounterMetricFamily("reid_camera_skipped", "Tracks of no use.", labels=["camera", "reason"])
        for (label, camera), reason in product(cameras, SKIP_REASONS):
            skipped.add_metric([label, reason], camera.counts[reason])
        yield skipped
        stages = CounterMetricFamily("reid_stage_seconds", "Time in each stage.", labels=["camera", "stage"])
        for label, camera in cameras:
            for stage, seconds in camera.seconds.items():
                stages.add_metric([label, stage], seconds)
        yield stages
