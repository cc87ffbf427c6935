from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from pipeline.datasets.layouts import folders
from pipeline.gallery.audit import read_audit
from pipeline.gallery.profile import Profile
from pipeline.service.gallery_service import GalleryService
from pipeline.service.reviewed import export_folders
from pipeline.training import job, self_training, site_job, site_tracks
from pipeline.training.clustering import cluster
from pipeline.training.recipe import SITE_RECIPE
from pipeline.training.site_tracks import read_tracks
from pipeline.training.trainer import Trainer
from stages.appearance.architecture import Architecture
from stages.appearance.checkpoint_info import is_for_research, read_checkpoint_info
from stages.appearance.embedders import SHIPPED_WEIGHTS
from stages.errors import InputError, ReidError
from stages.files import encode_jpeg
from stages.vectors import unit
from tests.support.drawn_people import drawn_person
from tests.support.runs import edit, identity_of, opened
from tests.support.sightings import person_vector, sighting

SMALL = replace(
    SITE_RECIPE,
    architecture=Architecture(64, 32, 2, 2, stripes=2, stripe_length=16),
    rank=4,
    people=4,
    epochs=0.5,
)
NO_PAIRS = np.empty((0, 2), int)


def noisy_tracks(noise, people=30, cameras=4):
    """Each person once in each camera, which adds a look of its own that outweighs theirs."""
    who, where = np.divmod(np.arange(people * cameras), cameras)
    vectors = np.array(
        [person_vector(p) + 2 * person_vector(1000 + c) for p, c in zip(who, where, strict=True)]
    )
    return unit(vectors + noise * unit(np.random.default_rng(0).standard_normal(vectors.shape))), who, where


def test_clusters_are_people_and_not_cameras():
    vectors, who, where = noisy_tracks(0.5)
    labels = cluster(vectors, where, NO_PAIRS, NO_PAIRS)
    assert ((labels[:, None] == labels) == (who[:, None] == who)).all()


def test_clusters_keep_to_what_is_certain():
    vectors, _, where = noisy_tracks(0.5)
    labels = cluster(vectors, where, np.array([[8, 12]]), np.array([[0, 1]]))
    assert labels[8] == labels[12] and labels[0] != labels[1]


@pytest.fixture
def gallery(tmp_path):
    """Sixty people, who come in pairs and pass three cameras."""
    with opened(tmp_path / "gallery") as writer:
        writer.open_for("model", Profile("paint", "resnet50tp", 0.3, 0.5))
        for pair, camera, side in np.ndindex(30, 3, 2):
            person, companion = 2 * pair + side, f"{2 * pair + 1 - side}-{camera}"
            crops = (drawn_person(person, 3 * camera + shot, (64, 32)) for shot in range(3))
            track = sighting(
                f"{person}-{camera}",
                person,
                f"c/{camera}",
                60 * pair + 9 * camera,
                shots=3,
                alongside=[companion],
            )
            writer.add(replace(track, pictures=tuple(map(encode_jpeg, crops))))
        yield writer


def test_tracks_come_with_who_was_together_and_what_operators_said(gallery):
    edit(gallery, "merge", identity=identity_of(gallery, "0-0"), absorbed=[identity_of(gallery, "2-0")])
    tracks = read_tracks(gallery.store)
    person = np.array([int(each.id.partition("-")[0]) for each in tracks.tracklets])
    assert len(tracks.apart) == 90 and (person[tracks.apart[:, 0]] == person[tracks.apart[:, 1]] ^ 1).all()
    assert len(tracks.same) == 5 and set(person[tracks.same].ravel()) == {0, 2}


def test_too_little_is_declined_with_the_numbers(gallery, tmp_path):
    with pytest.raises(ReidError, match=r"500 clear tracks of 100 people.*180 of 60"):
        site_job.train_on_gallery(gallery.store, SMALL, tmp_path / "out", "cpu", None, None)


@pytest.fixture
def small_site(monkeypatch):
    for name in ("FEWEST_TRACKS", "FEWEST_PEOPLE", "FEWEST_STRANGERS"):
        monkeypatch.setattr(site_job, name, 10)
    monkeypatch.setattr(site_tracks, "_HELD_BLOCK", 3)
    monkeypatch.setattr(self_training, "_ROUNDS", 2)
    monkeypatch.setattr(self_training, "_HEAD_GROUPS", 300)


def test_held_out_people_are_never_trained_on(gallery, small_site):
    training, held_out = (
        {each.person for each in part.tracklets} for part in read_tracks(gallery.store).split()
    )
    assert len(held_out) > 10 and len(training) > 30 and not training & held_out


def test_a_killed_run_goes_on_and_is_kept_only_if_it_is_better(gallery, small_site, tmp_path, monkeypatch):
    rivals, steps, save_state = [], [], Trainer.save_state

    def blurry(name, *_):
        rivals.append(name)
        return Blurry(name)

    class Blurry:
        def __init__(self, name):
            self.trained_on = {"market1501": []} if name == "resnet50tp" else {}

        def __call__(self, crops):
            return np.array(
                [
                    crop[:8].mean(axis=(0, 1)) + np.random.default_rng(crop.sum()).normal(0, 30, 3)
                    for crop in crops
                ]
            )

    def save_and_die(trainer, *arguments):
        save_state(trainer, *arguments)
        steps.append(trainer.step)
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(site_job, "load_embedder", blurry)
    monkeypatch.setattr(job, "_SAVE_SECONDS", -1)
    monkeypatch.setattr(Trainer, "save_state", save_and_die)
    arguments = gallery.store, SMALL, tmp_path / "out", "cpu", None, None
    with pytest.raises(KeyboardInterrupt):
        site_job.train_on_gallery(*arguments)
    found = site_job.train_on_gallery(*arguments)
    assert steps == list(range(1, len(steps) + 1)) and len(steps) > 4
    assert found.better and found.rival == rivals[-1] == "wlomo-gog" and found.strangers > 10
    info = read_checkpoint_info(tmp_path / "out")
    assert not is_for_research(info.trained_on) and is_for_research(
        read_checkpoint_info(SHIPPED_WEIGHTS).trained_on
    )

    compare = site_job.compare
    monkeypatch.setattr(site_job, "compare", lambda rival, tracks, a, b: compare(rival, tracks, b, a))
    assert not site_job.train_on_gallery(gallery.store, SMALL, tmp_path / "worse", "cpu", None, None).better
    assert not list(tmp_path.glob("worse*"))


def test_reviewed_people_are_exported_as_folders_that_training_reads(gallery, tmp_path):
    with closing(GalleryService(tmp_path / "gallery")) as service:
        with pytest.raises(InputError, match="Nobody has been reviewed"):
            export_folders(service, "tester", tmp_path / "people")
        kept = identity_of(gallery, "0-0")
        edit(gallery, "merge", identity=kept, absorbed=[identity_of(gallery, "2-0")])
        assert export_folders(service, "tester", tmp_path / "people") == {kept: 6}
        assert read_audit(service.store, "", 1)[0]["words"] == f"Exported the pictures of person {kept}."
    samples = folders(tmp_path / "people")
    assert [(each.person, len(each.frames)) for each in samples] == [(str(kept), 3)] * 6
    assert len({each.camera for each in samples}) == 3 and (tmp_path / "people").stat().st_mode & 0o77 == 0
