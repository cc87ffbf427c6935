"""A run's health, and its Prometheus metrics."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, Protocol

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


class WatchedCamera(Protocol):
    """What is read of a live camera."""

    name: str
    fps: float
    lag: float
    stages: Any
    settings: Any

    @property
    def state(self) -> str: ...
    @property
    def counts(self) -> Mapping[str, int]: ...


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
_CAMERA_GAUGES: dict[str, tuple[str, Callable[[WatchedCamera], float]]] = {
    "up": ("1 while frames come.", lambda camera: camera.state == "online"),
    "fps": ("Frames received a second.", lambda camera: camera.fps),
    "frame_age_seconds": ("How old the last frame was when its turn came.", lambda camera: camera.lag),
    "gait_share": (
        "The share of finished tracks with usable gait.",
        lambda camera: camera.counts["tracks_with_gait"] / max(1, camera.counts["tracks"]),
    ),
}


class Monitor:
    def __init__(self, cameras: Callable[[], Mapping[str, WatchedCamera]] = dict) -> None:
        self.cameras, self.registry = cameras, CollectorRegistry()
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
        cameras = self.cameras().values()
        for name, meaning in _CAMERA_COUNTS.items():
            counter = CounterMetricFamily(f"reid_camera_{name}", meaning, labels=["camera"])
            for camera in cameras:
                counter.add_metric([camera.name], camera.counts[name])
            yield counter
        for name, (meaning, value) in _CAMERA_GAUGES.items():
            gauge = GaugeMetricFamily(f"reid_camera_{name}", meaning, labels=["camera"])
            for camera in cameras:
                gauge.add_metric([camera.name], value(camera))
            yield gauge
        skipped = CounterMetricFamily("reid_camera_skipped", "Tracks of no use.", labels=["camera", "reason"])
        for camera, reason in product(cameras, SKIP_REASONS):
            skipped.add_metric([camera.name, reason], camera.counts[reason])
        yield skipped
        stages = CounterMetricFamily("reid_stage_seconds", "Time in each stage.", labels=["camera", "stage"])
        for camera in cameras:
            for stage, seconds in camera.stages.seconds.items():
                stages.add_metric([camera.name, stage], seconds)
        yield stages
