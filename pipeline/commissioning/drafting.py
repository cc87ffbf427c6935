"""Drafts a site's settings from the addresses, files and folders that a user names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import yaml

from pipeline.commissioning.onvif import stream_addresses
from pipeline.service.footage import Footage
from pipeline.service.models import camera_address, camera_trust
from pipeline.settings import CameraSettings
from pipeline.settings.loading import cameras_in, settings_from
from pipeline.settings.values import clean_url, public_url
from stages.errors import InputError
from stages.reading.connection import camera_frames
from stages.reading.decoding import SourceError
from stages.reading.listing import VIDEO_SUFFIXES
from stages.reading.logins import with_login
from stages.reading.trust import Trust, Untrusted

Entry = dict[str, Any]
Result = TypeVar("Result")

_HOST = re.compile(r"(.+@)?(\d+(\.\d+){3}|\[[\da-fA-F:]+\]|[\w-]+(\.[\w-]+)*)(:\d+)?")
_HEADER = "# Every key is described in docs/settings.md. `reid doctor` grades the cameras.\n"


@dataclass(frozen=True)
class Draft:
    """Collects cameras for the settings file at `file`.

    Attributes:
        username, password: for addresses that hold no login.
        trusts: says whether the certificate with this fingerprint is the camera's at this address.
    """

    file: Path
    username: str | None
    password: str
    trusts: Callable[[str, str], bool]

    def cameras(self, sources: Sequence[str]) -> dict[str, Entry]:
        """Each source may start with NAME=."""
        cameras: dict[str, Entry] = {}
        for text in sources:
            named = None if Path(text[:255]).exists() else re.fullmatch(r"([^=:/@\\]+)=(.+)", text.strip())
            name, source = named.groups() if named else (None, text.strip())
            found = list(self._entries(source))
            for own, entry in found:
                wanted = f"{name}-{own}" if name and own and len(found) > 1 else name or own
                cameras[_unused(wanted, len(found) > 1 and not own, cameras)] = entry
        self._checked(cameras)
        # Paths lead from there.
        self.file.parent.mkdir(parents=True, exist_ok=True)
        return cameras

    def try_camera(self, entry: Entry) -> str:
        """Says what the camera gives, or raises SourceError. A certificate that the user trusts is added."""
        return self._trusting(entry, lambda: _first_frame(self._checked({"camera": entry})["camera"]))

    def write(self, cameras: dict[str, Entry]) -> None:
        """For its owner only, since it may hold passwords."""
        text = _HEADER + yaml.safe_dump({"cameras": cameras}, sort_keys=False, allow_unicode=True, width=1000)
        partial = self.file.with_name(f".{self.file.name}.part")
        partial.touch(0o600)
        partial.write_text(text, encoding="utf-8")
        partial.replace(self.file)

    def _checked(self, cameras: dict[str, Entry]) -> dict[str, CameraSettings]:
        return settings_from({"cameras": cameras}, self.file.absolute().parent, "Cannot use this").cameras

    def _entries(self, source: str) -> Iterator[tuple[str | None, Entry]]:
        path = Path(source).expanduser()
        if "://" in source:
            yield from self._at_address(source)
        elif source.removeprefix("/dev/video").isdecimal() and not (path.is_dir() or path.is_file()):
            yield None, {"source": source}
        elif path.is_dir():
            yield from ((name, self._local(path / own)) for name, own in cameras_in(path).items())
        elif path.exists() or "*" in source:
            yield path.stem if path.exists() else None, self._local(path)
        elif _HOST.fullmatch(source) and path.suffix.lower() not in VIDEO_SUFFIXES:
            yield from self._at_address(f"http://{source}", onvif=True)
        else:
            raise InputError(f"{source.rpartition('@')[2]} is no file, folder or address.")

    def _local(self, path: Path) -> Entry:
        return {"source": f"./{os.path.relpath(path, self.file.parent)}".replace("./../", "../", 1)}

    def _at_address(self, typed: str, onvif: bool = False) -> Iterator[tuple[None, Entry]]:
        try:
            url = urlsplit(clean_url(re.sub("(?i)^onvif:", "http:", typed)))
        except ValueError as error:
            raise InputError(f"Cannot use an address: {error}.") from None
        username, password = (
            (unquote(url.username), unquote(url.password or "") or self.password)
            if url.username
            else (self.username, self.password)
        )
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
        addresses, service = [url.geturl()], {"source": url.geturl()}
        is_service = url.path.lower().endswith("/onvif/device_service")
        bare = url.scheme in ("http", "https") and not url.path.strip("/") and not url.query
        if onvif or is_service or bare or typed.lower().startswith("onvif:"):
            asked = (
                url.geturl() if url.path.strip("/") else url._replace(path="/onvif/device_service").geturl()
            )
            try:
                addresses = self._trusting(
                    service,
                    lambda: stream_addresses(
                        asked, username, password, Trust(service.get("fingerprint", "")[7:] or None)
                    ),
                )
            except SourceError as error:
                # Some cameras give their video at the bare address.
                if onvif or not bare or "ONVIF" not in str(error) or typed.lower().startswith("onvif:"):
                    raise SourceError(f"Cannot ask {public_url(asked)} for its streams: {error}.") from None
        yield from ((None, _with_login(each, username, password)) for each in addresses)

    def _trusting(self, entry: Entry, attempt: Callable[[], Result]) -> Result:
        try:
            return attempt()
        except Untrusted as error:
            if not self.trusts(public_url(entry["source"]), error.fingerprint):
                raise
            entry["fingerprint"] = f"sha256:{error.fingerprint}"
        return attempt()


def _with_login(address: str, username: str | None, password: str) -> Entry:
    if username is None:
        return {"source": address}
    # As a value, ${NAME} would stand for an environment variable.
    if "${" in username + password:
        return {"source": with_login(address, username, password)}
    return {"source": address, "username": username, "password": password}


def _unused(name: str | None, numbered: bool, taken: dict[str, Entry]) -> str:
    names = (f"{name}-{n}" if name else f"camera{n}" for n in count(1 if numbered or not name else 2))
    used = {each.casefold() for each in taken}
    if name and not numbered and name.casefold() not in used:
        return name
    return next(each for each in names if each.casefold() not in used)


def _first_frame(camera: CameraSettings) -> str:
    if not camera.live:
        return f"{len(Footage.of(camera).open().segments)} file(s)"
    with closing(camera_frames(camera_address(camera), Counter(), camera_trust(camera))) as frames:
        if (decoded := next(frames, None)) is None:
            raise SourceError("it sends no video")
    return f"{decoded.frame.width}×{decoded.frame.height}"
