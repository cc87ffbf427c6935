import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline.commands.evaluate import app
from pipeline.datasets.samples import Sample
from pipeline.evaluation import images, protocols
from pipeline.evaluation.scoring import EmbeddedTrial
from stages.errors import InputError
from stages.vectors import unit
from tests.support.drawn_people import draw_data_set, drawn_person, save_image

MARKET_FOLDERS = {1: "query", 2: "bounding_box_test", 3: "bounding_box_test"}
LAYOUTS = {
    "viper": (2, lambda person, shot: f"cam_{' ab'[shot]}/{person:03}_{45 * shot}.bmp"),
    "prid450s": (2, lambda person, shot: f"cam_{' ab'[shot]}/img_{person:04}.png"),
    "cuhk01": (4, lambda person, shot: f"campus/{person:04}{shot:03}.png"),
    "market1501": (
        3,
        lambda person, shot: (
            f"{MARKET_FOLDERS[shot] if person > 6 else 'bounding_box_train'}/"
            f"{person:04}_c{shot // 3 + 1}s1_{shot:06}_00.jpg"
        ),
    ),
    "folders": (3, lambda person, shot: f"p{person}/{'hall' if shot == 1 else 'dock/walk'}/{shot}.png"),
}


class BandColours:
    """Stands in for a network."""

    fingerprint, precision = "bands-1", "int8"

    def __init__(self):
        self.trained_on = {"cuhk01": ["0003", "9999"]}

    def __call__(self, crops):
        bands = np.array([crop[:, 6:-6].reshape(4, -1, 3).mean(axis=1).ravel() for crop in crops], np.float32)
        return unit(bands - bands.mean(axis=1, keepdims=True))


@pytest.fixture(autouse=True)
def network(monkeypatch):
    real = images.load_embedder
    monkeypatch.setattr(
        images, "load_embedder", lambda name, **_: BandColours() if name == "resnet50tp" else real(name)
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name, (shots, file_name) in LAYOUTS.items():
        draw_data_set(root / name, 12, shots, file_name)
    for folder in [path for path in root.rglob("*") if path.is_dir()]:
        (folder / "Thumbs.db").write_text("stray")
        (folder / "._0001001.png").write_text("stray")
    save_image(root / "prid450s/cam_a/man_0001.png", drawn_person(99))
    save_image(root / "market1501/bounding_box_test/-1_c2s1_000001_00.jpg", drawn_person(7))
    save_image(root / "market1501/bounding_box_test/0000_c2s1_000001_00.jpg", drawn_person(99))
    return root


def run(dataset, path, *options):
    return CliRunner().invoke(app, [dataset, str(path), *options], catch_exceptions=False).stdout


def report(data, dataset, *options):
    return json.loads(run(dataset, data / dataset, "--json", *options))


@pytest.mark.parametrize(
    ("dataset", "queries"),
    [
        ("viper", [6] * 10),
        ("prid450s", [6] * 10),
        ("cuhk01", [6] * 10),
        ("market1501", [6]),
        ("folders", [24]),
    ],
)
def test_a_network_is_scored_by_cosine_on_each_layout(data, dataset, queries):
    result = report(data, dataset)
    assert (result["method"], result["rank1"], result["map"]) == ("resnet50tp, cosine", 100, 100)
    assert (result["weights"], result["precision"]) == ({"resnet50tp": "bands-1"}, {"resnet50tp": "int8"})
    assert result["rows"][0]["queries_by_trial"] == queries
    assert result["trained_on_test_people"] == (["0003"] if dataset == "cuhk01" else [])


def test_wrong_labels_lower_the_score(data, tmp_path):
    root = shutil.copytree(data / "viper", tmp_path / "viper")
    shutil.copy(root / "cam_a/002_45.bmp", root / "cam_a/001_45.bmp")
    assert report(tmp_path, "viper", "--train-people", "0", "--splits", "1")["rank1"] == round(
        100 * 11 / 12, 2
    )


def test_splits_are_seeded_and_keep_training_and_test_people_apart(data):
    splits = report(data, "viper")["splits"]
    assert all(len({*split["train"], *split["test"]}) == 12 == 2 * len(split["test"]) for split in splits)
    assert len({tuple(split["test"]) for split in splits}) > 5
    assert report(data, "viper", "--seed", "3", "--splits", "2")["splits"] == splits[3:5]


@pytest.mark.parametrize(
    ("dataset", "options", "method"),
    [
        ("viper", "--model gog --metric kxqda", "gog, kxqda"),
        ("viper", "--model gog --metric cosine", "gog, cosine"),
        ("viper", "--model wlomo-gog --metric cosine", "wlomo-gog, cosine"),
        ("prid450s", "--model wlomo-gog+resnet50tp", "wlomo+gog+resnet50tp, xqda"),
        ("market1501", "--model lomo --kernel-from 6", "lomo, kxqda"),
        ("folders", "--model wlomo --no-retinex", "wlomo, xqda"),
    ],
)
def test_models_and_metrics_combine(data, dataset, options, method):
    result = report(data, dataset, "--splits", "2", *options.split())
    assert result["method"] == method
    assert result["rank1"] > 60


def test_the_paper_flag_fixes_the_method_and_the_protocol(data):
    result = report(data, "cuhk01", "--paper", "--splits", "1")
    assert result["method"] == "wlomo+gog, xqda"
    assert "a=0," in result["weights"]["wlomo"]
    assert "in training too" in result["protocol"]


def test_sweeps_add_rows(data):
    sweeps = ["--sweep", "parts", "--sweep", "a", "--sweep", "size"]
    rows = report(data, "viper", "--model", "wlomo+resnet50tp", "--splits", "1", *sweeps)["rows"]
    assert [row["name"] for row in rows[1:3]] == ["wlomo, xqda", "resnet50tp, xqda"]
    assert [row["a"] for row in rows if "a" in row] == [0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1]
    sizes = [(row["train_people"], row["test_people"], *row["metric_by_trial"]) for row in rows[11:]]
    assert sizes == [(size, 2, metric) for size in (2, 4, 6, 8, 10) for metric in ("xqda", "kxqda")]


@pytest.mark.parametrize(
    ("shots", "counts"), [("single-shot", (24, 6, 6)), ("multi-shot", (24, 12, 12)), ("paper", (12, 6, 6))]
)
def test_cuhk01_protocols_take_the_right_images(data, shots, counts):
    trials = protocols.cuhk01(data / "cuhk01", shots).trials()
    assert {(len(trial.train), len(trial.queries), len(trial.gallery)) for trial in trials} == {counts}
    assert {sample.frames[0].stem[-1] for trial in trials for sample in trial.queries} == {"1", "2"}
    assert {sample.frames[0].stem[-1] for trial in trials for sample in trial.gallery} == {"3", "4"}


def test_multi_shot_ranks_people_by_all_their_images():
    trial = protocols.Trial(
        [], [Sample((), "a", "0")], [Sample((), name, "1") for name in "aabb"], by_person=True
    )
    outcome = EmbeddedTrial(trial, np.array([[0.0]]), np.array([[2.0], [2], [1], [9]]), "cosine")
    assert outcome.ranking().rank(1) == 1


def test_market_keeps_distractors_and_drops_junk(data):
    gallery = protocols.market1501(data / "market1501", training=False).trials()[0].gallery
    assert protocols.people_of(gallery) == ["0000", *(f"{person:04}" for person in range(7, 13))]
    assert len(gallery) == 13


def test_the_table_warns_of_test_people_seen_in_training_and_plots_are_written(data, tmp_path):
    table = run("cuhk01", data / "cuhk01", "--plots", str(tmp_path / "plots"))
    assert "100.0" in table
    assert "trained on 1 of the test people" in table
    for name in ("cmc.png", "tsne.png", "matches.png"):
        assert np.asarray(Image.open(tmp_path / "plots" / name)).std() > 0


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ("viper", "cam_a/000_45.bmp"),
        ("prid450s", "img_0001.png"),
        ("cuhk01", "0001001.png"),
        ("market1501", "query.0002_c1s1"),
        ("folders", "PERSON/CAMERA"),
    ],
)
def test_a_wrong_layout_is_answered_with_the_right_one(tmp_path, dataset, expected):
    with pytest.raises(InputError, match=expected):
        run(dataset, tmp_path)


def test_an_unreadable_or_missing_image_is_reported(data, tmp_path):
    root = shutil.copytree(data / "viper", tmp_path / "viper")
    (root / "cam_b/005_90.bmp").write_text("broken")
    with pytest.raises(InputError, match=r"005_90\.bmp"):
        run("viper", root)
    (root / "cam_b/005_90.bmp").unlink()
    with pytest.raises(InputError, match="12 in cam_a and 11 in cam_b"):
        run("viper", root)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--paper --mean-weight 0", "cannot go with --mean-weight"),
        ("--sweep a", "need the full wLOMO"),
        ("--no-retinex", "needs the full LOMO"),
        ("--sweep size", "needs a learned metric"),
        ("--shots paper", "Only cuhk01"),
        ("--train-people 12", "leaves no queries"),
        ("--train-people 13", "the data has 12"),
        ("--model lomo --train-people 0", "need people to train on"),
        ("--model lomo --train-people 1", "at least two identities"),
        ("--model lomo+nothing", "no appearance model 'nothing'"),
    ],
)
def test_options_that_cannot_work_are_refused(data, options, cause):
    with pytest.raises(InputError, match=cause):
        run("viper", data / "viper", *options.split())
