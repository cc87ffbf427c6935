"""Reads a camera's zones and masks, and saves new ones in the site's settings file."""

import secrets
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

from pydantic import Field

from pipeline.gallery import codec, tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import NotFound
from pipeline.monitoring import CameraHealth
from pipeline.service.gallery_service import GalleryService
from pipeline.service.status import shapes_digest, site_status
from pipeline.service.views import JsonObject
from pipeline.settings import Settings
from pipeline.settings.loading import load_settings, read_settings_file, settings_in
from pipeline.settings.rewriting import with_shapes
from pipeline.settings.section import Section
from pipeline.settings.values import Polygon
from stages.errors import InputError

_KEYS = "zones", "privacy_masks"
_saving = threading.Lock()


class Shapes(Section):
    zones: dict[str, Polygon] = Field(max_length=100)
    privacy_masks: tuple[Polygon, ...] = Field(max_length=100)


def shapes_view(
    service: GalleryService, file: Path | None, camera: str, running: Mapping[str, CameraHealth]
) -> JsonObject:
    """The file's shapes, or without one the gallery's. `in_effect` says whether the run has taken them up."""
    status, known = site_status(service.store, running), read_profile(service.store).cameras.get(camera)
    if known is None:
        raise NotFound(f"There is no camera '{camera}'.")
    recorded, problem = (
        {"zones": known.get("zones", {}), "privacy_masks": known.get("privacy_masks", [])},
        None,
    )
    try:
        saved = _shapes_in(load_settings(file, sourceless=True), camera) if file else recorded
    except InputError as error:
        saved, problem = recorded, str(error)
    in_use = {shapes_digest(**recorded), status["cameras"][camera].get("shapes")} - {None}
    return saved | {
        "crop": known.get("crop", (0, 0, 1, 1)),
        "file": file and file.name,
        "in_effect": in_use == {shapes_digest(**saved)},
        "run": status["run"],
        "problem": problem or status["settings_problem"],
    }


def save_shapes(service: GalleryService, who: str, file: Path | None, camera: str, shapes: Shapes) -> None:
    """Changes nothing unless the whole file is then valid. Every process of a live run reads it again."""
    if file is None:
        raise InputError("This console does not know the settings file. Start it with --cameras.")
    if not all(name.strip() and name.isprintable() and "${" not in name for name in shapes.zones):
        raise InputError("A zone's name is printable text.")
    with _saving:
        _replace(file, _rewritten(read_settings_file(file), file, camera, shapes))
    service.store.post({tables.RELOAD: codec.as_json(secrets.token_hex(8))})
    service.audit(who, "shapes", camera=camera)


def _rewritten(content: bytes, file: Path, camera: str, shapes: Shapes) -> bytes:
    before = settings_in(content, file, sourceless=True)
    changed = {key: own for key, own in vars(shapes).items() if own != _shapes_in(before, camera)[key]}
    try:
        text = content.decode().replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"Save {file.name} as UTF-8 first.") from None
    text = with_shapes(text, camera, list(before.cameras).index(camera), changed)
    rewritten = text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()
    cameras = before.cameras | {camera: before.cameras[camera].model_copy(update=changed)}
    if settings_in(rewritten, file, sourceless=True) != before.model_copy(update={"cameras": cameras}):
        raise InputError(f"Other cameras share these lines of {file.name}. Copy the YAML into it by hand.")
    return rewritten


def _shapes_in(settings: Settings, camera: str) -> JsonObject:
    if camera not in settings.cameras:
        raise NotFound(f"The settings file has no camera '{camera}'.")
    return {key: getattr(settings.cameras[camera], key) for key in _KEYS}


def _replace(file: Path, content: bytes) -> None:
    """In one step, so that no run reads half of it. It may hold passwords, so it keeps its mode."""
    target = file.resolve()
    try:
        target.open("r+b").close()
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as new:
            try:
                new.write(content)
                new.flush()
                shutil.copymode(target, new.name)
                shutil.chown(new.name, target.stat().st_uid, target.stat().st_gid)
                Path(new.name).replace(target)
            finally:
                Path(new.name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {file.name}: {error.strerror}. Copy the YAML into it by hand."
        ) from None
