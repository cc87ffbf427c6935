"""The kinds of value in cams.yaml, each from the text that was typed."""

import math
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator
from tzlocal import get_localzone_name

Item = TypeVar("Item")

LIVE_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LARGEST_OFFSET = 100 * 365 * 86400


def duration_seconds(text: Any) -> float:
    if text == "forever":
        return float("inf")
    pattern = r"(\d+(?:\.\d+)?) *([smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)"
    match = re.fullmatch(pattern, str(text).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("give a time with its unit, such as 30m, 12h or 7d, or forever")
    return float(match[1]) * _UNIT_SECONDS[match[2][0]]


def _offset_seconds(text: Any) -> float:
    sign, amount = re.fullmatch(r"\s*([+-]?)(.*?)\s*", str(text), re.DOTALL).groups()  # type: ignore[union-attr]
    try:
        seconds = float(amount) if re.fullmatch(r"\d+(\.\d+)?", amount) else duration_seconds(amount)
    except ValueError:
        seconds = math.inf
    if seconds > _LARGEST_OFFSET:
        raise ValueError("give the seconds to add to the recorder's clock, or a time such as -90s or +1h")
    return -seconds if sign == "-" else seconds


def time_zone(text: str | None) -> tzinfo | None:
    """Looks up a time zone. None stands for this machine's."""
    try:
        if text and text[0] in "+-":
            return datetime.strptime(text, "%z").tzinfo
        return ZoneInfo(text) if text else None
    except (ValueError, KeyError, OSError):
        raise ValueError(
            "give a zone's name, such as Europe/Berlin or UTC, or an offset such as +01:00"
        ) from None


def local_zone() -> str | None:
    """The name of this machine's time zone. In a container, the name on file is often not the one in use."""
    with suppress(KeyError, ValueError):
        name = get_localzone_name() or "UTC"
        if datetime.now(ZoneInfo(name)).utcoffset() == datetime.now().astimezone().utcoffset():
            return name
    return None


def _checked_zone(text: str) -> str:
    time_zone(text)
    return text


def _hours(text: Any) -> tuple[int, int]:
    """From and to, in minutes of the day."""
    clock = r"\s*([01]?\d|2[0-4]):([0-5]\d)\s*"
    if not (match := re.fullmatch(f"{clock}[-–]{clock}", str(text))):
        raise ValueError("give the hours like 22:00-06:00")
    return 60 * int(match[1]) + int(match[2]), 60 * int(match[3]) + int(match[4])


def _clockwise(text: Any) -> int:
    if not re.fullmatch(r"[+-]?(0|90|180|270)°?", str(text).strip()):
        raise ValueError("give the degrees clockwise that make the picture upright: 90, 180 or 270")
    return int(str(text).strip().removesuffix("°")) % 360


def _pixel_aspect(text: Any) -> float:
    number = r"\s*(\d{1,5}(?:\.\d+)?)\s*"
    match = re.fullmatch(f"{number}(?:[:/]{number})?", str(text))
    if not match or not 0.25 <= (aspect := float(match[1]) / (float(match[2] or 1) or math.inf)) <= 4:
        raise ValueError("give a pixel's width over its height, from 0.25 to 4, such as 2 or 12:11")
    return aspect


def _fingerprint(text: Any) -> str:
    digits = re.sub(r"^sha-?256( fingerprint)?|[\s:=]", "", str(text).strip().lower())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise ValueError(
            "give the certificate's SHA-256, as `reid doctor` shows it: sha256: and 64 hex digits"
        )
    return digits


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def iso_moment(text: Any) -> datetime:
    try:
        return datetime.fromisoformat(str(text).upper())
    except ValueError:
        raise ValueError("give an ISO 8601 time, such as 2026-03-01T08:30:00+01:00") from None


def _ordered(crop: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if crop[0] >= crop[2] or crop[1] >= crop[3]:
        raise ValueError("a crop is [left, top, right, bottom], with left < right and top < bottom")
    return crop


def clean_url(url: str) -> str:
    """Escapes a login that was typed with @, #, / or ? in it."""
    scheme, _, rest = url.partition("://")
    login, at, place = rest.rpartition("@")
    # An @ further on, in a path or query after host:port, is no login. Nor has SRT any.
    if at and scheme.lower() != "srt" and not re.match(r"[^:@/]+(:\d+)?/[^:]*$", login):
        rest = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1)) + at + place
    url = f"{scheme.lower()}://{rest}"
    try:
        if urlsplit(url).hostname and urlsplit(url).port != 0:
            return url
    except ValueError:
        pass
    raise ValueError(f"this is not a valid address; it should look like {scheme}://host:port/path")


def public_url(url: str) -> str:
    """The scheme, host and port alone. Cameras put passwords in the path and query too."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def local_path(text: str, base: Path) -> Path:
    """Relative paths start at `base`. Backslashes separate folders unless a file has them in its name."""
    literal = base / Path(text).expanduser()
    return literal if literal.exists() else base / Path(text.replace("\\", "/")).expanduser()


Fraction = Annotated[float, Field(ge=0, le=1)]
Crop = Annotated[tuple[Fraction, Fraction, Fraction, Fraction], AfterValidator(_ordered)]
Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Field(min_length=3)]
Duration = Annotated[float, PlainValidator(duration_seconds)]
Moment = Annotated[datetime, BeforeValidator(iso_moment)]
Offset = Annotated[float, PlainValidator(_offset_seconds)]
Rotation = Annotated[int, PlainValidator(_clockwise)]
PixelAspect = Annotated[float, PlainValidator(_pixel_aspect)]
Fingerprint = Annotated[str, PlainValidator(_fingerprint)]
Zone = Annotated[str, AfterValidator(_checked_zone)]
Hours = Annotated[tuple[int, int], PlainValidator(_hours)]
Several = Annotated[tuple[Item, ...], BeforeValidator(_one_or_more)]
