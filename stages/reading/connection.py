"""One connection to a live camera: RTSP, HTTP, HLS, RTMP, SRT, a snapshot address or a local device."""

import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from stages.reading.clock import LiveClock
from stages.reading.decoding import Decoded, SourceError, checksum, video_stream
from stages.reading.logins import LoginRefused, logging_in, refusal
from stages.reading.skimming import skim
from stages.reading.trust import TLS_PORTS, Trust, tunnel
from stages.reading.vigil import Vigil

OPEN_SECONDS = READ_SECONDS = 8.0
# A playlist is silent for as long as a segment lasts.
_PLAYLIST_SECONDS = 30.0
_SNAPSHOT_SECONDS, _UNCHANGED_SNAPSHOT_SECONDS = 0.1, 1.0
_OPTIONS = {
    "rtsp_flags": "prefer_tcp",
    "analyzeduration": "1000000",
    "fpsprobesize": "0",
    "live_start_index": "-1",
    # Otherwise an escape in the address of a .jpg is taken for a frame's number.
    "pattern_type": "none",
    "tls_verify": "1",
}


def camera_frames(
    source: str | int,
    counts: Counter[str],
    trust: Trust | None = None,
    clock: LiveClock | None = None,
    vigil: Callable[[], Vigil] | None = None,
) -> Generator[Decoded, None, None]:
    """Gives frames until the camera closes its stream. Raises SourceError."""
    trust, clock, frames = trust or Trust(), clock or LiveClock(), 0
    with closing(_stream(source, counts, trust, clock, vigil)) as stream:
        for decoded in stream:
            frames += 1
            yield decoded
    if frames == 1 and str(source).startswith("http"):
        yield from _snapshots(str(source), counts, trust, checksum(decoded.frame))


def _snapshots(url: str, counts: Counter[str], trust: Trust, last: int) -> Iterator[Decoded]:
    """Asks again and again for a camera's present picture. It is offline only once it keeps failing."""
    asked = answered = shown = time.monotonic()
    while True:
        time.sleep(max(0, asked + _SNAPSHOT_SECONDS - time.monotonic()))
        asked = time.monotonic()
        try:
            with closing(_stream(url, counts, trust, LiveClock())) as stream:
                if (decoded := next(stream, None)) is None:
                    raise SourceError("it sends no video")
        except SourceError as error:
            if isinstance(error, LoginRefused) or asked > answered + READ_SECONDS:
                raise
            continue
        answered, picture = time.monotonic(), checksum(decoded.frame)
        # A picture that comes twice would make everyone seem to stop and start.
        if picture != last or answered > shown + _UNCHANGED_SNAPSHOT_SECONDS:
            last, shown = picture, answered
            yield replace(decoded, stamp=None)


def _stream(
    source: str | int,
    counts: Counter[str],
    trust: Trust,
    clock: LiveClock,
    vigil: Callable[[], Vigil] | None = None,
) -> Generator[Decoded, None, None]:
    with logging_in(str(source)) as admitted:
        try:
            with ExitStack() as stack:
                container = stack.enter_context(_open(source, trust, stack))
                admitted()
                stamped, packets = _has_stamps(container), container.demux(video_stream(container))
                packets = clock.watch(packets, container.format.name == "hls") if stamped else packets
                for decoded in skim(container, counts, packets, vigil if stamped else None):
                    yield decoded if stamped else replace(decoded, stamp=None)
            return
        except (av.FFmpegError, OSError) as error:
            failure = _failure(error, str(source), trust)
        # Raised out here because the original error, which would be chained, holds the password.
        raise failure


def _has_stamps(container: InputContainer) -> bool:
    """For bare pictures FFmpeg invents stamps, at 25 a second."""
    bare = container.format.flags & av.format.Flags.no_timestamps.value
    return not (bare or container.format.name.endswith(("pipe", "image2")))


def _open(source: str | int, trust: Trust, stack: ExitStack) -> InputContainer:
    if isinstance(source, int):
        if sys.platform == "darwin":
            return av.open(str(source), format="avfoundation", options={"framerate": "30"})
        if sys.platform == "win32":
            return av.open(str(source), format="vfwcap")
        return av.open(f"/dev/video{source}", format="v4l2")
    parts, options = urlsplit(source), _OPTIONS | {"ca_file": trust.authorities}
    if parts.scheme == "srt":
        return av.open(stack.enter_context(_srt_relay(source)), "r", format="mpegts", options=options)
    playlist, fetch = "m3u8" in source.lower(), None
    if parts.scheme == "https" and playlist and not trust.fingerprint:
        from stages.reading.playlists import fetcher

        fetch = stack.enter_context(fetcher(trust.authorities, READ_SECONDS))
        options["http_persistent"] = "0"
    elif parts.scheme in TLS_PORTS and trust != Trust():
        source = stack.enter_context(tunnel(source, trust))
        options["headers"] = f"Host: {parts.netloc.rpartition('@')[2]}\r\n"
    timeout = OPEN_SECONDS, _PLAYLIST_SECONDS if playlist else READ_SECONDS
    return av.open(source, "r", options=options, timeout=timeout, io_open=fetch)


@contextmanager
def _srt_relay(url: str) -> Iterator[socket.SocketIO]:
    """PyAV is built without SRT, so the ffmpeg program receives it."""
    if (program := shutil.which("ffmpeg")) is None:
        raise SourceError("SRT needs the ffmpeg program. On Debian or Ubuntu: apt install ffmpeg")
    reading = "-v quiet -protocol_whitelist pipe,srt,udp -safe 0 -analyzeduration 1 -f concat -i pipe:0"
    writing = "-map 0:v:0 -c copy -flush_packets 1 -f mpegts pipe:1"
    # The address goes in on stdin, so that no process list shows a passphrase.
    quoted = "".join(url.splitlines()).replace("'", r"'\''")
    script = f"file '{quoted}'\noption analyzeduration 1000000\noption scan_all_pmts 0\n"
    near, far = socket.socketpair()
    with near, near.makefile("rb", 0) as video:
        with far:
            command = [program, *reading.split(), *writing.split()]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=far.fileno(), start_new_session=True
            )
        try:
            assert process.stdin
            with process.stdin:
                process.stdin.write(script.encode())
            near.settimeout(READ_SECONDS)
            yield video
        finally:
            process.kill()
            process.wait()


def _failure(error: Exception, url: str, trust: Trust) -> SourceError:
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return refusal(url)
    if urlsplit(url).scheme in TLS_PORTS:
        # FFmpeg calls a bad certificate an input/output error.
        try:
            with suppress(OSError):
                trust.connect(url).close()
        except SourceError as untrusted:
            return untrusted
    if isinstance(error, av.error.ExitError | av.error.InvalidDataError | av.error.EOFError):
        return SourceError("it sends no video")
    return SourceError(getattr(error, "strerror", None) or "it does not answer")
