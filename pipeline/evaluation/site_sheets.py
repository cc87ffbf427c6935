"""A replay's errors as sheets of crops."""

import shutil
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from pipeline.evaluation.site import JudgedReplay
from pipeline.gallery.opening import REPLAY_GALLERY
from pipeline.gallery.reading import every_sighting
from pipeline.service.gallery_service import open_gallery
from stages.appearance.crops import resize_crop
from stages.errors import InputError

_TILE = 112, 48
_CAPTION_WIDTH = 330
_MOST_TILES = 10


def draw_errors(replay: JudgedReplay, folder: Path) -> int:
    """Draws each wrong alert, mixed identity, split person and missed arrival. Gives their number."""
    if not (replay.out / REPLAY_GALLERY).is_file():
        raise InputError(f"The sheets need the replay's own gallery, and {replay.out} has none.")
    folder.mkdir(parents=True, exist_ok=True)
    rows: dict[tuple[str, int | None], list[np.ndarray]] = defaultdict(list)
    people_of, identities_of = defaultdict(set), defaultdict(set)
    with closing(open_gallery(replay.out)) as store:
        for sighting, identity in every_sighting(store):
            people = [
                replay.truth[sighting.camera].person_at(shot.frame, shot.box) for shot in sighting.shots
            ]
            person = Counter(people).most_common(1)[0][0]
            caption = f"{sighting.camera} frame {sighting.shots[0].frame}: person {person}, id {identity}"
            row = _row(caption, sighting.pictures)
            rows["person", person].append(row)
            rows["identity", identity].append(row)
            people_of[identity].update(people)
            identities_of[person].add(identity)

    sheets = {
        f"mixed-identity-{i}": rows["identity", i]
        for i, people in people_of.items()
        if len(people - {None}) > 1
    }
    sheets |= {
        f"split-person-{p}": rows["person", p]
        for p, ids in identities_of.items()
        if p is not None and len(ids) > 1
    }
    for visit in replay.handoffs.missed:
        sheets[f"missed-person-{visit.person}-frame-{visit.first_frame}"] = rows["person", visit.person] or [
            _row("never tracked", ())
        ]
    for name, sheet in sheets.items():
        (folder / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", np.vstack(sheet[:100]))[1].tobytes())
    for event in replay.handoffs.wrong:
        shutil.copyfile(replay.out / event["picture"], folder / f"wrong-alert-{event['id']}.jpg")
    return len(sheets) + len(replay.handoffs.wrong)


def _row(caption: str, jpegs: tuple[bytes, ...]) -> np.ndarray:
    row = np.full((_TILE[0], _CAPTION_WIDTH + _MOST_TILES * _TILE[1], 3), 255, np.uint8)
    cv2.putText(row, caption, (4, _TILE[0] // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    for index, jpeg in enumerate(jpegs[:_MOST_TILES]):
        left = _CAPTION_WIDTH + index * _TILE[1]
        row[:, left : left + _TILE[1]] = resize_crop(
            cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), *_TILE
        )
    return row
