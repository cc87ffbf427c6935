"""Checks a camera's certificate before anything is sent to it."""

import hashlib
import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from stages.reading.decoding import SourceError

TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
_TIMEOUT_SECONDS = 8.0


class Untrusted(SourceError):
    """A camera showed a certificate, with this `fingerprint`, that nothing vouches for."""

    def __init__(self, reason: str, fingerprint: str) -> None:
        super().__init__(
            f"its certificate is not trusted ({reason}), so nothing was sent to it. If that is the camera's "
            f"own certificate, add this line to the camera's settings: fingerprint: sha256:{fingerprint}"
        )
        self.fingerprint = fingerprint


@dataclass(frozen=True)
class Trust:
    """What vouches for a camera: its certificate's SHA-256 in hex, an authority, or else the public ones."""

    fingerprint: str | None = None
    ca_file: Path | None = None

    @property
    def authorities(self) -> str:
        return str(self.ca_file or ssl.get_default_verify_paths().cafile or certifi.where())

    def connect(self, url: str) -> ssl.SSLSocket:
        """Raises Untrusted, or OSError if the camera cannot be reached."""
        try:
            secured = _handshake(url, None if self.fingerprint else self.authorities)
        except ssl.SSLCertVerificationError as error:
            with _handshake(url, None) as secured:
                raise Untrusted(error.verify_message.rstrip("."), _fingerprint(secured)) from None
        if self.fingerprint and (shown := _fingerprint(secured)) != self.fingerprint:
            secured.close()
            raise Untrusted("it is not the one in the settings", shown)
        return secured


def _handshake(url: str, authorities: str | None) -> ssl.SSLSocket:
    parts, context = urlsplit(url), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Older cameras offer none of the few ciphers that Python picks.
    context.set_ciphers("DEFAULT")
    if authorities:
        context.load_verify_locations(authorities)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    plain = socket.create_connection(
        (parts.hostname, parts.port or TLS_PORTS[parts.scheme]), _TIMEOUT_SECONDS
    )
    return context.wrap_socket(plain, server_hostname=parts.hostname)


def _fingerprint(secured: ssl.SSLSocket) -> str:
    return hashlib.sha256(secured.getpeercert(binary_form=True) or b"").hexdigest()


@contextmanager
def tunnel(url: str, trust: Trust) -> Iterator[str]:
    """Gives a plain address on loopback whose connections go on to the camera, each one checked.

    FFmpeg cannot pin a certificate, and most cameras' own name no host or have expired.
    """
    parts, checked, closed = urlsplit(url), [trust.connect(url)], threading.Event()

    def forward(near: socket.socket) -> None:
        with near, suppress(OSError, SourceError), checked.pop() if checked else trust.connect(url) as far:
            _pump(near, far)

    def accept() -> None:
        with listener:
            while not closed.is_set():
                with suppress(OSError):
                    threading.Thread(target=forward, args=(listener.accept()[0],), daemon=True).start()

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(0.2)
    login, at, _ = parts.netloc.rpartition("@")
    near_end = f"{login}{at}127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=accept, daemon=True).start()
    try:
        yield parts._replace(scheme=parts.scheme.removesuffix("s"), netloc=near_end).geturl()
    finally:
        closed.set()
        for unused in checked:
            unused.close()


def _pump(near: socket.socket, far: ssl.SSLSocket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(near, selectors.EVENT_READ)
        selector.register(far, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                source, target = (near, far) if key.fileobj is near else (far, near)
                # A record of TLS's own makes the socket readable, and holds no data.
                source.setblocking(False)
                try:
                    data = source.recv(1 << 16)
                except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
                    continue
                finally:
                    source.setblocking(True)
                if not data:
                    return
                target.sendall(data)
