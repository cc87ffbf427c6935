import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from pipeline.cli import reid_app
from pipeline.gallery import tables
from pipeline.gallery.site_model import site_model
from pipeline.gallery.store import rows
from pipeline.service.calibrating import gallery_examples
from pipeline.service.gallery_service import GalleryService
from stages.calibration.checking import Checked, PairScores, TooLittle, calibrate
from stages.calibration.examples import Examples
from stages.calibration.fitting import fit
from stages.errors import InputError
from stages.gait import Gait
from stages.matching.calibration import Calibration
from stages.ranking import rank_gallery
from stages.vectors import unit
from tests.support.runs import opened, replay
from tests.support.sightings import LENGTH, person_vector, sighting

# What changes with pose and light lies in a few directions, and each camera has a cast.
POSES = np.array([person_vector(900 + n) for n in range(8)])
CASTS = {"west": person_vector(800), "east": person_vector(801)}


def track(person, camera, start, pose=0.3, **facts):
    rng = np.random.default_rng([person, start])
    plain = sighting(
        f"{person}-{camera}", person_vector(person) + 0.8 * CASTS[camera], camera, start, noise=0.4, **facts
    )
    poses = pose * (rng.standard_normal((5, 8)) + rng.standard_normal(8)) @ POSES
    walk = unit(person_vector(2000 + person) + rng.standard_normal(LENGTH) / 6).astype(np.float32)
    gait = Gait(walk, np.zeros((64, 44), np.uint8), 0, 1, 2)
    return replace(plain, vectors=unit(plain.vectors + poses).astype(np.float32), gait=gait)


def fill(address, people, **options):
    """Groups of five go from west to east in 17 seconds."""
    with opened(address) as gallery:
        for first in range(0, people, 5):
            for camera, start in (("west", 20 * first), ("east", 20 * first + 20)):
                for person in range(first, first + 5):
                    others = [f"{other}-{camera}" for other in range(first, person)]
                    gallery.add(track(person, camera, start, alongside=others, **options))
    return address


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    with closing(GalleryService(fill(tmp_path_factory.mktemp("site") / "g", 120))) as service:
        return gallery_examples(service.store)[0]


def test_a_camera_that_exaggerates_some_values_is_scaled_back(examples):
    gains = np.where(np.arange(LENGTH) < 10, 3, 1).astype(np.float32)
    shots = [s * gains if c == "east" else s for s, c in zip(examples.shots, examples.cameras, strict=True)]
    looks = fit(replace(examples, shots=shots), "model", "xqda").looks
    ratios = looks["east"][1] / looks["west"][1]
    assert ratios[:10].max() < 0.6 < 0.8 < np.median(ratios[10:]) < 1.2


def reid(*words):
    return CliRunner().invoke(reid_app, ["calibrate", *map(str, words)])


@pytest.mark.parametrize("kind", ["xqda", "kxqda"])
def test_a_fitted_metric_ranks_new_people_better_and_holds_nobodys_vector(examples, kind):
    people, calibration = range(500, 600), Calibration.from_bytes(fit(examples, "model", kind).as_bytes())
    west, east = (
        np.array([track(p, camera, start).appearance for p in people])
        for camera, start in (("west", 0), ("east", 9))
    )
    placed = calibration.place(west, ["west"] * 100), calibration.place(east, ["east"] * 100)
    before, after = (rank_gallery(-a @ b.T, people, people).mean_ap for a, b in ((west, east), placed))
    assert after > before + 0.03 and calibration.metric.kind == kind
    assert not any(tracklet.appearance.tobytes() in calibration.as_bytes() for tracklet in examples.tracklets)


def test_the_threshold_follows_the_rate_and_theta_and_travel_are_learned(examples):
    loose, strict = (calibrate(examples, "model", rate, ["xqda"]).calibration for rate in (0.1, 0.01))
    assert (
        loose.match_z_score == pytest.approx(1.3, abs=0.3)
        and strict.match_z_score > loose.match_z_score + 0.5
    )
    least, most = strict.travel["west", "east"]
    assert 0.3 < strict.theta <= 1.5 and 0 < least < 17 < most


def test_applying_and_removing_change_no_sighting(tmp_path, gallery_address):
    options = "--gallery", fill(gallery_address, 90), "--plot", tmp_path / "plot.png"
    with closing(GalleryService(gallery_address)) as service:
        before = [list(rows(service.store, table)) for table in tables.OF_SIGHTINGS]
        figures = json.loads(reid(*options, "--json", "--out", tmp_path / "site.calibration").stdout)
        assert figures["applied"] and figures["after"]["separation"] > figures["before"]["separation"]
        assert (tmp_path / "plot.png").is_file()
        assert (
            site_model(service.store, "model").calibration.as_bytes()
            == (tmp_path / "site.calibration").read_bytes()
        )
        assert reid(*options, "--remove").exit_code == 0
        assert site_model(service.store, "model").calibration is None
        assert [list(rows(service.store, table)) for table in tables.OF_SIGHTINGS] == before


@pytest.mark.parametrize(("people", "pose", "reason"), [(10, 0.3, "too little data"), (90, 0, "no better")])
def test_it_declines(tmp_path, people, pose, reason):
    result = reid("--gallery", fill(tmp_path / "g", people, pose=pose), "--plot", tmp_path / "plot.png")
    with closing(GalleryService(tmp_path / "g")) as service:
        assert reason in str(result.exception) and site_model(service.store, "model").calibration is None


@pytest.mark.parametrize(("value", "reason"), [(0.125, "constant"), (np.nan, "NaN")])
def test_degenerate_vectors_are_named(examples, value, reason):
    tracklets = [replace(tracklet, appearance=np.full(LENGTH, value)) for tracklet in examples.tracklets]
    with pytest.raises((TooLittle, InputError), match=reason):
        calibrate(replace(examples, tracklets=tracklets), "model")


def test_verdicts_overrule_the_matcher(examples):
    (a, b), (c, d) = (
        [examples.tracklets[row].id for row in pair] for pair in np.argwhere(examples.matched)[:2]
    )
    judged = Examples.of(examples.tracklets, examples.shots, [(b, a, False), (c, d, True), ("gone", a, True)])
    assert (judged.confirmed.sum(), judged.matched.sum()) == (1, examples.matched.sum() - 1)
    assert judged.impostors.sum() == examples.impostors.sum() + 1


def test_a_file_for_another_model_is_refused(tmp_path, cameras, examples):
    (tmp_path / "site.calibration").write_bytes(fit(examples, "other", "xqda").as_bytes())
    with pytest.raises(InputError, match="another appearance model"):
        replay(tmp_path, cameras, settings={"appearance": {"calibration": "site.calibration"}})


def test_a_fit_that_matches_fewer_people_is_not_better_whatever_its_separation():
    impostors, none = np.random.default_rng(0).standard_normal(1000), np.empty(0)
    before, wider, narrower = (
        PairScores(impostors, np.array(tracks, float), none, none)
        for tracks in ([3] * 10, [2] + [9] * 9, [4] * 10)
    )
    assert wider.separation > narrower.separation > before.separation
    assert [Checked(None, before, after, 0.01).better for after in (wider, narrower)] == [False, True]
