"""An ONNX model as plain data. Its protocol buffer holds a second copy of each weight, and can then be dropped."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from tensorlab.frontends.onnx.files import dtype_of, read_tensor
from tensorlab.frontends.onnx.scopes import layer_of, source_of
from tensorlab.ir import DenseAttr, Error, Location, UnsupportedError
from tensorlab.ir.buffers import frozen
from tensorlab.ir.machine import Array
from tensorlab.ir.names import unused_name
from tensorlab.rewrite.provisional import Dims


@dataclass(eq=False)
class Constant:
    """An initializer, or a tensor in an attribute. No other has its name."""

    name: str
    array: Array
    copy: tuple[DenseAttr, tuple[int, ...]] | None = None
    """The weight that a module holds for it, and the order of that one's axes."""

    def shared_with(self, weight: DenseAttr, axes: tuple[int, ...]) -> Constant:
        """Lets go of its own elements, since one copy is enough."""
        self.array, self.copy = weight.value.transpose(np.argsort(axes)) if axes else weight.value, (weight, axes)
        return self

    def __reduce__(self) -> tuple[object, ...]:
        if self.copy is None:
            return Constant, (self.name, self.array)
        return Constant.shared_with, (Constant(self.name, None), *self.copy)


class Reference(NamedTuple):
    """An attribute in a function's body that stands for one of the function's own."""

    name: str


@dataclass(frozen=True, eq=False)
class NodeDef:
    domain: str
    op_type: str
    overload: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    layer: str
    source: Location

    @property
    def kind(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def graphs(self) -> list[GraphDef]:
        return [each for each in self.attributes.values() if isinstance(each, GraphDef)]

    @cached_property
    def needs(self) -> set[str]:
        return {*self.inputs, *(name for graph in self.graphs for name in graph.captured)} - {""}


@dataclass(frozen=True, eq=False)
class GraphDef:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    nodes: Sequence[NodeDef]
    initializers: Mapping[str, Constant] = field(default_factory=dict)

    @property
    def captured(self) -> set[str]:
        """The names that it takes from the graphs around it."""
        own = {*self.inputs, *self.initializers, *(name for node in self.nodes for name in node.outputs)}
        return {*self.outputs, *(name for node in self.nodes for name in node.needs)} - own


class FunctionDef(NamedTuple):
    body: GraphDef
    defaults: Mapping[str, Any]
    opsets: Mapping[str, int]


class Reader:
    """Turns the parts of one model into plain data. `path` is the model's, if it has one."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self.constants = path, dict[str, Constant]()
        self._layer = ""
        """That of the node being read, which the nameless nodes in its graphs share."""

    def graph(self, graph: onnx.GraphProto) -> GraphDef:
        """An input with an initializer is a weight."""
        initializers = {each.name: self._constant(each.name, each) for each in graph.initializer}
        initializers |= {each.values.name: self._constant(each.values.name, each) for each in graph.sparse_initializer}
        inputs = tuple(each.name for each in graph.input if each.name not in initializers)
        outputs = tuple(each.name for each in graph.output)
        _require_text(*inputs, *outputs, *initializers)
        return GraphDef(inputs, outputs, self._nodes(graph.node, outputs), initializers)

    def function(self, function: onnx.FunctionProto) -> FunctionDef:
        body = GraphDef(tuple(function.input), tuple(function.output), self._nodes(function.node, function.output))
        defaults = {each.name: self.attribute(each, each.name) for each in function.attribute_proto}
        return FunctionDef(body, defaults, _opsets(function.opset_import))

    def attribute(self, attribute: onnx.AttributeProto, owner: str) -> Any:
        if attribute.ref_attr_name:
            return Reference(attribute.ref_attr_name)
        return self._plain(onnx.helper.get_attribute_value(attribute), owner)

    def _plain(self, value: Any, owner: str) -> Any:
        match value:
            case list():
                return [self._plain(each, owner) for each in value]
            case bytes():
                return value.decode(errors="replace")
            case onnx.GraphProto():
                return self.graph(value)
            case onnx.TensorProto() | onnx.SparseTensorProto():
                return self._constant(owner, value)
        return value

    def _constant(self, name: str, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Constant:
        if isinstance(tensor, onnx.SparseTensorProto):
            values, places = (read_tensor(each, self.path) for each in (tensor.values, tensor.indices))
            array = np.zeros(tuple(tensor.dims), values.dtype)
            np.put(array, places if places.ndim == 1 else np.ravel_multi_index(places.T, array.shape), values)
        else:
            array = read_tensor(tensor, self.path)
        name = unused_name(name, self.constants)  # The branches of an `If` may use the same name.
        self.constants[name] = Constant(name, array if array.dtype.hasobject else frozen(array, array.dtype))
        return self.constants[name]

    def _nodes(self, protos: Iterable[onnx.NodeProto], outputs: Iterable[str]) -> list[NodeDef]:
        nodes, outer = list[NodeDef](), self._layer
        for node in protos:
            _require_text(node.domain, node.op_type, *node.input, *node.output, *(each.name for each in node.attribute))
            layer = self._layer = layer_of(node, self._layer) or outer
            attributes = {each.name: self.attribute(each, "".join(node.output[:1])) for each in node.attribute}
            names = _domain(node.domain), node.op_type, node.overload, tuple(node.input), tuple(node.output)
            nodes.append(NodeDef(*names, attributes, layer, source_of(node)))
        self._layer = outer
        return _needed(_in_order(nodes), set(outputs))


class Model:
    def __init__(self, proto: onnx.ModelProto, path: Path | None) -> None:
        reader, self.opsets = Reader(path), _opsets(proto.opset_import)
        if (opset := self.opsets.get("", 0)) > (newest := onnx.defs.onnx_opset_version()):
            raise UnsupportedError(f"the model has opset {opset}, and onnx knows {newest} at most. Upgrade onnx.")
        self.graph, self.constants = reader.graph(proto.graph), reader.constants
        self.functions = {(_domain(f.domain), f.name, f.overload): reader.function(f) for f in proto.functions}
        inputs = [each for each in proto.graph.input if each.name in self.graph.inputs]
        self.dims = {each.name: _dims(each) for each in inputs}
        """Of each input. `None` if even its rank is open."""
        self.dtypes = {each.name: dtype_of(each.type.tensor_type.elem_type) for each in inputs}
        if not self.graph.outputs:
            raise Error("the model has no outputs.")
        if missing := self.graph.captured:
            raise Error(f"the model is damaged: it uses the value {min(missing)!r}, which nothing defines.")


def _require_text(*names: object) -> None:
    """The parser gives bytes for what is not UTF-8."""
    for name in names:
        if not isinstance(name, str):
            raise Error(f"the model is damaged: the name {name!r:.80} is not text.")


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in imports}


def _dims(value: onnx.ValueInfoProto) -> Dims | None:
    """A dimension without a name is called after its input, as in `x_0`."""
    type = value.type.tensor_type
    if not value.type.HasField("tensor_type") or type.elem_type == onnx.TensorProto.STRING:
        raise UnsupportedError(f"the model's input {value.name!r} is not a tensor of numbers.")
    _require_text(*(dim.dim_param for dim in type.shape.dim))
    dims = (
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or f"{value.name}_{axis}"
        for axis, dim in enumerate(type.shape.dim)
    )
    return tuple(dims) if type.HasField("shape") else None


def _in_order(nodes: list[NodeDef]) -> list[NodeDef]:
    """The standard wants each node after those that it needs, but some optimisers append theirs."""
    makers = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    earlier = {at: sorted(makers[name] for name in node.needs if name in makers) for at, node in enumerate(nodes)}
    if all(other < at for at, others in earlier.items() for other in others):
        return nodes
    try:
        return [nodes[at] for at in TopologicalSorter(earlier).static_order()]
    except CycleError as cycle:
        raise Error(f"the model is damaged: the value {nodes[cycle.args[1][0]].outputs[0]!r} needs itself.") from None


def _needed(nodes: list[NodeDef], wanted: set[str]) -> list[NodeDef]:
    kept = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            kept.append(node)
            wanted |= node.needs
    return kept[::-1]
