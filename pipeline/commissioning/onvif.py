"""Asks an ONVIF camera or recorder for the addresses of its streams."""

import base64
import hashlib
import secrets
import ssl
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import httpx

from stages.reading.decoding import SourceError
from stages.reading.logins import LoginRefused
from stages.reading.trust import Trust, tunnel

_TIMEOUT_SECONDS, _MOST_BYTES = 8, 1 << 22
# The smallest stream with this many rows is taken. It is cheaper than the main one, and nearly as good.
_ENOUGH_ROWS = 480
_DEVICE, _MEDIA, _SCHEMA = (
    f"http://www.onvif.org/ver10/{each}" for each in ("device/wsdl", "media/wsdl", "schema")
)
_WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
_RTSP = (
    f'<StreamSetup><Stream xmlns="{_SCHEMA}">RTP-Unicast</Stream>'
    f'<Transport xmlns="{_SCHEMA}"><Protocol>RTSP</Protocol></Transport></StreamSetup>'
)


def stream_addresses(url: str, username: str | None, password: str, trust: Trust) -> list[str]:
    """Gives one address for each lens or channel of the device service at `url`. Raises SourceError."""
    with ExitStack() as stack:
        try:
            near = stack.enter_context(tunnel(url, trust)) if url.startswith("https") else url
        except OSError as error:
            raise SourceError(error.strerror or "it does not answer") from None
        # No proxy, and no certificates, since the tunnel has those in hand.
        client = httpx.Client(
            timeout=_TIMEOUT_SECONDS, trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        device = _Device(stack.enter_context(client), near, username, password)
        return [_on_host(each, urlsplit(url).netloc) for each in device.streams()]


def _on_host(address: str, netloc: str) -> str:
    """A device behind a router gives an address of its own network. The password goes to no other host."""
    parts, host = urlsplit(address), netloc.rpartition(":")[0] if urlsplit(f"//{netloc}").port else netloc
    try:
        return parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host).geturl()
    except ValueError:
        raise SourceError("it gave a stream's address that is not valid") from None


class _Device:
    def __init__(self, client: httpx.Client, url: str, username: str | None, password: str) -> None:
        self._client, self._url, self._username, self._password = client, urlsplit(url), username, password
        self._ahead = timedelta()
        if username:
            client.auth = httpx.DigestAuth(username, password)

    def streams(self) -> list[str]:
        self._ahead = self._clock_ahead()
        services = self._ask(self._url.path, _DEVICE, "GetCapabilities", "<Category>All</Category>")
        media = urlsplit(services.findtext(".//{*}Media/{*}XAddr", "").strip()).path or self._url.path
        by_source = defaultdict(list)
        for profile in self._ask(media, _MEDIA, "GetProfiles").iterfind(".//{*}Profiles"):
            rows = profile.findtext("{*}VideoEncoderConfiguration/{*}Resolution/{*}Height", "").strip()
            source = profile.findtext("{*}VideoSourceConfiguration/{*}SourceToken")
            if rows.isdecimal() or source:
                by_source[source].append((int(rows) if rows.isdecimal() else 0, profile.get("token", "")))
        addresses = []
        for profiles in by_source.values():
            _, token = min((each for each in profiles if each[0] >= _ENOUGH_ROWS), default=max(profiles))
            answer = self._ask(
                media, _MEDIA, "GetStreamUri", f"{_RTSP}<ProfileToken>{escape(token)}</ProfileToken>"
            )
            addresses.append(answer.findtext(".//{*}Uri", "").strip())
        if not any(addresses):
            raise SourceError("it lists no video stream over ONVIF")
        return list(filter(None, addresses))

    def _clock_ahead(self) -> timedelta:
        """A login is refused unless its time is near the camera's, which is often wrong."""
        clock = self._ask(self._url.path, _DEVICE, "GetSystemDateAndTime", signed=False).find(
            ".//{*}UTCDateTime"
        )
        names = "Year", "Month", "Day", "Hour", "Minute", "Second"
        try:
            parts = [int(clock.findtext(f".//{{*}}{name}", "")) for name in names if clock is not None]
            return datetime(*parts, tzinfo=UTC) - datetime.now(UTC)  # type: ignore[misc, arg-type]
        except (TypeError, ValueError):
            return timedelta()

    def _ask(
        self, path: str, service: str, action: str, inner: str = "", signed: bool = True
    ) -> ElementTree.Element:
        header = self._username_token() if signed and self._username else ""
        body = (
            f'<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header>{header}</s:Header>'
            f'<s:Body><{action} xmlns="{service}">{inner}</{action}></s:Body></s:Envelope>'
        )
        kind = {"content-type": f'application/soap+xml; charset=utf-8; action="{service}/{action}"'}
        content = b""
        try:
            with self._client.stream(
                "POST", self._url._replace(path=path).geturl(), content=body, headers=kind
            ) as answer:
                for part in answer.iter_bytes():
                    if len(content := content + part) > _MOST_BYTES:
                        raise SourceError("its ONVIF answer is larger than 4 MB")
        except httpx.HTTPError as error:
            raise SourceError(f"it does not answer over ONVIF ({type(error).__name__})") from None
        if answer.status_code in (401, 403) or b"NotAuthorized" in content:
            if not signed and not self._username:
                return ElementTree.Element("none")
            raise LoginRefused() if self._username else SourceError("it needs a username and a password")
        try:
            if answer.is_success:
                return ElementTree.fromstring(content)
        except ElementTree.ParseError:
            pass
        raise SourceError(
            f"it gave no ONVIF answer (status {answer.status_code}). Turn ONVIF on, "
            "give its ONVIF port, or give its stream's address"
        )

    def _username_token(self) -> str:
        """WS-Security's proof of the password, which is not sent itself."""
        nonce, created = secrets.token_bytes(16), f"{datetime.now(UTC) + self._ahead:%Y-%m-%dT%H:%M:%SZ}"
        proof = hashlib.sha1(nonce + created.encode() + self._password.encode()).digest()
        return (
            f'<Security xmlns="{_WSS}-wssecurity-secext-1.0.xsd"><UsernameToken>'
            f"<Username>{escape(self._username or '')}</Username>"
            f'<Password Type="{_WSS}-username-token-profile-1.0#PasswordDigest">'
            f"{base64.b64encode(proof).decode()}</Password>"
            f'<Nonce EncodingType="{_WSS}-soap-message-security-1.0#Base64Binary">'
            f"{base64.b64encode(nonce).decode()}</Nonce>"
            f'<Created xmlns="{_WSS}-wssecurity-utility-1.0.xsd">{created}</Created>'
            "</UsernameToken></Security>"
        )
