"""Cuts a convolutional branch off an OpenVINO graph, so that it runs only where its output is read.

YOLO's mask branch takes a fifth of the network's time, and only a few people's masks are ever wanted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import openvino as ov
import openvino.opset13 as operations

# In cells of the branch's input: how far its layers reach, and the steps in which windows grow. Each size of
# window has to be prepared once.
_REACH, _STEP, _LEAST_SIDE = 2, 4, 8
_ENLARGEMENT = 2


def cut_branch(graph: ov.Model) -> tuple[ov.Model, ov.Model] | None:
    """The graph with the branch's input as its second output, and the branch. None if there is no such."""
    if len(graph.outputs) != 2:
        return None
    graph = graph.clone()
    first, second = graph.get_results()
    trunk_nodes, varying = _needed_for(first, graph), set[str]()
    for node in trunk_nodes:
        if node.get_type_name() == "Parameter" or any(_source(each) in varying for each in node.inputs()):
            varying.add(node.get_name())
    shared = {node.get_name() for node in trunk_nodes}
    own = [node for node in _needed_for(second, graph) if node.get_name() not in shared]
    entries = [entry for node in own for entry in node.inputs() if _source(entry) in varying]
    enlargements = sum(node.get_type_name() == "ConvolutionBackpropData" for node in own)
    if len(entries) != 1 or enlargements != 1:
        return None
    features = entries[0].get_source_output()
    given = operations.parameter([1, features.get_partial_shape()[1].get_length(), -1, -1], ov.Type.f32)
    start, source = given, features.get_node()
    if source.get_type_name() == "FakeQuantize":
        # Without a quantiser of its own, the branch would not run in int8.
        start = operations.fake_quantize(given, *source.input_values()[1:], source.get_attributes()["levels"])
    entries[0].replace_source_output(start.output(0))
    trunk = ov.Model([first, operations.result(features)], graph.get_parameters())
    return trunk.clone(), ov.Model([second], [given]).clone()


def _needed_for(result: ov.Node, graph: ov.Model) -> list[ov.Node]:
    return list(ov.Model([result], graph.get_parameters()).get_ordered_ops())


def _source(entry: ov.Input) -> str:
    return str(entry.get_source_output().get_node().get_name())


@dataclass(frozen=True)
class BranchOutput:
    """One image's channels × rows × columns, of which only the windows that are indexed are computed."""

    features: np.ndarray
    branch: Callable[[np.ndarray], np.ndarray]
    channels: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels, *(_ENLARGEMENT * side for side in self.features.shape[1:])

    def __getitem__(self, window: tuple[slice, slice, slice]) -> np.ndarray:
        channels, *wanted = window
        (rows, down), (columns, across) = map(_around, wanted, self.features.shape[1:])
        return self.branch(self.features[None, :, rows, columns])[0, channels, down, across]


def _around(wanted: slice, cells: int) -> tuple[slice, slice]:
    """The cells that some rows or columns of the output need, and where those are in what the cells give."""
    start, stop = wanted.start // _ENLARGEMENT - _REACH, -(-wanted.stop // _ENLARGEMENT) + _REACH
    length = min(cells, max(_LEAST_SIDE, -((start - stop) // _STEP) * _STEP))
    start = min(max(start, 0), cells - length)
    shift = _ENLARGEMENT * start
    return slice(start, start + length), slice(wanted.start - shift, wanted.stop - shift)
