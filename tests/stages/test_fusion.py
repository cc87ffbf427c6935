import numpy as np
import pytest

from stages.errors import InputError
from stages.fusion import fuse, stretch_gait
from stages.vectors import unit

RANDOM = np.random.default_rng(0)
APPEARANCE, GAIT = (unit(RANDOM.normal(size=(3, length))).astype(np.float32) for length in (2048, 1408))


def test_concatenation_adds_squared_distances():
    def squared(vectors):
        return np.sum((vectors[0] - vectors[1]) ** 2)

    assert squared(fuse(APPEARANCE, GAIT, 0.7)) == pytest.approx(squared(APPEARANCE) + 0.49 * squared(GAIT))


def test_addition_and_product_stretch_each_image_row():
    columns = (np.arange(64) + 0.5) * 44 / 64 - 0.5
    stretched = np.concatenate([np.interp(columns, np.arange(44), row) for row in GAIT[1].reshape(32, 44)])
    gait = 0.5 * unit(stretched - stretched.mean())
    np.testing.assert_allclose(fuse(APPEARANCE, GAIT, rule="addition")[1], APPEARANCE[1] + gait, atol=1e-6)
    np.testing.assert_allclose(fuse(APPEARANCE, GAIT, rule="hadamard")[1], APPEARANCE[1] * gait, atol=1e-7)


@pytest.mark.parametrize("length", [7, 512, 3001])
def test_one_vector_stretches_to_any_length_as_in_a_batch(length):
    stretched = stretch_gait(GAIT[2], length)
    assert stretched.shape == (length,)
    np.testing.assert_allclose(stretched, stretch_gait(GAIT, length)[2], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"rule": "sum"}, "Choose from"), ({"theta": -1}, "Theta"), ({"theta": np.nan}, "Theta")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fuse(APPEARANCE, GAIT, **arguments)
