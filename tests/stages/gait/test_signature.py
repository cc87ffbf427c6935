import numpy as np
import pytest
import torch

from benchmarks.fit_gait import Network
from benchmarks.walker_silhouettes import FRAMES, film
from benchmarks.walkers import invent
from stages.gait import signature
from tests.stages.gait.drawn_walker import draw_walk


def test_numpy_gives_what_the_trained_network_does():
    torch.manual_seed(0)
    network, images = Network(), torch.rand(4, 3, 64, 44)
    network(images)
    weights = {name: value.float().numpy() for name, value in network.weights().items()}
    expected = network(images).detach().numpy()
    assert signature.forward(images.numpy(), weights) == pytest.approx(
        expected, abs=2e-3 * float(abs(expected).max())
    )


def test_the_shipped_network_knows_new_invented_walkers_from_any_side():
    torch.manual_seed(10**6)
    walks = film(invent(20, 2, "cpu")).numpy()
    vectors = np.array([signature.signature(each, 0.11 * np.arange(FRAMES)) for each in walks])
    assert ((vectors[::2] @ vectors[1::2].T).argmax(axis=1) == np.arange(20)).sum() >= 10


def test_a_signature_hardly_depends_on_the_frame_rate_or_the_direction():
    usual = draw_walk().describe().signature
    for other in (draw_walk(rate=10), draw_walk(velocity=(0.7, 0.0))):
        assert usual @ other.describe().signature > 0.9
