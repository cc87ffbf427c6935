"""The routes for the site and its cameras."""

from fastapi import APIRouter, Request, Response

from pipeline.gallery import tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import NotFound, existing_head, identity_of, json_rows
from pipeline.service.clips import Clips
from pipeline.service.mosaic import annotated
from pipeline.service.views import JsonObject
from pipeline.web.people_api import Service
from stages.files import encode_jpeg

router = APIRouter(prefix="/api")

_PREVIEW, _WHOLE = (480, 800), (900, 1280)


@router.get("/site")
def site(request: Request, service: Service) -> JsonObject:
    """Who is signed in, and how much the gallery holds."""
    head = existing_head(service.store)
    counts = {"identities": head.people, "sightings": head.sightings}
    return counts | {
        "account": vars(request.state.account),
        "retention_seconds": head.retention,
        "rules": list(read_profile(service.store).rules),
    }


@router.get("/cameras")
def list_cameras(request: Request, service: Service) -> JsonObject:
    """Each camera's zones, masks and health. One that is read elsewhere has its last reported state."""
    running, reported = request.app.state.monitor.cameras(), json_rows(service.store, tables.CAMERAS)
    cameras = [facts | {"name": name} for name, facts in read_profile(service.store).cameras.items()]
    for view in cameras:
        if camera := running.get(view["name"]):
            view |= {"live": True, "state": camera.state, "fps": round(camera.fps, 1)}
            view |= {"frame_age_seconds": round(camera.lag, 2), "dropped": camera.counts["dropped"]}
            view["in_view"] = len(camera.stages.in_view)
        else:
            view |= {"live": False, "last_event": reported.get(view["name"])}
    return {"cameras": cameras}


@router.get("/cameras/picture", response_class=Response)
def camera_picture(request: Request, service: Service, name: str, whole: bool = False) -> Response:
    """A JPEG of the latest frame with its people, or of a recording's first. `whole` is uncropped."""
    camera = request.app.state.monitor.cameras().get(name)
    frame, boxes = (camera.latest or (None, {})) if camera else (Clips(service.store).first_frame(name), {})
    if frame is None:
        raise NotFound("There is no picture from this camera here.")
    people = [] if whole else [(identity_of(service.store, key), box) for key, box in boxes.items()]
    picture = annotated(frame.copy(cropped=not whole), people, _WHOLE if whole else _PREVIEW)
    return Response(encode_jpeg(picture, 80), media_type="image/jpeg")
