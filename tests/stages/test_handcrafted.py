import numpy as np
import pytest

from stages.appearance.embedders import load_embedder
from stages.appearance.handcrafted import Descriptor
from stages.appearance.handcrafted.gaussians import flatten_small_gaussians
from stages.appearance.handcrafted.gog import gog
from stages.appearance.handcrafted.lomo import wlomo
from stages.appearance.handcrafted.retinex import retinex
from stages.errors import InputError
from tests.support.drawn_people import drawn_person
from tests.support.plain_handcrafted import plain_flatten, plain_gog, plain_retinex, plain_wlomo

IMAGES = {
    "person": drawn_person(1),
    "noise": np.random.default_rng(0).integers(256, size=(128, 48, 3), dtype=np.uint8),
    "saturated": 255
    * np.random.default_rng(0).integers(2, size=(16, 6, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1),
    "dark": drawn_person(2) // 32,
    "black": np.zeros((128, 48, 3), np.uint8),
    "white": np.full((128, 48, 3), 255, np.uint8),
}
each_image = pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)


@each_image
def test_retinex_equals_the_plain_version_but_for_rounding(image):
    difference = np.abs(retinex(image).astype(int) - plain_retinex(image))
    assert difference.max() <= 1
    assert difference.mean() < 0.005
    assert (retinex(image) >= image).all()


@each_image
@pytest.mark.parametrize("a", [0, 0.15, 1])
def test_wlomo_equals_the_plain_version(image, a):
    np.testing.assert_allclose(wlomo(image, a, use_retinex=False), plain_wlomo(image, a, False), atol=1e-6)
    # Retinex may round a pixel the other way, into another bin.
    assert np.linalg.norm(wlomo(image, a) - plain_wlomo(image, a)) < 0.02


@each_image
def test_gog_equals_the_plain_version(image):
    np.testing.assert_allclose(gog(image), plain_gog(image), atol=1e-3)


def test_small_gaussians_stay_accurate_when_ill_conditioned():
    random = np.random.default_rng(0)
    means = random.uniform(size=(101, 8))
    roots = random.normal(size=(101, 8, 3)) * 10 ** random.uniform(-4, -1, (101, 1, 1))
    covariances = roots @ roots.mT
    covariances += (
        0.001 * np.maximum(np.trace(covariances, axis1=1, axis2=2), 0.01)[:, None, None] * np.eye(8)
    )
    flat = flatten_small_gaussians(means.T.copy(), covariances.T.astype(np.float32, order="C"))
    np.testing.assert_allclose(flat.T, plain_flatten(means, covariances), atol=5e-3)


def test_a_descriptor_joins_wlomo_and_gog_for_crops_of_any_size():
    image = IMAGES["person"]
    rows = Descriptor()([image, drawn_person(1, size=(300, 90))[:, ::-1], image[:1, :1]])
    assert rows.shape == (3, 54_582)
    assert np.isfinite(rows).all()
    np.testing.assert_array_equal(rows[0], np.concatenate([wlomo(image), gog(image)]))


@pytest.mark.parametrize(
    "crop", [np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_a_bad_crop_is_refused(crop):
    with pytest.raises(InputError, match="height × width × 3 uint8"):
        Descriptor()([crop])


def test_a_weight_outside_its_range_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        wlomo(IMAGES["person"], 1.5)


def test_the_live_embedder_tells_people_apart_by_plain_cosine():
    embedder = load_embedder("wlomo-gog")
    first, second = (embedder([drawn_person(person, shot) for person in range(6)]) for shot in (0, 1))
    assert (first.shape, first.dtype) == ((6, 2048), np.float32)
    np.testing.assert_allclose(np.linalg.norm(first, axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(first @ second.T > embedder.threshold, np.eye(6))


def test_a_live_vector_depends_on_its_crop_alone():
    together = load_embedder("wlomo-gog")([IMAGES["black"], IMAGES["person"]])
    np.testing.assert_array_equal(together[1:], load_embedder("wlomo-gog")([IMAGES["person"]]))
    assert np.linalg.norm(together[0]) == pytest.approx(1)
    assert load_embedder("wlomo-gog")([]).shape == (0, 2048)
