import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stages.errors import InputError
from stages.metric import (
    Block,
    JointSpace,
    choose_on_held_out,
    fit_kxqda,
    fit_metric,
    fit_xqda,
    load_metric,
    products,
    save_metric,
    squared_distances,
)


def labelled_features(count=60, width=8, camera_count=3):
    """People with uneven numbers of samples in each camera."""
    random = np.random.default_rng(0)
    people, cameras = random.integers(count // 5, size=count), random.integers(camera_count, size=count)
    looks, casts = random.normal(size=(count, width)), random.normal(size=(camera_count, width))
    features = looks[people] + casts[cameras] + random.normal(0, 0.5, (count, width)) + 3
    return (features / np.sqrt(width)).astype(np.float32), people, cameras


def plain_distances(train, people, cameras, test, regularisation):
    """XQDA from a list of every pair, with the full kernel M."""
    differences = {True: [], False: []}
    for i, j in combinations(range(len(train)), 2):
        if cameras[i] != cameras[j]:
            differences[people[i] == people[j]].append(train[i].astype(float) - train[j])
    same, different = (np.transpose(rows) @ rows / len(rows) for rows in differences.values())
    same += regularisation * np.eye(len(same))
    ratios, directions = np.linalg.eig(np.linalg.solve(same, different))
    w = directions[:, ratios.real > 1].real
    kernel = w @ (np.linalg.inv(w.T @ same @ w) - np.linalg.inv(w.T @ different @ w)) @ w.T
    return np.array([[(x - z) @ kernel @ (x - z) for z in test] for x in test])


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(products, "_VALUES_AT_ONCE", 200)


@pytest.mark.usefixtures("small_slices")
@pytest.mark.parametrize("camera_count", [2, 5])
@pytest.mark.parametrize("width", [8, 150])
def test_xqda_equals_the_plain_formula(width, camera_count):
    features, people, cameras = labelled_features(70, width, camera_count)
    train = features[:60], people[:60], cameras[:60]
    vectors = fit_xqda(*train)(features[60:])
    expected = plain_distances(*train, features[60:], 1e-3)
    np.testing.assert_allclose(squared_distances(vectors, vectors), expected, rtol=1e-4, atol=1e-8)


@pytest.mark.usefixtures("small_slices")
@pytest.mark.parametrize("width", [8, 150])
def test_kxqda_equals_xqda_on_plain_kernel_values(width):
    features, people, cameras = labelled_features(70, width)
    distances = cdist(features, features[:60], "sqeuclidean")
    kernel = np.exp(-distances / distances[:60].mean())
    vectors = fit_kxqda(features[:60], people[:60], cameras[:60])(features[60:])
    expected = plain_distances(kernel[:60], people[:60], cameras[:60], kernel[60:], 1e-7)
    np.testing.assert_allclose(squared_distances(vectors, vectors), expected, rtol=1e-3, atol=1e-8)


@pytest.mark.parametrize("fit", [fit_xqda, fit_kxqda])
def test_dimensions_keep_the_leading_columns_and_never_add_any(fit):
    data = labelled_features()
    full = fit(*data).projection
    np.testing.assert_allclose(fit(*data, dimensions=2).projection, full[:, :2])
    assert fit(*data, dimensions=999).projection.shape == full.shape


@pytest.mark.parametrize(("count", "width"), [(20_000, 32), (40, 20_000)])
def test_xqda_makes_no_square_matrix_of_the_longer_side(count, width):
    data = labelled_features(count, width)
    tracemalloc.start()
    fit_xqda(*data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 8


FEATURES, PEOPLE, CAMERAS = labelled_features()


@pytest.mark.parametrize("kind", ["xqda", "kxqda", "held-out"])
@pytest.mark.parametrize(
    ("features", "people", "cameras", "cause"),
    [
        (FEATURES, 0 * PEOPLE, CAMERAS, "two identities, but the data has 1"),
        (FEATURES[:0], [], [], "two identities, but the data has 0"),
        (FEATURES, PEOPLE, 0 * CAMERAS, "no cross-camera pairs"),
        (FEATURES, PEOPLE, PEOPLE % 2, "no cross-camera pairs"),
        (0 * FEATURES + 0.1, PEOPLE, CAMERAS, "constant"),
        (np.where(np.arange(60)[:, None] == 7, np.nan, FEATURES), PEOPLE, CAMERAS, "NaN.*row 7"),
        (FEATURES, PEOPLE[1:], CAMERAS, "one person and one camera for each row"),
    ],
)
def test_degenerate_training_data_gets_its_cause(kind, features, people, cameras, cause):
    with pytest.raises(InputError, match=cause):
        fit_metric(features, people, cameras, kind)


def test_features_that_say_nothing_of_the_person_are_reported():
    with pytest.raises(InputError, match="Nothing was learned"):
        fit_xqda(CAMERAS[:, None] % 2 + 0.0, PEOPLE, CAMERAS % 2)


def test_features_of_another_width_are_refused():
    with pytest.raises(InputError, match="rows of 8 values"):
        fit_xqda(FEATURES, PEOPLE, CAMERAS)(FEATURES[:, :5])


@pytest.mark.parametrize(("people", "kind"), [(485, "xqda"), (486, "kxqda")])
def test_the_size_rule_counts_identities(people, kind):
    random = np.random.default_rng(0)
    who = np.r_[np.arange(people), np.arange(20)]
    features = random.normal(size=(people, 4))[who] + random.normal(0, 0.1, (len(who), 4))
    assert fit_metric(features, who, np.arange(len(who)) >= people).kind == kind


def test_held_out_identities_choose_the_kernel_only_where_it_helps():
    random = np.random.default_rng(0)
    people, cameras = np.repeat(np.arange(30), 8), np.tile([0, 1], 120)
    radii, angles = 1 + people / 10, random.uniform(0, 2 * np.pi, 240)
    rings = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    assert choose_on_held_out(rings + 0.05 * people[:, None], people, cameras) == "kxqda"

    hidden_in_noise = np.c_[random.normal(size=(30, 3))[people], random.normal(0, 9, (240, 40))]
    assert choose_on_held_out(hidden_in_noise, people, cameras) == "xqda"


def test_the_joint_space_centres_on_the_training_mean_and_scales_each_block():
    space = JointSpace.fit(FEATURES[:40], [Block(3), Block(5, centred=True, length=2)])
    left, right = FEATURES[40:, :3], FEATURES[40:, 3:] - FEATURES[:40, 3:].mean(axis=0)
    expected = [
        scale * part / np.linalg.norm(part, axis=1)[:, None] for scale, part in ((1, left), (2, right))
    ]
    np.testing.assert_allclose(space(FEATURES[40:]), np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize("kind", ["xqda", "kxqda"])
def test_a_saved_metric_gives_the_same_vectors(kind, tmp_path):
    space = JointSpace.fit(FEATURES, [Block(3), Block(5, centred=True)])
    metric = fit_metric(space(FEATURES), PEOPLE, CAMERAS, kind)
    save_metric(tmp_path / "joint", metric, space)
    save_metric(tmp_path / "alone", metric)
    loaded, loaded_space = load_metric(tmp_path / "joint")
    np.testing.assert_array_equal(loaded(loaded_space(FEATURES)), metric(space(FEATURES)))
    assert load_metric(tmp_path / "alone")[1] is None


def test_pickles_and_other_files_are_not_loaded(tmp_path):
    np.savez(tmp_path / "pickle.npz", format=1, width=0, mean=np.array([{}]), projection=np.eye(1))
    (tmp_path / "text.npz").write_text("text")
    for name in ("pickle.npz", "text.npz", "missing.npz"):
        with pytest.raises(InputError, match=f"{name} as a fitted metric"):
            load_metric(tmp_path / name)
