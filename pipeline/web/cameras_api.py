"""The routes for the site and its cameras."""

from fastapi import APIRouter, Request, Response

from pipeline.desk.clips import first_frame
from pipeline.desk.views import View
from pipeline.gallery import tables
from pipeline.gallery.holdings import NotFound
from pipeline.gallery.reading import json_rows
from pipeline.run.mosaic import annotated
from pipeline.web.people_api import TheDesk
from stages.files import encode_jpeg

router = APIRouter(prefix="/api")

_PREVIEW, _WHOLE = (480, 800), (900, 1280)


@router.get("/site")
def site(request: Request, desk: TheDesk) -> View:
    """Who is signed in, and how much the gallery holds."""
    with desk.current() as gallery:
        counts = {"identities": gallery.matcher.people, "sightings": len(gallery.filings)}
        return counts | {
            "account": vars(request.state.account),
            "retention_seconds": gallery.head["retention"],
        }


@router.get("/cameras")
def list_cameras(request: Request, desk: TheDesk) -> View:
    """Each camera's zones, masks and health. One that is read elsewhere has its last reported state."""
    running, reported = request.app.state.monitor.cameras(), json_rows(desk.store, tables.CAMERAS)
    with desk.current() as gallery:
        cameras = [facts | {"name": name} for name, facts in gallery.profile.cameras.items()]
    for view in cameras:
        if camera := running.get(view["name"]):
            view |= {"live": True, "state": camera.state, "fps": round(camera.fps, 1)}
            view |= {"frame_age_seconds": round(camera.lag, 2), "dropped": camera.counts["dropped"]}
            view["in_view"] = len(camera.stages.in_view)
        else:
            view |= {"live": False, "last_event": reported.get(view["name"])}
    return {"cameras": cameras}


@router.get("/cameras/picture", response_class=Response)
def camera_picture(request: Request, desk: TheDesk, name: str, whole: bool = False) -> Response:
    """A JPEG of the latest frame with its people, or of a recording's first. `whole` is uncropped."""
    camera = request.app.state.monitor.cameras().get(name)
    frame, boxes = (camera.latest or (None, {})) if camera else (first_frame(desk.store, name), {})
    if frame is None:
        raise NotFound("There is no picture from this camera here.")
    with desk.current() as gallery:
        people = [] if whole else [(gallery.matcher.identity_of(key), box) for key, box in boxes.items()]
    picture = annotated(frame.copy(cropped=not whole), people, _WHOLE if whole else _PREVIEW)
    return Response(encode_jpeg(picture, 80), media_type="image/jpeg")
