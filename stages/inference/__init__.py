"""One interface to neural networks, with two back ends: OpenVINO on the CPU and PyTorch on CUDA."""

from stages.inference.loading import load_network
from stages.inference.network import Compute, Network, TorchModel

__all__ = ["Compute", "Network", "TorchModel", "load_network"]
