"""Generated sightings of generated people."""

from types import SimpleNamespace

import cv2
import numpy as np

from stages.matching.evidence import SiteModel
from stages.matching.matcher import Matcher
from stages.records import Shot, Sighting
from stages.vectors import unit

LENGTH = 64


def person_vector(person):
    return unit(np.random.default_rng([7, person]).standard_normal(LENGTH)).astype(np.float32)


def sighting(key, person, camera, start, seconds=3.0, *, shots=5, revision=1, final=True, noise=0.6, **facts):
    """`person` is a number, or a vector."""
    rng = np.random.default_rng([*key.encode(), revision])
    centre = person_vector(person) if isinstance(person, int) else person
    vectors = unit(centre + noise * unit(rng.standard_normal((shots, LENGTH)))).astype(np.float32)
    times = np.linspace(start, start + seconds, shots).tolist()
    picture = cv2.imencode(".jpg", rng.integers(0, 256, (40, 16, 3), np.uint8))[1].tobytes()
    return Sighting(
        key,
        revision,
        camera,
        start,
        start + seconds,
        final,
        facts.pop("timed", True),
        tuple(Shot(time, index + 1, (1.0, 2.0, 30.0, 80.0), 1.0) for index, time in enumerate(times)),
        vectors,
        (picture,) * shots,
        facts.pop("gait", None),
        frozenset(facts.pop("alongside", ())),
        (320, 200),
        **facts,
    )


def straight_path(start, seconds, first_feet, last_feet, height=60):
    times = np.linspace(start, start + seconds, 12)
    x, y = np.linspace(first_feet, last_feet, len(times)).T
    return np.column_stack([times, x - height / 6, y - height, x + height / 6, y])


def link(first, second, least=0, most=np.inf, overlap=False):
    return SimpleNamespace(between=(first, second), min_seconds=least, max_seconds=most, overlap=overlap)


def play(*sightings, links=()):
    """The matcher, and each hand-off as the ids of its two sightings."""
    matcher, handoffs = Matcher(SiteModel(0.3, 0.5, links)), []
    for each in sightings:
        handoffs += [(handoff.source.id, handoff.arrival.id) for handoff in matcher.observe(each).handoffs]
    return matcher, handoffs
