"""The gait commands on small generated folders. These check the protocols, not accuracy."""

import json
import shutil
from itertools import product

import av
import cv2
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from pipeline.commands import evaluate_gait
from pipeline.datasets import gait_layouts
from stages.appearance import embedders
from stages.errors import InputError
from stages.vectors import unit
from tests.stages.gait.drawn_walker import draw_frames

NUMBERS = np.arange(1, 30, 4)


class ColourEmbedder:
    fingerprint, precision = "colour", "f32"

    def __init__(self, *_):
        self.trained_on = {"market1501": ["0001"]}

    def __call__(self, crops):
        return unit(np.array([np.repeat(crop.max(axis=(0, 1)), 8) for crop in crops], np.float32))


@pytest.fixture(autouse=True)
def colour_embedder(monkeypatch):
    monkeypatch.setattr(embedders, "load_embedder", ColourEmbedder)


def run(*arguments):
    app = typer.Typer()
    for command in (evaluate_gait.casia_a, evaluate_gait.casia_b, evaluate_gait.tum_gaid):
        app.command()(command)
    return json.loads(
        CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout
    )


def rows(report, group=""):
    return {row["name"]: row for row in report["rows"] if row["group"] == group}


def write_walk(folder, person, numbers=NUMBERS, colour=None):
    folder.mkdir(parents=True)
    for number, mask in zip(numbers, draw_frames(person, numbers / 25, height=40), strict=True):
        image = mask if colour is None else (mask[..., None] > 0) * np.uint8(colour)
        cv2.imwrite(str(folder / f"{folder.name}-{number:03}.png"), image)


@pytest.fixture(scope="module")
def casia_a(tmp_path_factory):
    root = tmp_path_factory.mktemp("casia_a")
    for person, walk in product(range(5), "1234"):
        write_walk(root / f"walker{person}" / f"00_{walk}", person, np.arange(1, 50, 3))
    (root / "walker0" / "45_1").mkdir()
    for stray in ("Thumbs.db", "walker0/00_1/Thumbs.db", "walker0/00_1/._00_1-001.png"):
        (root / stray).write_text("stray")
    return root


@pytest.fixture(scope="module")
def casia_b(tmp_path_factory):
    root = tmp_path_factory.mktemp("casia_b")
    walks = ("nm-01", "nm-02", "nm-05", "bg-01", "cl-01")
    for person, walk, view in product((74, 75, 85, 86), walks, ("000", "018", "090")):
        # In coats, the last two walk like each other.
        build = 171 - person if walk == "cl-01" and person > 80 else person
        write_walk(root / f"{person:03}" / walk / view, build)
    return root


def test_casia_a_reports_conditions_and_draws_plots(casia_a, tmp_path):
    report = run("casia-a", casia_a, "--plots", tmp_path / "plots")
    assert (report["method"], report["rank1"]) == ("ismaei-plus", 100)
    assert report["rows"][0]["queries_by_trial"] == [10]
    assert "1 of 21 walks" in report["notes"][0]
    cosines = rows(report)["Live camera (simulated)"]["cosines"]
    assert cosines["same_person"]["mean"] > cosines["strangers"]["mean"]
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == {"cmc", "tsne", "matches", "energy"}


def test_casia_a_pairs_walkers_with_market_identities(casia_a, tmp_path):
    (folder := tmp_path / "bounding_box_test").mkdir()
    colours = np.random.default_rng(0).integers(1, 255, (26, 3), np.uint8)
    for person, camera in product(range(26), range(1, 5)):
        cv2.imwrite(str(folder / f"{person:04}_c{camera}s1_01.png"), np.tile(colours[person], (8, 4, 1)))
    report = run("casia-a", casia_a, "--market", tmp_path, "--paper")
    assert report["method"] == "ismaei"
    assert rows(report, "Same clothes (simulated)")["appearance"]["rank1"] == 100
    swapped = rows(report, "Swapped clothes and a coat (simulated)")
    assert swapped["appearance"]["rank1"] == 0 < swapped["θ = 4"]["rank1"]
    assert report["trained_on_test_people"] == ["0001"]
    assert "0000" not in report["splits"][-1]["test"]


def test_casia_b_standard_protocol_leaves_out_equal_views(casia_b):
    report = run("casia-b", casia_b, "--ablations")
    assert report["splits"] == [{"seed": None, "train": ["074"], "test": ["075", "085", "086"]}]
    assert [row["rank1"] for row in rows(report).values()] == [100, 100, 33.33]
    assert report["rows"][0]["queries_by_trial"] == [3] * 6
    assert set(rows(report, "CL")) == {"gait (gei)", "gait (ismaei)"}


def test_casia_b_paper_protocol_pools_the_gallery_views(casia_b):
    report = run("casia-b", casia_b, "--paper")
    assert report["splits"][0]["test"] == ["085", "086"]
    scores = {name: row["rank1"] for name, row in rows(report).items()}
    assert scores == {"ismaei, NM-NM": 100, "ismaei, CL-NM": 0, "ismaei, BG-NM": 100, "ismaei, CL-BG": 0}
    assert report["rows"][0]["queries_by_trial"] == [4, 4]
    assert len(report["rows"][0]["cmc"]) == 6


def test_tum_gaid_fuses_colour_for_the_last_people_recorded_twice(tmp_path):
    masks, frames = tmp_path / "masks", tmp_path / "frames"
    for person in range(1, 22):
        (masks / f"p{person:03}" / ("n01" if person == 5 else "n11")).mkdir(parents=True)
    for person, walk in product((22, 23), ("n01", "n07", "n11", "s03")):
        write_walk(masks / f"p{person:03}" / walk, 0)
        write_walk(frames / f"p{person:03}" / walk, 0, colour=(255, 0, 0) if person == 22 else (0, 255, 0))
    report = run("tum-gaid", masks, "--colour", frames, "--ablations")
    assert report["splits"][0]["test"] == ["p022", "p023"]
    assert (report["rank1"], report["rows"][0]["queries_by_trial"]) == (100, [4])
    assert rows(report, "Long-term")["gait (ismaei-plus)"]["rank1"] == 50
    shutil.rmtree(frames / "p023")
    with pytest.raises(InputError, match=r"colour frames .*p023"):
        run("tum-gaid", masks, "--colour", frames)


def test_crops_come_from_the_video_frames_that_the_masks_number(tmp_path):
    write_walk(tmp_path / "001" / "nm-01" / "090", 0)
    with av.open(path := tmp_path / "001-nm-01-090.avi", "w") as video:
        stream = video.add_stream("png", 25, width=160, height=80, pix_fmt="rgb24")
        for number in range(1, 30):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((80, 160, 3), number, np.uint8))))
        video.mux(stream.encode())
    (recording,) = gait_layouts.casia_b(tmp_path, tmp_path)
    walk = recording.read()
    assert [crop.max() for crop in recording.crops(walk, 4)] == [5, 13, 21, 29]
    path.write_text("not a video")
    with pytest.raises(InputError, match=r"001-nm-01-090\.avi"):
        recording.crops(walk, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["casia-a"], "expected layout: fyc/00_1/"),
        (["tum-gaid"], "expected layout: p001/n01/"),
        (["casia-b", "--paper", "--method", "gei"], "--paper fixes the gait method"),
        (["casia-b", "--paper", "--protocol", "standard"], "--paper fixes the protocol"),
        (["casia-b", "--theta", "1"], "give --colour"),
    ],
)
def test_bad_arguments_are_named(casia_b, arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments, casia_b)


def test_unusable_data_is_named(tmp_path):
    write_walk(tmp_path / "001" / "nm-01" / "090", 0)
    with pytest.raises(InputError, match="people 075 to 124"):
        run("casia-b", tmp_path)
    write_walk(folder := tmp_path / "100" / "nm-01" / "090", 0)
    (folder / "099.png").write_text("broken")
    with pytest.raises(InputError, match=r"099\.png"):
        run("casia-b", tmp_path)
