import numpy as np
import pytest

from stages.appearance.clothes import Clothes, clothes_of, knows_clothes
from stages.appearance.crops import person_crop
from stages.appearance.embedders import load_embedder
from stages.files import decode_jpeg, encode_jpeg
from stages.inference.examples import stock_crops


@pytest.fixture(scope="module")
def said(models):
    embedder = load_embedder(models=models)
    assert knows_clothes(embedder.fingerprint), "New weights need `benchmarks.clothes --fit`."
    return lambda crop: clothes_of(embedder([crop])[0], decode_jpeg(encode_jpeg(crop)))


def test_the_shipped_weights_name_the_colours_in_real_photos(said):
    pale_coat, dark_coat = (crop for crop, _ in stock_crops()[:2])
    assert [said(pale_coat)[:2], said(dark_coat)[:2]] == [("white", "blue"), ("black", "blue")]


def test_what_cannot_be_seen_is_unknown(said):
    crop = stock_crops()[1][0]
    assert said(crop.mean(axis=2, keepdims=True).repeat(3, 2).astype(np.uint8))[:2] == (None, None)
    upper, lower, _ = said(person_crop(crop, np.array([0, 0, crop.shape[1], 170])))
    assert upper and lower is None
    assert Clothes("red").fits(Clothes()) and not Clothes("red").fits(Clothes("red", "blue"))
