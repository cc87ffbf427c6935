"""From a file to checked settings, or to one message with the key, the line and the likely fix."""

import difflib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.digests import digest
from pipeline.settings import schema
from pipeline.settings.document import MAX_BYTES, Document, KeyPath, LineError
from pipeline.settings.rules import MAX_ROUTE, RuleSettings
from pipeline.settings.section import Section
from pipeline.settings.values import time_zone
from stages.errors import InputError, ReidError
from stages.reading.listing import camera_sources
from stages.rules.places import SITE, places_of

_EXAMPLE = "cameras:\n  lobby:\n    source: lobby.mp4"
_MAX_NAME_BYTES = 64
_SECTIONS: dict[str | int, type[Section]] = {
    "cameras": schema.CameraSettings,
    "links": schema.LinkSettings,
    "rules": RuleSettings,
    "detector": schema.DetectorSettings,
    "appearance": schema.AppearanceSettings,
    "gait": schema.GaitSettings,
    "inference": schema.InferenceSettings,
    "gallery": schema.GallerySettings,
    "alerts": schema.ReceiverSettings,
    "console": schema.ConsoleSettings,
}
_OTHER_WORDS = dict.fromkeys(("url", "path", "file", "uri", "src", "video", "stream"), "source") | {
    "user": "username",
    "start": "start_time",
    "masks": "privacy_masks",
    "recorder": "recordings",
    "offset": "clock_offset",
    "rotation": "rotate",
    "aspect": "pixel_aspect",
    "sar": "pixel_aspect",
    "loiters": "dwells",
    "duration": "for",
    "over": "above",
    "verify": "fingerprint",
    "insecure": "fingerprint",
}


class _KeyProblem(Exception):
    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.path, self.key = path, ".".join(part for part in path if isinstance(part, str))


def load_settings(path: Path, sourceless: bool = False) -> schema.Settings:
    """Reads and checks a settings file, or makes the settings for a folder of footage.

    With `sourceless`, cameras need no source, nor to be listed.
    """
    if path.is_dir():
        return settings_from({"cameras": cameras_in(path)}, path.absolute(), str(path), sourceless)
    return settings_in(read_settings_file(path), path, sourceless)


def read_settings_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None


def settings_in(content: bytes, path: Path, sourceless: bool = False) -> schema.Settings:
    """Checks what a settings file holds, or is about to."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than 1 MiB, the limit for a settings file.")
    try:
        document = Document(content)
        return _checked(document, path.absolute().parent, sourceless)
    except LineError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None
    except _KeyProblem as error:
        raise InputError(f"{path}, line {document.line_of(error.path)}: {error.key}: {error}") from None


def settings_for_frames(settings: Path | str | Mapping[str, Any] | None) -> schema.Settings:
    """Reads settings from a file or a dict, for a program that brings its own frames."""
    if isinstance(settings, Path | str):
        return load_settings(Path(settings), sourceless=True)
    return settings_from(settings or {}, Path.cwd(), "settings", sourceless=True)


def settings_from(
    data: Mapping[str, Any], base: Path, label: str, sourceless: bool = False
) -> schema.Settings:
    """Checks settings that are no file's. Their paths start at `base`, and messages call them `label`."""
    try:
        text = json.dumps(dict(data), default=_plain, ensure_ascii=False)
        return _checked(Document(text.encode(errors="replace")), base, sourceless)
    except LineError as error:
        raise InputError(f"{label}: {error}") from None
    except _KeyProblem as error:
        raise InputError(f"{label}: {error.key}: {error}") from None


def cameras_in(folder: Path) -> dict[str, str]:
    """Each camera's source, by a name that is short enough."""
    try:
        sources = camera_sources(folder)
    except ReidError as error:
        raise InputError(f"Cannot tell the cameras: {error}.") from None
    cameras = {}
    for name, source in sources.items():
        start = name.encode(errors="replace")[: _MAX_NAME_BYTES - 13].decode(errors="ignore")
        # Without the dot, a folder named 1 could be taken for a device, and ~1 for a home.
        cameras[name if start == name else f"{start}-{digest(name)}"] = f"./{source}"
    return cameras


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def gallery_at(text: str) -> Path | str:
    """Gives the address that a Redis URL, a path or a live site's settings file stands for."""
    try:
        address = schema.gallery_address(text, Path())
    except ValueError as error:
        raise InputError(f"The gallery's address is wrong: {error}.") from None
    if isinstance(address, Path) and is_settings_file(address):
        return load_settings(address, sourceless=True).live_gallery(address)
    return address


def is_settings_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def check_camera_name(name: str) -> None:
    if not (
        isinstance(name, str)
        and name.strip()
        and name.isprintable()
        and len(name.encode()) <= _MAX_NAME_BYTES
    ):
        raise InputError(f"a camera's name is 1 to {_MAX_NAME_BYTES} bytes of printable text.")


def _checked(document: Document, base: Path, sourceless: bool) -> schema.Settings:
    if not isinstance(document.data, dict):
        raise LineError(1, f"the settings should look like this:\n{_EXAMPLE}")
    # Keys that start with x- hold anchors for the others to share.
    data = _expanded({key: value for key, value in document.data.items() if not key.startswith("x-")}, ())
    if isinstance(data.get("cameras"), list):
        data["cameras"] = _named(data["cameras"], document)
    if isinstance(cameras := data.get("cameras"), dict):
        data["cameras"] = {n: {"source": c} if isinstance(c, str | None) else c for n, c in cameras.items()}
    if isinstance(data.get("alerts"), dict):
        data["alerts"] = [data["alerts"]]
    if unlisted := sourceless and not data.get("cameras"):
        data["cameras"] = {"any": {}}
    for camera in data["cameras"].values() if sourceless and isinstance(data["cameras"], dict) else ():
        if isinstance(camera, dict):
            # Any live source will do, since it is never opened.
            camera["source"] = camera.get("source") or "rtsp://program"
    _share_timezone(data)
    try:
        settings = schema.Settings.model_validate(data, context=base)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better clue.
        raise _explained(min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")) from None
    if unlisted:
        settings = settings.model_copy(update={"cameras": {}})
    else:
        _check_cameras(settings)
        _check_names(settings)
    _check_rules(settings)
    return settings


def _share_timezone(data: dict[str, Any]) -> None:
    """The site's zone holds for each camera and receiver that has none."""
    try:
        time_zone(data.get("timezone") and str(data["timezone"]))
    except ValueError as error:
        raise _KeyProblem(("timezone",), f"{error}.") from None
    for section in (data.get("cameras"), data.get("alerts")):
        for each in section.values() if isinstance(section, dict) else section or ():
            if isinstance(each, dict):
                each["timezone"] = each.get("timezone") or data.get("timezone")


def _expanded(value: Any, path: KeyPath) -> Any:
    """Replaces ${NAME} with that environment variable."""
    if isinstance(value, dict):
        return {key: _expanded(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, (*path, index)) for index, item in enumerate(value)]
    try:
        return value and re.sub(r"\$\{(\w+)\}", lambda match: os.environ[match[1]], value)
    except KeyError as error:
        raise _KeyProblem(path, f"the environment variable {error.args[0]} is not set.") from None


def _named(entries: list[Any], document: Document) -> dict[str, Any]:
    """A list of cameras as a map. An entry is `name: …` with the other keys, `NAME: …`, or just a source."""
    cameras: dict[str, Any] = {}
    for index, entry in enumerate(entries):
        place: KeyPath = ("cameras", index)
        name = f"camera{index + 1}"
        if isinstance(entry, dict) and "name" in entry:
            name = str(entry.pop("name") or name)
        elif isinstance(entry, dict) and len(entry) == 1 and "source" not in entry:
            ((name, entry),) = entry.items()
            place = (*place, name)
        if name in cameras:
            raise _KeyProblem(place, f"the name '{name}' is given twice. Rename or remove one.")
        cameras[name] = entry
        for key in ((), *((key,) for key in (entry if isinstance(entry, dict) else ()))):
            document.lines["cameras", name, *key] = document.line_of((*place, *key))
    return cameras


def _closest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    guess = difflib.get_close_matches(_OTHER_WORDS.get(word, word).lower(), choices, 1)
    return f"Did you mean '{guess[0]}'?" if guess else f"The choices are: {', '.join(choices[:20])}."


def _keys_of(section: type[Section]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _explained(error: Mapping[str, Any]) -> _KeyProblem:
    path, kind = error["loc"], error["type"]
    section = _SECTIONS.get(path[0], schema.Settings)
    if kind == "extra_forbidden":
        word, keys = str(path[-1]), _keys_of(section if len(path) > 1 else schema.Settings)
        if not re.fullmatch(r"[\w -]+", word):
            # Such as `password:secret` inside braces, which must not be shown.
            return _KeyProblem(path[:-1], "a key is not recognised. Put a space after each colon.")
        owners = [name for name, other in _SECTIONS.items() if word in _keys_of(other)]
        misplaced = owners and _OTHER_WORDS.get(word) not in keys
        advice = (
            f"It belongs under {owners[0]}; check its indentation." if misplaced else _closest(word, keys)
        )
        return _KeyProblem(path, f"unknown key. {advice}")
    if kind == "missing" and isinstance(path[-1], str):
        return _KeyProblem(
            path,
            f"this key is required. For example:\n{_EXAMPLE}"
            if path[0] == "cameras"
            else "this key is required.",
        )
    if kind in ("model_type", "dict_type"):
        return _KeyProblem(path, f"expected keys under it, from: {', '.join(_keys_of(section))}.")
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    shapes = {
        "crop": "[left, top, right, bottom] as fractions of the frame, such as [0.5, 0, 1, 1]",
        "privacy_masks": "polygons in fractions of the frame, such as [[[0, 0], [0.2, 0], [0.2, 0.4]]]",
        "zones": "named polygons in fractions of the frame, such as {door: [[0, 0], [0.2, 0], [0.2, 0.4]]}",
        "route": f"2 to {MAX_ROUTE} places in order, such as [dock, corridor/office-door]",
        "topic": "a topic without + or #",
        "between": "two camera names, such as [lobby, dock]",
    }
    if kind != "value_error" and len(path) > 2 and path[2] in shapes:
        message = f"expected {shapes[path[2]]}"
    return _KeyProblem(path, f"{message}.")


def _check_cameras(settings: schema.Settings) -> None:
    seen: dict[str, str] = {}
    live = settings.live
    for name, camera in settings.cameras.items():
        place = ("cameras", name)
        try:
            check_camera_name(name)
        except InputError as error:
            raise _KeyProblem(place, str(error)) from None
        # Names become file names, and many file systems ignore case.
        if seen.setdefault(name.casefold(), name) != name:
            raise _KeyProblem(
                place, f"this name differs from '{seen[name.casefold()]}' only in case. Rename one."
            )
        if live and not camera.live:
            raise _KeyProblem(
                (*place, "source"), "recordings and live cameras cannot share a run. Use two files."
            )


def _check_names(settings: schema.Settings) -> None:
    """Links and rules must name cameras and zones that exist, or they would silently never apply."""
    known = {
        "camera": list(settings.cameras),
        "zone": [z for c in settings.cameras.values() for z in c.zones],
    }
    uses: list[tuple[KeyPath, str, Iterable[str]]] = []
    for index, link in enumerate(settings.links):
        uses.append((("links", index, "between"), "camera", link.between))
    for index, receiver in enumerate(settings.alerts):
        uses.append((("alerts", index, "cameras"), "camera", receiver.cameras))
        uses.append((("alerts", index, "zones"), "zone", receiver.zones))
    for path, kind, names in uses:
        for name in names:
            if name not in known[kind]:
                advice = _closest(name, known[kind]) if known[kind] else "Draw it under a camera's zones."
                raise _KeyProblem(path, f"there is no {kind} '{name}'. {advice}")


def _check_rules(settings: schema.Settings) -> None:
    places = list(places_of({name: camera.zones for name, camera in settings.cameras.items()}))
    for name, rule in settings.rules.items():
        path = "rules", name, rule.kind
        if not (name.strip() and name.isprintable() and len(name.encode()) <= _MAX_NAME_BYTES):
            raise _KeyProblem(path[:2], f"a rule's name is 1 to {_MAX_NAME_BYTES} bytes of printable text.")
        if SITE in rule.places and SITE in settings.cameras and len(settings.cameras) > 1:
            raise _KeyProblem(path, f"'{SITE}' is both the whole site and a camera. Rename the camera.")
        for place in rule.places:
            # Where no cameras are listed, any may come, but none has zones.
            if place not in places and (settings.cameras or "/" in place):
                raise _KeyProblem(path, f"there is no place '{place}'. {_likely_place(place, places)}")
    for index, receiver in enumerate(settings.alerts):
        for name in (each for each in receiver.rules if each not in settings.rules):
            advice = (
                _closest(name, settings.rules) if settings.rules else "Write it under the top-level rules."
            )
            raise _KeyProblem(("alerts", index, "rules"), f"there is no rule '{name}'. {advice}")
        reachable = settings.console.url or (settings.live and settings.console.enabled)
        if receiver.pictures and receiver.kind in ("http", "redis") and not reachable:
            raise _KeyProblem(
                ("alerts", index, "pictures"), "links to pictures need the console. Set console.url."
            )


def _likely_place(place: str, places: list[str]) -> str:
    camera = place.rpartition("/")[0]
    if owners := [each for each in places if each.endswith(f"/{place}")]:
        return f"A zone goes with its camera. Did you mean '{owners[0]}'?"
    if (
        camera
        and (camera in places or places == [SITE])
        and not any(each.startswith(f"{camera}/") for each in places)
    ):
        return f"Draw it under the zones of the camera {camera}."
    return _closest(place, places)
