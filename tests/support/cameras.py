"""Cameras on loopback that mediamtx cannot stand in for, and a way to watch any."""

import hashlib
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler
from types import SimpleNamespace

from stages.files import encode_jpeg
from stages.reading.frame import View
from stages.reading.live import LiveCamera
from tests.support.painted import BLUE, RED, Walker, scene


def digest_fits(header, method, password, algorithm):
    def hashed(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    given = {
        key: quoted or bare for key, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^,\s]*))', header)
    }
    counted = (given.get("nc", ""), given.get("cnonce", ""), "auth") if "qop" in given else ()
    right = hashed(hashed("viewer", "cam", password), "n0nce", *counted, hashed(method, given.get("uri", "")))
    return given.get("response") == right


def http_camera(password=None, algorithm="MD5", fps=7):
    """Serves MJPEG at /video, its present picture at /snap, and otherwise its folder. It notes each login."""

    class Camera(SimpleHTTPRequestHandler):
        logins, sent = [], []

        def do_GET(self):
            login = self.headers.get("Authorization", "")
            self.logins.extend(filter(None, [login]))
            if password and not digest_fits(login, "GET", password, algorithm):
                challenge = f'Digest realm="cam", qop="auth", nonce="n0nce", algorithm={algorithm}'
                self.answer(401, {"WWW-Authenticate": challenge, "Content-Length": 0})
            elif "snap" in self.path:
                jpeg = picture_at(int(time.monotonic() * fps) / fps)
                self.answer(200, {"Content-Type": "image/jpeg", "Content-Length": len(jpeg)}, jpeg)
            elif self.path.startswith("/video"):
                self.answer(200, {"Content-Type": "multipart/x-mixed-replace; boundary=part"})
                with suppress(OSError):
                    self.stream()
            else:
                super().do_GET()

        def answer(self, status, headers, body=b""):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def stream(self):
            began = time.monotonic()
            for index in range(10**6):
                jpeg = picture_at(index / fps)
                time.sleep(max(0, began + index / fps - time.monotonic()))
                self.sent.append(time.time())
                part = b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                self.wfile.write(part % (len(jpeg), jpeg))

        def log_message(self, *_):
            pass

    return Camera


def picture_at(seconds):
    return encode_jpeg(scene([Walker(RED, BLUE)], seconds % 4))


@contextmanager
def watching(address, trust=None, pause=0):
    """Gives a camera with its frames and changes so far. `pause` is the time that each frame takes."""
    seen, stop = SimpleNamespace(frames=[], changes=[]), threading.Event()
    seen.camera = LiveCamera(address, View(), seen.changes.append, trust)

    def consume():
        for frame in filter(None, seen.camera.frames(stop)):
            seen.frames.append(frame)
            time.sleep(pause)

    threading.Thread(target=consume, daemon=True).start()
    try:
        yield seen
    finally:
        stop.set()
