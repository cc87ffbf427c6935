"""What a site's cameras send to the matcher, cached until the footage or the cameras' code changes."""

import hashlib
import pickle
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks.sites import SITES
from pipeline.evaluation.site_labels import read_labels
from pipeline.runtime.cues import cue_camera, finished_cues
from pipeline.runtime.player import play
from pipeline.runtime.transport import ThreadStream, drawn, in_footage_order
from pipeline.service.footage import Footage
from pipeline.service.models import SiteModels, limit_threads
from pipeline.settings import load_settings
from tests.support.painted import write_settings

ROOT = Path(__file__).parents[1]
_AFTER_THE_CAMERAS = {"matching", "calibration", "rules"}


@cache
def _code_digest():
    files = sorted(ROOT.glob("stages/**/*.py")) + sorted(ROOT.glob("stages/**/*.safetensors"))
    own = (file for file in files if file.parent.name not in _AFTER_THE_CAMERAS)
    return hashlib.sha256(b"".join(file.read_bytes() for file in own)).hexdigest()


@dataclass(frozen=True)
class TrackedSite:
    """`messages` are in the order in which a replay's matcher gets them."""

    messages: list
    threshold: float
    batches: dict
    trails: dict
    truth: dict

    @classmethod
    def of(cls, name, options):
        return cls.with_cameras(name, options, dict)[0]

    @classmethod
    def with_cameras(cls, name, options, changed, variant=""):
        """Also gives the cameras' settings, which `changed` may add to."""
        options.work.mkdir(parents=True, exist_ok=True)
        cameras, labels = SITES[name].make(options.data, options.work)
        messages, threshold = camera_messages(
            name + variant, cameras := changed(cameras), options.models, options.work
        )
        batches = {message.camera: message.batch for message in messages if message.ending}
        trails = {
            c: [trail for each in messages if each.camera == c for trail in each.trails] for c in batches
        }
        truth = read_labels(labels, {camera: batch.view for camera, batch in batches.items()})
        return cls(messages, threshold, batches, trails, truth), cameras

    @property
    def sightings(self):
        return [sighting for message in self.messages for sighting in message.sightings]

    def true_people(self):
        """By sighting, the labelled person whom most of its boxes show, if there is one."""
        people = {}
        for camera, trails in self.trails.items():
            for trail in trails:
                shown = Counter(map(self.truth[camera].person_at, trail.frames.tolist(), trail.boxes))
                if shown.pop(None, 0) < 0.8 * len(trail.frames):
                    people[trail.sighting] = shown.most_common(1)[0][0]
        return people


def camera_messages(name, cameras, models, work):
    key = hashlib.sha256(repr((_code_digest(), cameras, models.resolve())).encode()).hexdigest()[:16]
    file = work / "tracklets" / f"{name}.{key}"
    if not file.exists():
        played = pickle.dumps(_play(cameras, models))
        file.parent.mkdir(exist_ok=True)
        for stale in file.parent.glob(f"{name}.*"):
            stale.unlink()
        file.write_bytes(played)
    return pickle.loads(file.read_bytes())


def _play(cameras, models):
    with tempfile.TemporaryDirectory() as folder:
        site = SiteModels(load_settings(write_settings(Path(folder), cameras)), models)
        cues = [
            cue_camera(name, Footage.of(camera), [], ()) for name, camera in site.settings.cameras.items()
        ]
        limit_threads()
        site.load()
        streams = [
            ThreadStream(partial(play, site, cue), threading.Event()) for cue in finished_cues(cues, site)
        ]
        return list(filter(None, in_footage_order(map(drawn, streams)))), site.embedder.threshold
