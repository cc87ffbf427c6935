"""Real servers on loopback."""

import base64
import getpass
import hashlib
import json
import os
import shutil
import socket
import subprocess
import time

import pytest

# mediamtx cannot take a colon in a password.
CAMERA_USER, CAMERA_PASSWORD = "viewer", "p@ss#w%41rd/x"


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        folder.mkdir(exist_ok=True)

    def start(self):
        self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(lambda: listening(self.port))
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class RedisServer(Server):
    password = "redis-s3cret"
    options = ()

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --requirepass {self.password}"
        # Uncompressed, so that tests can search its files.
        plain = "--appendfsync", "always", "--rdbcompression", "no"
        return [program("redis-server"), *options.split(), *plain, *self.options]


class MqttBroker(Server):
    user, password = "reid", "mqtt-s3cret@#%:/"
    options = ()

    def command(self):
        passwords = self.folder / "passwords"
        subprocess.run(
            [program("mosquitto_passwd"), "-b", "-c", passwords, self.user, self.password], check=True
        )
        lines = f"listener {self.port} 127.0.0.1", f"password_file {passwords}", f"user {getpass.getuser()}"
        (self.folder / "mosquitto.conf").write_text("\n".join([*lines, *self.options, "log_dest stdout"]))
        return [program("mosquitto"), "-c", "mosquitto.conf"]


def certificate(folder, host="IP:127.0.0.1"):
    """A self-signed one, and its key."""
    files = folder / "certificate.pem", folder / "key.pem"
    options = f"-x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName={host}"
    command = [program("openssl"), "req", *options.split(), "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files


class RtspServer(Server):
    """Anyone may publish. Reading needs CAMERA_USER and CAMERA_PASSWORD."""

    def __init__(self, folder, **settings):
        super().__init__(folder)
        self.publishers, self.settings = [], settings

    def url(self, path):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def command(self):
        hashed = base64.b64encode(hashlib.sha256(CAMERA_PASSWORD.encode()).digest()).decode()
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": CAMERA_USER, "pass": f"sha256:{hashed}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (self.folder / "mediamtx.yml").write_text(json.dumps(settings | self.settings))
        return [program("mediamtx"), "mediamtx.yml"]

    def publish(self, path, video, loop=True, transport="tcp"):
        """Plays an H.264 file at its own pace."""
        options = ["-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1" if loop else "0", "-i", video]
        output = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", transport, self.url(path)]
        self.publishers.append(subprocess.Popen([program("ffmpeg"), *options, *output]))
        return self.publishers[-1]

    def stop(self):
        for publisher in self.publishers:
            publisher.kill()
            publisher.wait()
        super().stop()
