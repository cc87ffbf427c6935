"""Live cameras: RTSP, HTTP and local devices."""

import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from urllib.parse import quote, urlsplit

import av
from av.container import InputContainer

from stages.reading.decoding import Decoded, SourceError, decode
from stages.reading.frame import Frame, View

OPEN_SECONDS = READ_SECONDS = 8.0
LONGEST_RETRY_SECONDS = 30.0
_WAITING_FRAMES = 12
# A stream whose own clock falls this far behind ours is anchored again.
_LONGEST_DRIFT = 5.0


def with_login(url: str, username: str | None, password: str | None) -> str:
    if username is None:
        return url
    parts = urlsplit(url)
    login = f"{quote(username, safe='')}:{quote(password or '', safe='')}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def camera_frames(source: str | int, counts: Counter[str]) -> Generator[Decoded, None, None]:
    """One connection to a URL or a device number. Raises SourceError."""
    try:
        with _open(source) as container:
            yield from decode(container, counts)
        return
    except av.FFmpegError as error:
        reason = _reason(error)
    # Raised out here because the original error, which would be chained, holds the password.
    raise SourceError(reason)


def _open(source: str | int) -> InputContainer:
    if isinstance(source, str):
        options = {"rtsp_transport": "tcp", "analyzeduration": "1000000"}
        return av.open(
            source, options=options, timeout=(OPEN_SECONDS, READ_SECONDS), metadata_errors="replace"
        )
    if sys.platform == "darwin":
        return av.open(str(source), format="avfoundation", options={"framerate": "30"})
    if sys.platform == "win32":
        return av.open(str(source), format="vfwcap")
    return av.open(f"/dev/video{source}", format="v4l2")


def _reason(error: av.FFmpegError) -> str:
    if isinstance(error, av.error.HTTPUnauthorizedError):
        return "it refused the username or password"
    if isinstance(error, av.error.ExitError | av.error.InvalidDataError):
        return "it sends no video"
    return str(error.strerror)


class LiveClock:
    """Anchors a stream's timestamps to UTC. Times only ever advance."""

    def __init__(self) -> None:
        self._offset: float | None = None
        self._last = 0.0

    def reconnect(self) -> None:
        self._offset = None

    def time_of(self, stamp: float | None, now: float) -> float:
        if stamp is not None:
            # No frame comes from the future, so the smallest delay seen is nearest the truth.
            if self._offset is None or not 0 <= now - (stamp + self._offset) < _LONGEST_DRIFT:
                self._offset = now - stamp
            now = stamp + self._offset
        self._last = max(now, self._last + 1e-3)
        return self._last


class LiveCamera:
    """Reads on a thread of its own and reconnects for ever. A slow consumer loses the oldest frames.

    `on_change` is told None when frames start to come, and the reason when they stop.
    """

    def __init__(self, source: str | int, view: View, on_change: Callable[[str | None], None]) -> None:
        self._source, self._view, self._on_change = source, view, on_change
        self.counts: Counter[str] = Counter()
        self.state = "connecting"
        self._waiting: deque[Frame] = deque(maxlen=_WAITING_FRAMES)
        self._arrived = threading.Condition()
        self._clock = LiveClock()

    def frames(self, stop: threading.Event) -> Iterator[Frame | None]:
        """Frames until `stop` is set, and None for each half second without one."""
        threading.Thread(target=self._keep_reading, args=(stop,), daemon=True).start()
        while not stop.is_set():
            with self._arrived:
                self._arrived.wait_for(lambda: self._waiting, timeout=0.5)
                frame = self._waiting.popleft() if self._waiting else None
            yield frame

    def _keep_reading(self, stop: threading.Event) -> None:
        pause = 0.25
        while not stop.is_set():
            frames_before = self.counts["frames"]
            try:
                self._read(stop)
                reason = "it closed the stream"
            except SourceError as error:
                reason = str(error)
            if stop.is_set():
                return
            if not self.state.startswith("offline"):
                self._on_change(reason)
            self.state = f"offline: {reason}"
            pause = 0.5 if self.counts["frames"] > frames_before else min(2 * pause, LONGEST_RETRY_SECONDS)
            stop.wait(pause)

    def _read(self, stop: threading.Event) -> None:
        self._clock.reconnect()
        with closing(camera_frames(self._source, self.counts)) as stream:
            for decoded in stream:
                if stop.is_set():
                    return
                if self.state != "online":
                    self.state = "online"
                    self.counts["connections"] += 1
                    self._on_change(None)
                self.counts["frames"] += 1
                moment = self._clock.time_of(decoded.frame.time, time.time())
                frame = decoded.as_frame(self.counts["frames"], moment, self._view)
                with self._arrived:
                    self.counts["dropped"] += len(self._waiting) == _WAITING_FRAMES
                    self._waiting.append(frame)
                    self._arrived.notify()
