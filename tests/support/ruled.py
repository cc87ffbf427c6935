"""A gallery with rules, and people who walk where a test says."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pipeline.events import event_seconds
from pipeline.messages import Message
from pipeline.service.models import SiteModels
from pipeline.settings.loading import settings_from
from tests.support.painted import PaintEmbedder
from tests.support.runs import opened
from tests.support.sightings import sighting

NOON = 1_772_366_400
# From x = 160 to 240, in the 320 × 200 frames of generated sightings.
GATE = [[0.5, 0], [0.75, 0], [0.75, 1], [0.5, 1]]
CAMERAS = {"dock": {"zones": {"gate": GATE}}, "hall": {}, "office": {"zones": {"door": GATE}}}


def profile_with(rules, **others):
    data = {"cameras": CAMERAS, "rules": rules, "timezone": "UTC", **others}
    site = SiteModels(settings_from(data, Path(), "test", sourceless=True))
    site.embedder = PaintEmbedder()
    return site.profile()


@contextmanager
def ruled(address, rules, retention=None, **others):
    with opened(address) as gallery:
        gallery.open_for("model", profile_with(rules, **others), retention)
        yield gallery


def track(key, person, camera, start, xs=(20, 60), step=2.0, **facts):
    """Someone 60 pixels tall, whose feet pass `xs`, `step` seconds apart. `start` is from noon."""
    seconds = step * (len(xs) - 1)
    times = np.linspace(0, seconds, round(seconds / 0.25) + 1)
    x = np.interp(times, step * np.arange(len(xs)), xs)
    path = np.column_stack([NOON + start + times, x - 10, 0 * x + 90, x + 10, 0 * x + 150])
    return sighting(key, person, camera, NOON + start, seconds, noise=0.3, path=path, **facts)


def alerts_of(gallery, *tracks):
    """Each new alert's rule, and its seconds from noon."""
    return told(event for each in tracks for event in gallery.add(each))


def told(events):
    return [
        (event["rule"], round(event_seconds(event) - NOON, 1)) for event in events if event["type"] == "rule"
    ]


def watch(gallery, camera, first, last, *in_view):
    """Gives the events of a camera's heartbeats."""
    moments = np.arange(first, last + 0.1, 0.5).tolist()
    return [
        event for each in moments for event in gallery.take(Message(camera, NOON + each, in_view=in_view))
    ]
