"""The GPU's process, which serves the CPU here unless there is a GPU."""

import multiprocessing
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from stages.errors import InputError, ReidError
from stages.inference import Compute, TorchModel, gpu_client, gpu_server

pytestmark = pytest.mark.skipif(not gpu_client.AVAILABLE, reason="it needs Linux")
COMPUTE = Compute(precision="f32")


class Slow(torch.nn.Module):
    """Gives each image's mean, its red plane, and the size of the batch that it was in."""

    def forward(self, pixels):
        time.sleep(0.2)
        if pixels.shape[2] == 13:
            raise ValueError("unlucky")
        return pixels.mean((1, 2, 3)), pixels[:, 0], pixels.new_full((len(pixels),), len(pixels))


def model(build=Slow, key="slow"):
    return TorchModel(key, build, list, (1, -1, -1))


@pytest.fixture(scope="module")
def server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    process = multiprocessing.get_context("spawn").Process(target=gpu_server.serve, args=(theirs, device))
    with ours:
        with theirs:
            process.start()
        yield ours, process
    process.join(30)
    assert process.exitcode is not None


def test_separate_callers_share_batches_and_each_gets_its_own_answer(server):
    networks = [gpu_client.ServedNetwork(server[0], model(), COMPUTE) for _ in range(4)] * 2
    images = np.random.default_rng(0).integers(0, 256, (8, 2, 6, 5, 3), np.uint8)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda network, own: network(own), networks, images))
    for own, (means, reds, _) in zip(images, answers, strict=True):
        assert means == pytest.approx(own.mean((1, 2, 3))) and (reds == own[..., 0]).all()
    assert max(sizes[0] for *_, sizes in answers) >= 8


def test_a_large_call_gets_room_and_only_the_outputs_that_it_asks_for(server):
    network = gpu_client.ServedNetwork(server[0], model(), COMPUTE)
    images = np.random.default_rng(0).integers(0, 256, (1, 2000, 1500, 3), np.uint8)
    _, reds = network(images, 2)
    assert (reds == images[..., 0]).all()


def refuse(message):
    raise InputError(message)


def test_errors_reach_the_caller_and_the_server_goes_on(server):
    with pytest.raises(InputError, match="no such weights"):
        gpu_client.ServedNetwork(server[0], model(partial(refuse, "no such weights"), "other"), COMPUTE)
    network = gpu_client.ServedNetwork(server[0], model(), COMPUTE)
    with pytest.raises(RuntimeError, match="unlucky"):
        network(np.zeros((1, 13, 4, 3), np.uint8))
    assert network(np.full((1, 4, 4, 3), 7, np.uint8))[0].tolist() == [7]


def test_a_killed_server_is_reported(server):
    network = gpu_client.ServedNetwork(server[0], model(), COMPUTE)
    server[1].kill()
    server[1].join()
    for use in (
        partial(network, np.zeros((1, 4, 4, 3), np.uint8)),
        partial(gpu_client.ServedNetwork, server[0], model(), COMPUTE),
    ):
        with pytest.raises(ReidError, match="GPU was killed"):
            use()
