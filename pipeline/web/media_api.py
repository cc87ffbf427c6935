"""The routes for pictures, films and exports."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Annotated, BinaryIO

import numpy as np
from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.responses import StreamingResponse

from pipeline.gallery.reading import NotFound, missing_sighting, whole_sighting
from pipeline.service import films
from pipeline.service.export import export_case
from pipeline.service.gallery_service import GalleryService
from pipeline.service.scenes import Scene, choose_scenes
from pipeline.service.views import JsonObject
from pipeline.web.parameters import Service, Who
from stages.files import encode_jpeg
from stages.records import Sighting

router = APIRouter(prefix="/api")


def _scenes(
    service: Service, sighting: str | None = None, event: str | None = None, identity: int | None = None
) -> list[Scene]:
    return service.read(lambda snapshot: choose_scenes(snapshot, sighting, event, identity))


Scenes = Annotated[list[Scene], Depends(_scenes)]


@router.get("/sightings/{sighting}/picture", response_class=Response)
def picture(service: Service, sighting: str) -> Response:
    """Its best crop, as JPEG."""
    found = _sighting(service, sighting)
    return Response(found.pictures[found.best], media_type="image/jpeg")


@router.get("/sightings/{sighting}/energy", response_class=Response)
def energy_image(service: Service, sighting: str) -> Response:
    """Its gait energy image, as JPEG."""
    if (gait := _sighting(service, sighting).gait) is None:
        raise NotFound("This sighting has no gait.")
    return Response(encode_jpeg(np.dstack([gait.energy] * 3)), media_type="image/jpeg")


@router.get("/film")
def film_contents(scenes: Scenes) -> JsonObject:
    """The scenes of one sighting, one alert or one person's journey, each with its place in the film."""
    return films.contents(scenes)


@router.get("/film.mp4", response_class=StreamingResponse)
def film(
    service: Service, who: Who, scenes: Scenes, at: Annotated[float, Query(ge=0, le=1e8)] = 0
) -> Response:
    """The film from `at` seconds on, sent while it is being made."""
    return StreamingResponse(films.play(service, who, scenes, at), media_type="video/mp4")


@router.post("/export", response_class=StreamingResponse)
def export(
    service: Service, who: Who, identities: Annotated[list[int], Body()], notes: Annotated[str, Body()] = ""
) -> Response:
    """A zip file with report.html, sightings.csv and any clips."""
    return _case(service, who, identities, notes)


@router.post("/identities/{identity}/export", response_class=StreamingResponse)
def export_one(service: Service, who: Who, identity: int) -> Response:
    """As /api/export, for one person."""
    return _case(service, who, [identity], "")


def _case(service: GalleryService, who: str, identities: Sequence[int], notes: str) -> Response:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed once it has been sent)
    export_case(service, who, identities, file, notes)
    disposition = {
        "content-disposition": f'attachment; filename="person-{"-".join(map(str, identities))}.zip"'
    }
    return StreamingResponse(_blocks(file), headers=disposition, media_type="application/zip")


def _sighting(service: GalleryService, sighting_id: str) -> Sighting:
    if found := service.read(lambda snapshot: whole_sighting(snapshot, sighting_id)):
        return found
    raise missing_sighting(sighting_id)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
