"""The sightings that operators have vouched for, as the folders that training reads."""

import json
from collections import Counter
from functools import partial
from pathlib import Path

from pipeline.gallery import tables
from pipeline.gallery.reading import whole_sighting
from pipeline.gallery.store import rows
from pipeline.mot import file_name
from pipeline.service.gallery_service import GalleryService
from stages.errors import InputError
from stages.matching.tracklet import NO_CAMERA


def export_folders(service: GalleryService, who: str, folder: Path) -> Counter[int]:
    """Writes PERSON/CAMERA/TRACKLET/*.jpg into a new folder. Gives each person's number of sightings."""
    if folder.exists():
        raise InputError(f"{folder} exists. Choose another --out.")
    everything = (json.loads(value) for _, value in rows(service.store, tables.TRACKLETS))
    reviewed = [
        each for each in everything if each["pins"] and each["identity"] and each["camera"] != NO_CAMERA
    ]
    if not reviewed:
        raise InputError("Nobody has been reviewed yet. Confirm or reject alerts, or merge or split people.")
    people = Counter(each["identity"] for each in reviewed)
    service.audit(who, "folders", identities=sorted(people))
    folder.mkdir(0o700, parents=True)
    for facts in reviewed:
        if sighting := service.read(partial(whole_sighting, sighting_id=facts["id"])):
            camera = file_name(facts["camera"])
            (own := folder / str(facts["identity"]) / camera / str(facts["serial"])).mkdir(parents=True)
            for number, picture in enumerate(sighting.pictures):
                (own / f"{number}.jpg").write_bytes(picture)
    return people
