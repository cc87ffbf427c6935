"""The routes for the site and its cameras."""

from fastapi import APIRouter, Request, Response

from pipeline.gallery import tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import NotFound, existing_head, identity_of, json_rows
from pipeline.gallery.store import under
from pipeline.service.mosaic import annotated
from pipeline.service.shapes import Shapes, save_shapes, shapes_view
from pipeline.service.status import site_status
from pipeline.service.videos import Videos
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Service, Who, require_admin
from stages.appearance.clothes import LOWER, UPPER, knows_clothes
from stages.files import encode_jpeg
from stages.matching.tracklet import NO_CAMERA

router = APIRouter(prefix="/api")

_PREVIEW, _WHOLE = (480, 800), (900, 1280)
_HEALTH = "state", "fps", "frame_age_seconds", "dropped", "in_view"


@router.get("/site")
def site(request: Request, service: Service) -> JsonObject:
    """Who is signed in, how much the gallery holds, and how the run is doing.

    `version` grows with every change to the gallery, and `edits` with each edit, erasure or expiry.
    """
    head, profile = existing_head(service.store), read_profile(service.store)
    status = site_status(service.store, request.app.state.monitor.cameras())
    photos = service.store.count(under(tables.TRACKLETS, "camera", NO_CAMERA))
    return status | {
        "identities": head.people,
        "sightings": head.sightings - photos,
        "version": head.version,
        "edits": head.edits,
        "account": vars(request.state.account),
        "retention_seconds": head.retention,
        "timezone": profile.zone_name,
        "rules": list(profile.rules),
        "zones": [name for name, place in profile.places().items() if place.corners is not None],
        "colours": {"upper": UPPER, "lower": LOWER} if knows_clothes(head.model) else None,
        "cameras": {name: own.get("state") for name, own in status["cameras"].items()},
    }


@router.get("/cameras")
def list_cameras(request: Request, service: Service) -> JsonObject:
    """Each camera's zones, masks and health. `live` says that this process reads it."""
    running, events = request.app.state.monitor.cameras(), json_rows(service.store, tables.CAMERAS)
    reported, cameras = site_status(service.store, running)["cameras"], []
    for name, facts in read_profile(service.store).cameras.items():
        health = {key: own for key, own in reported.get(name, {}).items() if key in _HEALTH}
        shown = {key: own for key, own in facts.items() if key != "recorder"}
        cameras.append(
            shown | health | {"name": name, "live": name in running, "last_event": events.get(name)}
        )
    return {"cameras": cameras}


@router.get("/cameras/picture", response_class=Response)
def camera_picture(request: Request, service: Service, name: str, whole: bool = False) -> Response:
    """A JPEG of the latest frame with its people, or of a recording's first, or of the empty scene.

    `whole` is uncropped, which of a cropped camera is for admins.
    """
    live, room = request.app.state.monitor.live, _WHOLE if whole else _PREVIEW
    # An empty scene is not decoded unless someone watches it.
    preview = live and live.preview(name, max(room), True)
    frame, boxes = (preview.frame, preview.boxes) if preview else (None, {})
    if frame is None:
        videos = Videos(service.store)
        frame = videos.first_frame(name) or videos.backdrop(name)
    if frame is None:
        raise NotFound("There is no picture from this camera here.")
    if whole and frame.shape != frame.whole_shape:
        require_admin(request, "see beyond a camera's crop")
    people = [] if whole else [(identity_of(service.store, key), box) for key, box in boxes.items()]
    picture = annotated(frame.copy(cropped=not whole), people, room)
    return Response(encode_jpeg(picture, 80), media_type="image/jpeg")


@router.get("/cameras/shapes")
def show_shapes(request: Request, service: Service, name: str) -> JsonObject:
    """A camera's zones and masks as the settings file has them, and whether they are `in_effect`."""
    state = request.app.state
    return shapes_view(service, state.settings_file, name, state.monitor.cameras())


@router.put("/cameras/shapes")
def set_shapes(request: Request, service: Service, who: Who, name: str, shapes: Shapes) -> JsonObject:
    """Writes them into the settings file, and has a live run read that again."""
    save_shapes(service, who, request.app.state.settings_file, name, shapes)
    return show_shapes(request, service, name)
