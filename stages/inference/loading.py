"""Chooses a network's back end, and loads it."""

import numpy as np

from stages.errors import InputError
from stages.inference.network import Compute, Network, TorchModel


def load_network(model: TorchModel, compute: Compute) -> Network:
    cuda = compute.uses_cuda()
    allowed = ("auto", "f16", "f32") if cuda else ("auto", "int8", "bf16", "f32")
    if compute.precision not in allowed:
        raise InputError(
            f"Precision {compute.precision} does not run on {'CUDA' if cuda else 'the CPU'}. "
            f"Use one of {', '.join(allowed)}."
        )
    if cuda:
        from stages.inference.torch_backend import TorchNetwork

        network = TorchNetwork(
            model.build(), "cuda", compute.precision != "f32", model.replayable, model.windowed
        )
        for count in (1, 4) if compute.streaming and min(model.shape) > 0 else ():
            network(np.zeros((count, *model.shape[1:], 3), np.uint8))
        return network

    from stages.inference.conversion import converted
    from stages.inference.openvino_backend import OpenVinoNetwork

    path = converted(model, int8=compute.precision in ("auto", "int8"))
    return OpenVinoNetwork(
        path, compute, usual_sizes=model.usual_sizes, exact_floats=model.exact_floats, windowed=model.windowed
    )
