"""Reading `model.onnx`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx

from onnx_conformance.cases.storage.value_files import MAX_FILE_BYTES, parse_file
from onnx_conformance.kernels.errors import InvalidInput, blaming, require
from onnx_conformance.kernels.tensor import Tensor


def read_model(path: Path) -> onnx.ModelProto:
    """The model as it is stored, without its external data."""
    with blaming(path):
        model: onnx.ModelProto = parse_file(path, onnx.ModelProto())
        require(model.HasField("graph"), "the model has no graph")
        require(model.graph.output, "the model has no outputs")
        require(model.opset_import or model.ir_version < 3, "the model imports no opset")
        for imports in (model.opset_import, *(each.opset_import for each in model.functions)):
            for entry in imports:
                require(0 <= entry.version < 2**31, f"{entry.version} is no opset version")
        for name in _names(model):
            # protobuf gives bytes where a string is not valid UTF-8.
            if not isinstance(name, str):
                raise InvalidInput(f"the name {name!r} is not valid UTF-8")
        return model


def _names(model: onnx.ModelProto) -> Iterator[object]:
    yield from (entry.domain for entry in model.opset_import)
    yield from _graph_names(model.graph)
    for function in model.functions:
        yield from (function.name, function.domain, *function.input, *function.output)
        yield from (entry.domain for entry in function.opset_import)
        yield from _node_names(function.node)


def _graph_names(graph: onnx.GraphProto) -> Iterator[object]:
    yield from (info.name for info in (*graph.input, *graph.output))
    yield from (tensor.name for tensor in graph.initializer)
    yield from _node_names(graph.node)


def _node_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[object]:
    for node in nodes:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        for attribute in node.attribute:
            yield attribute.name
            if attribute.HasField("g"):
                yield from _graph_names(attribute.g)


def inline_external_data(model: onnx.ModelProto, folder: Path) -> None:
    """Make the model self-contained, so that no backend follows a path in it."""
    size = model.ByteSize()
    bodies = (node for function in model.functions for node in function.node)
    for proto in (*_graph_tensors(model.graph), *_node_tensors(bodies)):
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            tensor = Tensor.from_proto(proto, folder)
            size += tensor.byte_size
            require(size <= MAX_FILE_BYTES, "with its data the model is past the limit of 2 GiB")
            proto.CopyFrom(tensor.to_proto())


def _graph_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _node_tensors(graph.node)


def _node_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors)
        for sparse in (attribute.sparse_tensor, *attribute.sparse_tensors):
            yield from (sparse.values, sparse.indices)
        for graph in (attribute.g, *attribute.graphs):
            yield from _graph_tensors(graph)
