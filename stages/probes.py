"""A photo or a clip of one person, as a sighting to search with or to enrol."""

import io
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import av
import numpy as np
from scipy.sparse.csgraph import connected_components

from stages.appearance.crops import person_crop
from stages.appearance.embedders import Embedder
from stages.boxes import NO_BOXES, areas, insets, sizes, window
from stages.camera import CameraOptions, CameraStages
from stages.detection.detections import Detector
from stages.detection.stills import people_filling, people_in
from stages.errors import InputError
from stages.files import NotAnImage, read_image
from stages.matching.tracklet import NO_CAMERA
from stages.reading.decoding import DRAWN_FORMATS, SourceError, decode, frame_seconds, video_stream
from stages.reading.frame import View
from stages.records import Shot, Sighting
from stages.tracking.buffer import as_jpeg
from stages.tracking.quality import SMALLEST_HEIGHT

MAX_FILES, MAX_BYTES, MAX_CLIP_SECONDS = 20, 64 << 20, 60
_MOST_CLIP_FRAMES = 3600
# A picture of these heights over widths may be a crop already. It is one if a person's box fills this share.
_CROP_SHAPES, _CROP_SHARE = (1.5, 6), 0.8
# In grey levels. A picture that varies less is blank.
_LEAST_SPREAD = 16
_MOST_LISTED = 50


class Choice(NamedTuple):
    box: list[int]
    picture: bytes
    seconds: float | None = None


class SeveralPeople(InputError):
    """A file shows several people. The user has to pick one of `choices`, which are numbered from 1."""

    def __init__(self, name: str, choices: Sequence[Choice]) -> None:
        super().__init__(f"{name} shows {len(choices)} people. Pick the one that you mean.")
        self.choices = choices[:_MOST_LISTED]


def read_probes(
    files: Sequence[tuple[str, bytes]],
    detector: Callable[[], Detector],
    embedder: Embedder,
    picks: Sequence[int] = (),
) -> list[Sighting]:
    """Makes a sighting from the name and content of each photo or clip.

    Each file that shows several people takes the next of `picks`.
    """
    if not 0 < len(files) <= MAX_FILES or sum(len(content) for _, content in files) > MAX_BYTES:
        raise InputError(f"Give 1 to {MAX_FILES} photos or clips, of at most {MAX_BYTES >> 20} MB together.")
    unused = iter(picks)
    parts = [_read_one(name, content, detector, embedder, unused) for name, content in files]
    if next(unused, None) is not None:
        raise InputError("Pick a person only for each file that shows several.")
    return parts


def odd_ones(parts: Sequence[Sighting], threshold: float) -> list[int]:
    """The indices of those that no chain of likenesses joins to the first."""
    vectors = np.array([part.appearance for part in parts])
    groups = connected_components(vectors @ vectors.T >= threshold, directed=False)[1]
    return list(np.flatnonzero(groups != groups[0]).tolist())


def as_one(parts: Sequence[Sighting]) -> Sighting:
    """Joins sightings from files that all show the same person."""
    return replace(
        parts[0],
        id=f"photo-{secrets.token_hex(6)}",
        shots=tuple(shot for part in parts for shot in part.shots),
        vectors=np.concatenate([part.vectors for part in parts]),
        pictures=tuple(picture for part in parts for picture in part.pictures),
        gait=next((part.gait for part in parts if part.gait), None),
        alongside=frozenset(),
    )


def _read_one(
    name: str, content: bytes, detector: Callable[[], Detector], embedder: Embedder, picks: Iterator[int]
) -> Sighting:
    file = io.BytesIO(content)
    file.name = name
    try:
        photo = read_image(file)
    except NotAnImage:
        return _from_clip(name, content, detector, embedder, picks)
    return _from_photo(name, photo, detector, embedder, picks)


def _from_photo(
    name: str, photo: np.ndarray, detector: Callable[[], Detector], embedder: Embedder, picks: Iterator[int]
) -> Sighting:
    height, width = photo.shape[:2]
    if height < SMALLEST_HEIGHT:
        raise InputError(f"{name} is {height} pixels tall, and a person needs {SMALLEST_HEIGHT}.")
    if np.ptp(photo[:: height // 256 + 1].reshape(-1, 3), axis=0).max() < _LEAST_SPREAD:
        raise InputError(f"Nobody was found in {name}, which is blank.")
    people = (
        people_filling(photo, detector()).boxes
        if _CROP_SHAPES[0] <= height / width <= _CROP_SHAPES[1]
        else NO_BOXES
    )
    if not len(people):
        people = people_in(photo, detector()).boxes
        people = people[_usable(people, photo.shape)]
    people = people[people[:, 0].argsort()]
    choices = [Choice(_pixels(each), as_jpeg(photo[window(each, photo.shape)])) for each in people]
    box = people[_picked(name, choices, picks)]
    if len(people) == 1 and height >= _CROP_SHAPES[0] * width and areas(box) >= _CROP_SHARE * height * width:
        box, crop = np.array([0, 0, width, height], np.float32), photo
    else:
        crop = person_crop(photo, box)
    shot, facts = (
        Shot(0, 1, tuple(box.tolist()), 1.0),
        {"pictures": (as_jpeg(crop),), "frame_size": (width, height)},
    )
    return Sighting("", 1, NO_CAMERA, 0, 0, True, False, (shot,), embedder([crop]), **facts)  # type: ignore[arg-type]


def _usable(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Leaves out who is too small, and the hand or the legs of someone above the picture."""
    width, height = sizes(boxes).T
    left, top, right, bottom = (
        insets(boxes, np.array([0, 0, shape[1], shape[0]], np.float32)) < 0.01 * shape[0]
    ).T
    reaching_in = top & ~bottom & ((height < 2 * width) | left | right)
    return np.asarray((height >= min(SMALLEST_HEIGHT, shape[0] / 2)) & ~reaching_in)


def _from_clip(
    name: str, content: bytes, detector: Callable[[], Detector], embedder: Embedder, picks: Iterator[int]
) -> Sighting:
    found, view, frame = [], View(), None
    try:
        # With no protocol allowed, a playlist cannot lead to this machine's files.
        with av.open(io.BytesIO(content), "r", options={"protocol_whitelist": "none"}) as container:
            if container.format.name in DRAWN_FORMATS:
                raise SourceError("it is text")
            step = frame_seconds(video_stream(container))
            options = CameraOptions(NO_CAMERA, "clip", timed=False)
            stages = CameraStages(options, detector(), embedder)
            for index, decoded in enumerate(islice(decode(container, Counter()), _MOST_CLIP_FRAMES)):
                if index * step > MAX_CLIP_SECONDS:
                    raise InputError(
                        f"{name} is longer than {MAX_CLIP_SECONDS} s. Cut out the person's walk."
                    )
                frame = decoded.as_frame(index + 1, index * step, view)
                found += stages.process(frame).sightings
    except (av.FFmpegError, SourceError, OSError):
        frame = None
    if frame is None:
        raise InputError(f"{name} is neither a photo nor a clip that can be read.")
    if frame.number == 1:
        return _from_photo(name, frame.image, detector, embedder, picks)
    tracks = [each for each in found + stages.finish().sightings if each.final]
    tracks.sort(key=lambda track: (track.start, track.shots[0].box))
    best = [(track.shots[track.best], track.pictures[track.best]) for track in tracks]
    choices = [Choice(_pixels(shot.box), picture, round(shot.time, 1)) for shot, picture in best]
    return tracks[_picked(name, choices, picks)]


def _pixels(box: Iterable[float]) -> list[int]:
    return [round(float(side)) for side in box]


def _picked(name: str, choices: Sequence[Choice], picks: Iterator[int]) -> int:
    if not choices:
        raise InputError(f"Nobody was found in {name}. It should show one whole person.")
    number = 1 if len(choices) == 1 else next(picks, None)
    if number is None:
        raise SeveralPeople(name, choices)
    if not 1 <= number <= len(choices):
        raise InputError(f"{name} shows {len(choices)} people, so there is no number {number}.")
    return number - 1
