import tracemalloc

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from pipeline.commands.embed import embed
from pipeline.evaluation.vectors import write_vectors
from stages.appearance.handcrafted import Descriptor, WlomoGogEmbedder
from stages.errors import InputError
from stages.gait import Walk, gait_method
from stages.vectors import unit
from tests.support.drawn_people import drawn_person, save_image

NAMES = ["top.png", "a/1.png", "a/2.png", "a/10.png", "b/é.png"]
CROPS = [drawn_person(index, size=(40 + index, 20)) for index in range(len(NAMES))]
MASKS = np.zeros((12, 70, 60), np.uint8)
for step, mask in enumerate(MASKS):
    mask[5:40, 20:35] = mask[40:65, 15 + step : 25 + step] = 255


@pytest.fixture
def folder(tmp_path):
    for name, crop in zip(NAMES, CROPS, strict=True):
        save_image(tmp_path / "crops" / name, crop)
    for number, mask in enumerate(MASKS):
        save_image(tmp_path / f"crops/a/silhouettes/{number}.png", mask)
    for stray in ("Thumbs.db", "._top.png"):
        (tmp_path / "crops" / stray).write_text("stray")
    return tmp_path / "crops"


def run(folder, *options):
    app, out = typer.Typer(), folder.parent / "out" / "vectors.npz"
    app.command()(embed)
    result = CliRunner().invoke(app, [str(folder), "--out", str(out), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    with np.load(out) as arrays:
        return list(arrays["names"]), arrays["vectors"]


@pytest.mark.parametrize(
    ("model", "describe"), [("wlomo-gog", WlomoGogEmbedder()), ("wlomo-gog-full", Descriptor())]
)
def test_each_image_gets_its_vector(folder, model, describe):
    names, vectors = run(folder, "--model", model)
    assert (names, vectors.dtype) == (NAMES, np.float32)
    np.testing.assert_allclose(vectors, describe(CROPS), atol=1e-6)


def test_a_clip_is_the_mean_of_its_frames(folder):
    names, vectors = run(folder, "--model", "wlomo-gog", "--clips")
    frames = WlomoGogEmbedder()(CROPS)
    assert names == [".", "a", "b"]
    np.testing.assert_allclose(vectors, [frames[0], unit(frames[1:4].mean(axis=0)), frames[4]], atol=1e-6)


def test_a_folder_of_masks_gets_its_gait_vector(folder):
    names, vectors = run(folder / "a", "--silhouettes", "--model", "gei", "--fps", "10")
    assert names == ["silhouettes"]
    expected = Walk.from_frames(MASKS, np.arange(12) / 10).describe(gait_method("gei")).vector
    np.testing.assert_allclose(vectors[0], expected, atol=1e-6)


def test_folders_without_what_is_asked_for_are_refused(folder):
    with pytest.raises(InputError, match="b holds no walk"):
        run(folder / "b", "--silhouettes")
    with pytest.raises(InputError, match="is not a folder"):
        run(folder / "missing")


def test_an_unreadable_image_is_named_and_the_old_file_survives(folder):
    run(folder, "--model", "lomo")
    (folder / "b/broken.jpg").write_text("broken")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        run(folder, "--model", "lomo")
    (only_file,) = (folder.parent / "out").iterdir()
    with np.load(only_file) as arrays:
        assert arrays["vectors"].shape == (5, 26_960)


def test_vectors_are_written_without_being_gathered(tmp_path):
    tracemalloc.start()
    write_vectors(tmp_path / "big.npz", ["name"] * 500, (np.ones(10_000) for _ in range(500)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "big.npz").stat().st_size / 10
