"""Files as released versions wrote them. Never write these again: add new ones for a new format."""

import shutil

import numpy as np
import pytest

from pipeline.gallery.audit import read_audit
from pipeline.gallery.reading import whole_sighting
from pipeline.service import views
from pipeline.service.accounts import all_accounts
from stages.matching.calibration import Calibration
from stages.metric import load_metric
from tests.support.runs import ROOT, opened
from tests.support.sightings import person_vector

STORED = ROOT / "tests/stored"


def test_gallery_format_1_opens_whole(tmp_path):
    with opened(shutil.copy(STORED / "gallery-1.sqlite", tmp_path / "g")) as gallery:
        (event,) = views.events_page(gallery, 9)["events"]
        assert (event["name"], event["verdict"], event["walks"]) == ("Red", "confirmed", ["1-west", "1-east"])
        assert [gallery.matcher.identity_of(key) for key in ("1-west", "2-west", "1-east")] == [1, 2, 1]
        stored = whole_sighting(gallery.store, "2-west")
        assert len(stored.pictures) == len(stored.vectors) == 5 and not stored.still
        assert [account.name for account in all_accounts(gallery.store).values()] == ["guard"]
        assert len(read_audit(gallery.store, "", 9)) == 3


def test_calibration_format_1_gives_the_same_vectors():
    calibration = Calibration.from_bytes((STORED / "calibration-1.bin").read_bytes())
    placed = calibration.place(person_vector(1)[None], ["west"])
    assert placed[0, :3] == pytest.approx([-0.01531, 0.24752, -0.0466], abs=1e-4)
    assert (calibration.theta, calibration.travel) == (0.68, {("west", "east"): (10.3, 30.5)})


def test_metric_format_1_gives_the_same_vectors():
    metric, _ = load_metric(STORED / "metric-1.npz")
    assert metric(np.ones((1, 6), np.float32))[0, :3] == pytest.approx([1.8547, 0.2299, -1.9792], abs=1e-3)
