"""Chooses a network's back end, and loads it."""

from typing import TYPE_CHECKING

from stages.errors import InputError
from stages.inference import gpu_client
from stages.inference.network import Compute, Network, TorchModel

if TYPE_CHECKING:
    from stages.inference.torch_backend import TorchNetwork


def load_network(model: TorchModel, compute: Compute) -> Network:
    cuda = compute.uses_cuda()
    allowed = ("auto", "f16", "f32") if cuda else ("auto", "int8", "bf16", "f32")
    if compute.precision not in allowed:
        raise InputError(
            f"Precision {compute.precision} does not run on {'CUDA' if cuda else 'the CPU'}. "
            f"Use one of {', '.join(allowed)}."
        )
    if compute.served and gpu_client.door:
        return gpu_client.ServedNetwork(gpu_client.door, model, compute)
    if cuda:
        return torch_network(model, compute)

    from stages.inference.conversion import converted
    from stages.inference.openvino_backend import OpenVinoNetwork

    path = converted(model, int8=compute.precision in ("auto", "int8"))
    return OpenVinoNetwork(
        path, compute, usual_sizes=model.usual_sizes, exact_floats=model.exact_floats, windowed=model.windowed
    )


def torch_network(model: TorchModel, compute: Compute, device: str = "cuda") -> "TorchNetwork":
    from stages.inference.torch_backend import TorchNetwork

    replay = model.replayable and device == "cuda"
    network = TorchNetwork(model.build(), device, compute.precision != "f32", replay, model.windowed)
    if compute.streaming and replay:
        network.prepare(model.usual_sizes or [model.shape[1:]], compute.callers * compute.processes)
    return network
