import base64
import re
import select
import socket
import socketserver
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from http.server import SimpleHTTPRequestHandler
from itertools import islice
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import yaml

from pipeline.service.models import camera_trust
from pipeline.settings.loading import settings_for_frames
from stages.reading import connection, live
from stages.reading.clock import LiveClock
from stages.reading.connection import camera_frames
from stages.reading.decoding import SourceError
from stages.reading.trust import Trust, Untrusted
from tests.support.cameras import digest_fits, http_camera, watching
from tests.support.painted import BLUE, RED, Walker, film
from tests.support.runs import pass_time
from tests.support.servers import (
    CAMERA_PASSWORD,
    CAMERA_USER,
    RtspServer,
    certificate,
    free_port,
    listening,
    program,
    wait_until,
)
from tests.support.web import served

OPEN_TO_ALL = {
    "authInternalUsers": [{"user": "any", "permissions": [{"action": "publish"}, {"action": "read"}]}]
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return film(tmp_path_factory.mktemp("clip") / "walk.mp4", [Walker(RED, BLUE)], 4)


def frame_sizes(address, trust=None):
    with closing(camera_frames(address, Counter(), trust)) as frames:
        return [(each.frame.width, each.frame.height) for each in islice(frames, 3)]


def once_published(address, trust=None):
    with watching(address, trust) as seen:
        wait_until(lambda: len(seen.frames) > 2, 30)
    return seen.frames[-1].shape


def segmented(folder, seconds, each):
    options = f"-v error -i {film(folder / 'all.mp4', [], seconds)} -c copy -hls_time {each} -hls_list_size 0"
    subprocess.run([program("ffmpeg"), *options.split(), folder / "all.m3u8"], check=True)


def test_mjpeg_frames_get_the_times_at_which_they_came(tmp_path):
    camera = http_camera("made up@1")
    with (
        served(tmp_path, camera) as url,
        watching(live.with_login(f"{url}/video", "viewer", "made up@1")) as seen,
    ):
        wait_until(lambda: len(seen.frames) >= 20)
    lags = [frame.time - camera.sent[frame.number - 1] for frame in seen.frames[:20]]
    assert np.median(np.diff([frame.time for frame in seen.frames])) == pytest.approx(1 / 7, abs=0.03)
    assert min(lags) > -0.05 and max(lags) < 0.8


@pytest.mark.parametrize("path", ["snap.jpg?%23d", "cgi-bin/snapshot.cgi"])
def test_a_snapshot_address_is_one_camera_that_stays_online(tmp_path, path):
    with served(tmp_path, http_camera()) as url, watching(f"{url}/{path}") as seen:
        wait_until(lambda: len(seen.frames) >= 8)
        assert seen.changes == [None] and not any(frame.smeared for frame in seen.frames)
    assert len({frame.image.tobytes() for frame in seen.frames[:8]}) == 8


def test_a_snapshot_address_that_keeps_failing_goes_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "READ_SECONDS", 0.5)
    with ExitStack() as stack:
        url = stack.enter_context(served(tmp_path, http_camera()))
        with watching(f"{url}/snap") as seen:
            wait_until(lambda: len(seen.frames) > 1)
            stack.close()
            assert wait_until(lambda: seen.changes[1:]) == ["Connection refused"]


def test_hls_loses_no_frame_and_keeps_their_spacing(tmp_path):
    segmented(tmp_path, 20, 2)
    asked = []

    class Growing(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(time.time())
            ready = 1 + int((time.time() - asked[0]) / 2)
            if self.path == "/live.m3u8":
                listed = "".join(f"#EXTINF:2.0,\nall{index}.ts\n" for index in range(ready))
                (tmp_path / "live.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{listed}")
            super().do_GET()

    with served(tmp_path, Growing) as url, watching(f"{url}/live.m3u8", pause=0.02) as seen:
        wait_until(lambda: len(seen.frames) > 65)
    assert seen.camera.counts["dropped"] == 0 and seen.changes == [None]
    steps = np.diff([frame.time for frame in seen.frames])
    assert np.median(steps) == pytest.approx(0.1, abs=0.005) and steps.min() > 0.07
    # The first segment was whole when it was first asked for.
    assert seen.frames[0].time == pytest.approx(asked[0] - 2, abs=1.5)


def test_rtsp_falls_back_to_udp(tmp_path, clip):
    rtp = free_port() // 2 * 2
    ports = {"rtpAddress": f"127.0.0.1:{rtp}", "rtcpAddress": f"127.0.0.1:{rtp + 1}"}
    with RtspServer(tmp_path, rtspTransports=["udp"], **ports, **OPEN_TO_ALL) as server:
        server.publish("cam", clip, transport="udp")
        assert once_published(server.url("cam")) == (200, 320)


def test_rtmp_and_srt_are_read_and_no_process_list_shows_a_passphrase(tmp_path, clip):
    rtmp, srt, passphrase = free_port(), free_port(), "it's-a-passphrase"
    settings = {
        "rtmp": True,
        "rtmpAddress": f"127.0.0.1:{rtmp}",
        "srt": True,
        "srtAddress": f"127.0.0.1:{srt}",
    }
    with RtspServer(
        tmp_path, paths={"cam": {"srtReadPassphrase": passphrase}}, **settings, **OPEN_TO_ALL
    ) as server:
        server.publish("cam", clip)
        assert once_published(f"rtmp://127.0.0.1:{rtmp}/cam") == (200, 320)
        with watching(f"srt://127.0.0.1:{srt}?streamid=read:cam&passphrase={passphrase}") as seen:
            wait_until(lambda: len(seen.frames) > 12, 30)
            commands = [" ".join(child.cmdline()) for child in psutil.Process().children()]
    assert any("concat" in each for each in commands) and not any("passphrase" in each for each in commands)
    assert np.median(np.diff([frame.time for frame in seen.frames])) == pytest.approx(0.1, abs=0.025)


def test_a_silent_srt_source_and_a_missing_ffmpeg_are_explained(monkeypatch):
    program("ffmpeg")
    monkeypatch.setattr(connection, "READ_SECONDS", 0.3)
    with pytest.raises(SourceError, match=r"does not answer|no video"):
        frame_sizes(f"srt://127.0.0.1:{free_port()}")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SourceError, match="needs the ffmpeg program"):
        frame_sizes(f"srt://127.0.0.1:{free_port()}")


def test_sha256_digest_logs_in_over_http_and_rtsp(tmp_path, clip):
    with served(tmp_path, http_camera("s3cret", "SHA-256")) as url:
        assert frame_sizes(live.with_login(f"{url}/video", "viewer", "s3cret")) == [(320, 200)] * 3

    class Doorman(socketserver.BaseRequestHandler):
        def handle(self):
            while request := self.request.recv(9999).decode():
                if digest_fits(request, request.split()[0], "s3cret", "SHA-256"):
                    return self.pass_on(request.encode())
                challenge = 'WWW-Authenticate: Digest realm="cam", nonce="n0nce", algorithm=SHA-256'
                number = re.search(r"CSeq: \d+", request)[0]
                self.request.sendall(f"RTSP/1.0 401 Unauthorized\r\n{number}\r\n{challenge}\r\n\r\n".encode())

        def pass_on(self, first):
            with socket.create_connection(("127.0.0.1", server.port)) as behind, suppress(OSError):
                behind.sendall(first)
                other = {behind: self.request, self.request: behind}
                while data := (ready := select.select(other, (), ())[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with (
        RtspServer(tmp_path, **OPEN_TO_ALL) as server,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Doorman) as door,
    ):
        threading.Thread(target=door.serve_forever, args=(0.02,), daemon=True).start()
        server.publish("cam", clip)
        assert once_published(f"rtsp://viewer:s3cret@127.0.0.1:{door.server_address[1]}/cam") == (200, 320)
        door.shutdown()


def test_a_refused_password_is_left_alone_for_long_even_by_a_recorders_many_channels(tmp_path):
    camera = http_camera("right")
    with served(tmp_path, camera) as url, ExitStack() as stack:
        channels = [
            stack.enter_context(watching(live.with_login(f"{url}/video{n}", "viewer", "wrong")))
            for n in range(8)
        ]
        wait_until(lambda: all(each.changes for each in channels))
        time.sleep(1.2)
        assert len(camera.logins) == 3
        assert all("refused" in each.changes[0] and "in 30 min" in each.changes[0] for each in channels)
        assert frame_sizes(live.with_login(f"{url}/video", "viewer", "right"))
        with pytest.raises(SourceError, match="needs a username"):
            frame_sizes(f"{url}/video")


@pytest.mark.parametrize("path", ["video", "snap", "all.m3u8"])
def test_https_gets_a_password_only_with_a_trusted_certificate(tmp_path, path, monkeypatch):
    segmented(tmp_path, 3, 1)
    files, camera = certificate(tmp_path), http_camera("s3cret")
    with served(tmp_path, camera, files) as url:
        address = live.with_login(f"{url}/{path}", "viewer", "s3cret")
        with pytest.raises(Untrusted, match="self-signed") as refusal:
            frame_sizes(address)
        with pytest.raises(Untrusted, match="not the one in the settings"):
            frame_sizes(address, Trust("0" * 64))
        assert not camera.logins
        for trust in (Trust(refusal.value.fingerprint), Trust(ca_file=files[0])):
            assert frame_sizes(address, trust) == [(320, 200)] * 3
        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        assert frame_sizes(address) == [(320, 200)] * 3


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_a_certificate_for_another_host_is_trusted_by_the_line_that_the_error_gives(tmp_path, clip, scheme):
    (chain, key), port, kind = certificate(tmp_path, "DNS:recorder.invalid"), free_port(), scheme[:4]
    settings = {f"{kind}Encryption": "optional", f"{scheme}Address": f"127.0.0.1:{port}", kind: True}
    settings |= {
        f"{kind}ServerKey": str(key),
        f"{kind}ServerCert": str(chain),
        "rtmpAddress": f"127.0.0.1:{free_port()}",
    }
    with RtspServer(tmp_path, **settings, **OPEN_TO_ALL) as server:
        server.publish("cam", clip)
        wait_until(lambda: listening(port))
        address = f"{scheme}://127.0.0.1:{port}/cam"
        with pytest.raises(Untrusted, match="mismatch"):
            frame_sizes(address, Trust(ca_file=chain))
        with pytest.raises(Untrusted) as refusal:
            frame_sizes(address)
        trust = camera_trust(
            settings_for_frames(
                {
                    "cameras": {
                        "a": {"source": address}
                        | yaml.safe_load(str(refusal.value).partition("settings: ")[2])
                    }
                }
            ).cameras["a"]
        )
        assert once_published(address, trust) == (200, 320)


def timed(arrivals):
    clock = LiveClock()
    return np.array([clock.time_of(stamp, now) for stamp, now in arrivals])


def test_the_clock_follows_stamps_and_never_goes_back():
    arrivals = [(None, 100.0), (0.1, 100.1), (0.2, 100.45), (0.3, 100.46), (-50.0, 100.5), (-49.9, 100.7)]
    assert timed(arrivals).round(3).tolist() == [100, 100.1, 100.2, 100.3, 100.5, 100.6]


@pytest.mark.parametrize("rate", [0.28, 0.85, 0.999, 1.001, 1.2, 3])
def test_stamps_that_run_at_a_wrong_rate_do_not_carry_the_times_off(rate):
    arrivals = np.arange(20_000) / 7
    times = timed(zip(arrivals * rate, arrivals, strict=True))
    assert np.abs(times - arrivals)[80:].max() < 0.6 and np.diff(times)[80:].min() > 0.1


def test_a_backlog_after_waking_keeps_its_stamps():
    stamps = np.arange(300) / 15
    # From the second second, frames wait up to six seconds for their turn.
    arrivals = stamps + np.interp(stamps, (2, 6, 16), (0, 6, 0))
    clock = LiveClock()
    assert [clock.time_of(*pair, 7) for pair in zip(stamps, arrivals, strict=True)] == pytest.approx(stamps)
    assert np.abs(timed(zip(stamps, arrivals, strict=True)) - stamps).max() > 1


def test_frames_follow_the_machines_clock_when_it_is_set(monkeypatch):
    clock = LiveClock()
    before = clock.utc(5)
    pass_time(monkeypatch, -3600)
    assert clock.utc(5.1) == pytest.approx(before - 3599.9, abs=0.2)


def test_a_slow_consumer_loses_the_oldest_frames_and_they_are_counted(tmp_path, rtsp_server):
    rtsp_server.publish("fast", film(tmp_path / "fast.mp4", [], 2, fps=50))
    address = live.with_login(rtsp_server.url("fast"), CAMERA_USER, CAMERA_PASSWORD)
    camera, stop = live.LiveCamera(address, live.View(), lambda _: None), threading.Event()
    frames = filter(None, camera.frames(stop))
    first = next(frames)
    wait_until(lambda: camera.counts["frames"] > first.number + 40)
    later = next(frames)
    stop.set()
    assert later.number > first.number + 25 and later.time > first.time
    assert camera.counts["dropped"] >= 25


def test_an_http_camera_gets_its_password_whole(tmp_path):
    password = "a:b@c#d%41/e f+g"

    class Guarded(SimpleHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                == f"Basic {base64.b64encode(f'viewer:{password}'.encode()).decode()}"
            ):
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

    film(tmp_path / "camera.ts", [], 1)
    with served(tmp_path, Guarded) as url:
        address = live.with_login(f"{url}/camera.ts", "viewer", password)
        assert len(list(camera_frames(address, Counter()))) == 10


def test_a_dead_camera_is_retried_for_ever_with_a_capped_pause():
    pauses, changes = [], []
    stop = SimpleNamespace(is_set=lambda: len(pauses) == 40, wait=pauses.append)
    live.LiveCamera(f"rtsp://127.0.0.1:{free_port()}/a", live.View(), changes.append)._keep_reading(stop)
    assert pauses[:3] == [0.5, 1, 2] and pauses[-1] == max(pauses) == 30 and len(changes) == 1
