"""Files as released versions wrote them. Never write these again: add new ones for a new format."""

import io
import json
import shutil
import tarfile
import zipfile
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest

from pipeline.gallery import format_1, upgrade
from pipeline.gallery.audit import read_audit
from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import whole_sighting
from pipeline.gallery.store import rows
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay import run_replay
from pipeline.service import views
from pipeline.service.accounts import all_accounts
from pipeline.service.export import export_case
from pipeline.service.gallery_service import GalleryService
from stages.matching.calibration import Calibration
from stages.metric import load_metric
from tests.support.painted import BLUE, RED, Walker, film, painted_site
from tests.support.runs import ROOT, edit, events, opened, people, shown_events, summary
from tests.support.sightings import person_vector, sighting

STORED = ROOT / "tests/stored"


def put_at(address, file):
    """Row by row, so that it is still in its old format."""
    with closing(open_store(file)) as old, closing(open_store(address)) as new:
        copy_gallery(old, new)


@pytest.fixture
def case(tmp_path):
    """A replay of release 0.1.0 with its footage, its operator's work, and what that release showed of it."""
    with tarfile.open(STORED / "case-1.tar.xz") as archive:
        archive.extractall(tmp_path / "case", filter="data")
    return tmp_path / "case"


def test_gallery_format_1_opens_whole(tmp_path, gallery_address):
    put_at(gallery_address, shutil.copyfile(STORED / "gallery-1.sqlite", tmp_path / "old"))
    assert (tmp_path / "old").read_bytes() == (STORED / "gallery-1.sqlite").read_bytes()
    with opened(gallery_address) as gallery:
        (event,) = shown_events(gallery)
        assert (event["name"], event["verdict"], event["walks"]) == ("Red", "confirmed", ["1-west", "1-east"])
        assert people(gallery) == {1: ["1-west", "1-east"], 2: ["2-west"]}
        stored = whole_sighting(gallery.store, "2-west")
        assert len(stored.pictures) == len(stored.vectors) == 5 and not stored.still
        assert [account.name for account in all_accounts(gallery.store).values()] == ["guard"]
        assert sorted(each["words"] for each in read_audit(gallery.store, "", 9)) == [
            "Added the viewer account guard.",
            "Confirmed an alert.",
            "Named person 1.",
        ]
        assert not [row for table in format_1.TABLES for row in rows(gallery.store, table)]
        (handoff,) = gallery.add(sighting("later", 1, "north", stored.end + 500, noise=0.2))
        assert (handoff["identity"], handoff["name"]) == (1, "Red")


@pytest.mark.parametrize("interrupted_at", [None, "_convert_sighting", "_convert_verdict", "recover_folders"])
def test_an_upgraded_case_shows_what_its_release_showed(case, gallery_address, monkeypatch, interrupted_at):
    put_at(gallery_address, case / "out")
    if interrupted_at:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(upgrade, interrupted_at, Mock(side_effect=KeyboardInterrupt))
            GalleryService(gallery_address)
    with opened(gallery_address, "paint") as gallery:
        page = views.people_page(gallery.store, 0, 99)
        for person in page["identities"]:
            # That release counted an enrolled photo as a sighting.
            person["sighting_count"] += len(person.pop("photos"))
        assert page == json.loads((case / "people.json").read_text())
        then = [json.loads(line) for line in (case / "events.json").read_text().splitlines()]
        for old, new in zip(then, shown_events(gallery), strict=True):
            assert new.items() >= (old | {"gait": new.get("gait")} if "gait" in old else old).items()
        assert len(whole_sighting(gallery.store, then[0]["to"]["sighting"]).path) == 2
        assert (
            edit(gallery, "judge", event=then[1]["id"], same=True, overrule=True)["identity"]
            == then[1]["identity"]
        )


def test_a_case_folder_of_format_1_follows_edits_and_grows_where_it_now_lies(case):
    tracks = case / "out/mot/east.txt"
    before = np.loadtxt(tracks, delimiter=",")
    with closing(GalleryService(case / "out")) as service:
        service.edit("test", "merge", identity=4, absorbed=5)
        after = np.loadtxt(tracks, delimiter=",")
        # That release counted pixels from 0.
        assert np.allclose(after[:, [0, 2, 3]] - before[:, [0, 2, 3]], (0, 1, 1))
        assert np.array_equal(after[:, 1], np.where(before[:, 1] == 3, 4, before[:, 1]))

        for name, enters in (("west", 0), ("east", 5)):
            film(case / f"exports/{name}/20260302_080000.mp4", [Walker(RED, BLUE, enters, enters + 3)], 9)
        assert run_replay(painted_site(case / "cams.yaml"), Plan(case / "cams.yaml", case / "out"))
        east = summary(case / "out")["cameras"]["east"]
        assert (east["frames"], east["new_frames"], len(people(service)[1])) == (340, 90, 4)
        assert np.array_equal(np.loadtxt(tracks, delimiter=",")[: len(after)], after)

        export_case(service, "test", [1], file := io.BytesIO())
        assert sum(name.startswith("clips/") for name in zipfile.ZipFile(file).namelist()) == 4
        service.erase("test", 1)
    assert events(case / "out") and not events(case / "out", identity=1)


def test_calibration_format_1_gives_the_same_vectors():
    calibration = Calibration.from_bytes((STORED / "calibration-1.bin").read_bytes())
    placed = calibration.place(person_vector(1)[None], ["west"])
    assert placed[0, :3] == pytest.approx([-0.01531, 0.24752, -0.0466], abs=1e-4)
    assert (calibration.theta, calibration.travel) == (0.68, {("west", "east"): (10.3, 30.5)})


def test_metric_format_1_gives_the_same_vectors():
    metric, _ = load_metric(STORED / "metric-1.npz")
    assert metric(np.ones((1, 6), np.float32))[0, :3] == pytest.approx([1.8547, 0.2299, -1.9792], abs=1e-3)
