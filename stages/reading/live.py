"""Keeps a live camera connected, and hands its frames to the stages."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import closing

from stages.reading.clock import LiveClock
from stages.reading.connection import camera_frames
from stages.reading.decoding import SourceError
from stages.reading.frame import Frame, View
from stages.reading.logins import REFUSED_SECONDS, LoginRefused, with_login
from stages.reading.trust import Trust
from stages.reading.vigil import Vigil

__all__ = ["LiveCamera", "with_login"]

LONGEST_RETRY_SECONDS = 30.0
# A camera that is starting up may refuse a password that is right.
_FIRST_REFUSAL_SECONDS = 60.0
_WAITING_FRAMES = 12
_STILL_SECONDS = 1.0
# The frames that an empty scene held back come all at once, and those after them queue up meanwhile. So a
# camera that has woken may be this far behind. Each second of footage then takes a share of a second off.
_LAG_AFTER_WAKING, _CATCHING_UP = 7.0, 0.25


class LiveCamera:
    """Reads on a thread of its own and reconnects for ever. A slow consumer loses the oldest frames.

    `on_change` is told None when frames start to come, and the reason when they stop. With a `vigil`,
    stretches in which nothing moves are not decoded, and give a `still` frame now and then.
    """

    def __init__(
        self,
        source: str | int,
        view: View,
        on_change: Callable[[str | None], None],
        trust: Trust | None = None,
        vigil: Callable[[], Vigil] | None = None,
    ) -> None:
        self._vigil = vigil
        self._source, self._view, self._on_change, self._trust = source, view, on_change, trust
        self.counts: Counter[str] = Counter()
        self.state = "connecting"
        self._waiting: deque[Frame] = deque(maxlen=_WAITING_FRAMES)
        self._changed = threading.Condition()
        self.clock = LiveClock()

    def frames(self, stop: threading.Event) -> Iterator[Frame | None]:
        """Frames until `stop` is set, and None for each half second without one."""
        threading.Thread(target=self._keep_reading, args=(stop,), daemon=True).start()
        while not stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._waiting, timeout=0.5)
                frame = self._waiting.popleft() if self._waiting else None
                self._changed.notify()
            yield frame

    def _keep_reading(self, stop: threading.Event) -> None:
        pause, refusals = 0.25, 0
        while not stop.is_set():
            frames_before, refused = self.counts["frames"], False
            try:
                self._read(stop)
                reason = "it closed the stream"
            except SourceError as error:
                reason, refused = str(error), isinstance(error, LoginRefused)
            if stop.is_set():
                return
            worked = self.counts["frames"] > frames_before
            refusals = refused + (0 if worked else refusals)
            if refused:
                pause = _FIRST_REFUSAL_SECONDS if refusals == 1 and self.counts["frames"] else REFUSED_SECONDS
                reason += f". So that the account is not locked, the next try is in {pause / 60:g} min"
            else:
                pause = 0.5 if worked else min(2 * pause, LONGEST_RETRY_SECONDS)
            # A long wait is news even if the camera was offline before.
            news = refused or not self.state.startswith("offline")
            if news and self.state != f"offline: {reason}":
                self._on_change(reason)
            self.state = f"offline: {reason}"
            stop.wait(pause)

    def _read(self, stop: threading.Event) -> None:
        self.clock.reconnect()
        handed_at, woke_at = 0.0, -math.inf
        with closing(
            camera_frames(self._source, self.counts, self._trust, self.clock, self._vigil)
        ) as stream:
            for decoded in stream:
                if stop.is_set():
                    return
                if self.state != "online":
                    self.state = "online"
                    self.counts["connections"] += 1
                    self._on_change(None)
                self.counts["frames"] += 1
                now = time.monotonic()
                excused = max(0, _LAG_AFTER_WAKING - _CATCHING_UP * (handed_at - woke_at))
                moment = self.clock.time_of(decoded.stamp, decoded.arrived or now, excused)
                if decoded.still and moment < handed_at + _STILL_SECONDS:
                    continue
                if decoded.arrived:
                    woke_at, excused = moment, max(_LAG_AFTER_WAKING, now - moment + _STILL_SECONDS)
                frame = decoded.as_frame(self.counts["frames"], self.clock.utc(moment), self._view)
                self._hand_over(frame, moment + self.clock.patience + excused)
                handed_at = moment

    def _hand_over(self, frame: Frame, deadline: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < _WAITING_FRAMES, deadline - time.monotonic())
            self.counts["dropped"] += len(self._waiting) == _WAITING_FRAMES
            self._waiting.append(frame)
            self._changed.notify()
