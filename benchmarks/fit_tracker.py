"""Fits the weights of `stages/tracking/links.py` by logistic regression, and prints them.

python -m benchmarks.fit_tracker --data DIR --models DIR

The cameras are played as usual. Each track and each detection near it are an example, which is positive if
the labels give both to one person.
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from benchmarks import footage
from benchmarks.sites import SITES
from benchmarks.tracklets import TrackedSite
from pipeline.service.footage import Footage
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from stages.camera import CameraOptions, CameraStages
from stages.tracking.links import WEIGHTS
from stages.tracking.tracker import Tracker
from tests.support.painted import write_settings

FITTED_ON = "terrace-3fps", "pets-s2l2", "pets"
# In deviations of a track's place. Further pairs are never in doubt.
_NEAR = 8


def camera_examples(site, name, truth):
    """Rows of the terms, and then 1 or 0."""
    rows, person_of, update = [], {}, Tracker.update

    def watched_update(tracker, detections, seen, shape, describe):
        people = [truth.person_at(frame.number, box) for box in frame.to_source(detections.boxes)]
        if tracker.tracks and people:
            terms = tracker.terms(detections)
            terms[..., -1] = tracker.likeness(describe(range(len(people))))
            for row, column in np.argwhere(terms[..., :2].max(axis=2) < _NEAR):
                if (person := person_of.get(tracker.tracks[row])) and people[column]:
                    rows.append([*terms[row, column], person == people[column]])
        result = update(tracker, detections, seen, shape, describe)
        person_of.update(
            (link.track, people[link.detection]) for link in result.links if people[link.detection]
        )
        return result

    stages = CameraStages(CameraOptions(name, name), site.detector, site.embedder)
    with patch.object(Tracker, "update", watched_update):
        for frame in Footage.of(site.settings.cameras[name]).open().frames():
            stages.process(frame)
    return rows


def site_examples(name, options):
    cameras, truth = SITES[name].make(options.data, options.work)[0], TrackedSite.of(name, options).truth
    with tempfile.TemporaryDirectory() as folder:
        site = SiteModels(load_settings(write_settings(Path(folder), cameras)), options.models)
        site.load()
        return np.array([row for camera in cameras for row in camera_examples(site, camera, truth[camera])])


def fit(sites):
    """Each site counts alike."""
    shares = np.concatenate([np.full(len(rows), 1 / len(rows)) for rows in sites])
    table = np.concatenate(sites)
    signed = table[:, :-1] * (2 * table[:, -1:] - 1)

    def loss(weights):
        margins = signed @ weights
        penalty = 1e-4 * weights
        return weights @ penalty - shares @ log_expit(margins), 2 * penalty - shares * expit(
            -margins
        ) @ signed

    return minimize(loss, np.zeros(signed.shape[1]), jac=True).x


def main():
    options = footage.parser(__doc__).parse_args()
    sites = [site_examples(name, options) for name in FITTED_ON]
    by_motion = [*fit([np.delete(rows, -2, axis=1) for rows in sites]), 0]
    with_looks = fit([rows[~np.isnan(rows[:, -2])] for rows in sites])
    for name, before, after in zip(WEIGHTS, by_motion, with_looks, strict=True):
        print(f'    "{name}": ({before:.2f}, {after:.2f}),')


if __name__ == "__main__":
    main()
