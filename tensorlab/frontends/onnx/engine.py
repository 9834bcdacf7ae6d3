"""Walking an ONNX graph, and applying to each node its row of the table, or else the function that defines it."""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.onnx import schemas
from tensorlab.frontends.onnx.model import Constant, FunctionDef, GraphDef, Model, NodeDef, Reference
from tensorlab.frontends.onnx.ops import OPS
from tensorlab.frontends.onnx.table import Node, Row
from tensorlab.ir import Error, UnsupportedError, VerifyError, counted

_BYTES = {"int4": "int8", "uint4": "uint8", "int2": "int8", "uint2": "uint8"}
_LOST = object()
"""Stands for what a refused node would have given."""
_FEW, _MANY = 8, 1 << 22
"""A vector of few floats may be scales for a shape. So many indices or flags are no mask, but a table."""


class _LostError(Exception):
    """A body has lost a result, for a reason that is already on the list."""


@dataclass(frozen=True)
class _Context:
    """What the nodes of one graph or function share."""

    opsets: Mapping[str, int]
    values: ChainMap[str, Any] = field(default_factory=ChainMap)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Those of the function."""
    layers: tuple[str, ...] | None = ()
    """`None` inside the definition of a standard op, whose parts count as that op."""
    callers: tuple[FunctionDef, ...] = ()


class Engine:
    """One import of a model. With `folds_vectors`, short vectors are not weights, so shapes can be made of them."""

    def __init__(self, model: Model, graph: Graph, folds_vectors: bool = False) -> None:
        self.model, self.graph, self.folds_vectors = model, graph, folds_vectors
        self.refusals = list[Error]()
        self._staged = dict[tuple[Constant, str | None], Staged]()

    def run(self, inputs: Sequence[Staged]) -> list[Any]:
        """The outputs, or none if the graph has refusals to report."""
        with suppress(_LostError):
            return self._run(self.model.graph, _Context(self.model.opsets), inputs)
        return []

    def _run(self, graph: GraphDef, outer: _Context, inputs: Sequence[Any]) -> list[Any]:
        if len(inputs) != len(graph.inputs):
            raise Error(f"its body takes {counted(len(graph.inputs), 'input')}, but is given {len(inputs)}.")
        own = {**graph.initializers, **dict(zip(graph.inputs, inputs, strict=True)), "": None}
        context = replace(outer, values=outer.values.new_child(own))
        for node in graph.nodes:
            own.update((name, _LOST) for name in node.outputs if name)
            if context.layers is None:
                self._step(node, context)
                continue
            with self.graph.importing(node.op_type, _layers(node, context), node.source), suppress(_LostError):
                try:
                    self._step(node, context)
                except Error as error:
                    self.refusals.append(error)
                    raise
                except MemoryError as error:
                    raise UnsupportedError(f"it is too large to compute at import. {error}") from None
        results = [self._value(name, context) for name in graph.outputs]
        if any(each is _LOST for each in results):
            raise _LostError
        return results

    def _step(self, node: NodeDef, context: _Context) -> None:
        function = self.model.functions.get((node.domain, node.op_type, node.overload))
        schema = schemas.schema_of(node.op_type, context.opsets.get(node.domain, 0), node.domain)
        if not (function or node.kind in OPS or schemas.has_function(schema)):
            raise UnsupportedError(f"tensorlab lacks {node.kind}.")
        inputs = [self._value(name, context, widens=node.op_type == "DequantizeLinear") for name in node.inputs]
        attributes = {name: self._attribute(value, context) for name, value in node.attributes.items()}
        attributes = {name: value for name, value in attributes.items() if value is not None}
        results: Sequence[Any]
        if function:
            inner = replace(context, layers=None if context.layers is None else _layers(node, context))
            results = self._call(function, inner, inputs, attributes)
        elif any(each is _LOST for each in inputs):
            for body in node.graphs:  # They may hold more ops for the list.
                with suppress(_LostError):
                    self._run(body, context, [_LOST] * len(body.inputs))
            return
        else:
            results = self._apply(node.domain, node.op_type, context.opsets, inputs, attributes, node.outputs)
        if any(node.outputs[len(results) :]):
            raise UnsupportedError(f"only {counted(len(results), 'output')} of it can be imported.")
        context.values.update((name, value) for name, value in zip(node.outputs, results, strict=False) if name)

    def _apply(
        self,
        domain: str,
        op_type: str,
        opsets: Mapping[str, int],
        inputs: Sequence[Any],
        attributes: Mapping[str, Any],
        outputs: Sequence[str],
    ) -> Sequence[Any]:
        schema = schemas.schema_of(op_type, opsets.get(domain, 0), domain)
        if schema:
            schemas.check_use(schema, inputs, attributes)
        defaults, refusal = schemas.defaults_of(schema), "this form of it is not supported."
        attributes, count = {**defaults, **attributes}, max((at + 1 for at, x in enumerate(outputs) if x), default=0)
        if row := OPS.get(f"{domain}.{op_type}" if domain else op_type):
            taken = {name: _plain(value) for name, value in attributes.items() if _takes(row, name)}
            if others := [name for name in attributes.keys() - taken if attributes[name] != defaults.get(name)]:
                refusal = f"its attribute {min(others)!r} is not supported."
            else:
                node = Node(self.graph, op_type, opsets.get("", schemas.NEWEST), count, self._call_row)
                try:
                    results = _invoke(row, node, inputs, taken | self._weights_among(op_type, attributes))
                except (LookupError, TypeError, ValueError, ArithmeticError):  # It is our fault if the node is valid.
                    if schema:
                        schemas.require_valid(schema, inputs, outputs, attributes)
                    raise
                if results is not NotImplemented:
                    return results if isinstance(results, tuple) else (results,)
        if not schemas.has_function(schema):
            raise UnsupportedError(refusal)
        function = schemas.function_of(schema, opsets.get(domain, 0), inputs, outputs, attributes)
        wanted = [name if given else "" for name, given in zip(function.body.outputs, outputs, strict=False)]
        function = function._replace(body=replace(function.body, outputs=tuple(wanted)))
        return self._call(function, _Context(opsets, layers=None), inputs, attributes)

    def _call_row(self, op_type: str, /, *inputs: Any, **attributes: Any) -> Any:
        return self._apply("", op_type, {"": schemas.NEWEST}, inputs, attributes, ["y"])[0]

    def _call(self, function: FunctionDef, at: _Context, inputs: Sequence[Any], given: Mapping[str, Any]) -> list[Any]:
        if any(function is caller for caller in at.callers):
            raise UnsupportedError("this function calls itself.")
        opsets, attributes = {**at.opsets, **function.opsets}, {**function.defaults, **given}
        context = _Context(opsets, ChainMap(), attributes, at.layers, (*at.callers, function))
        return self._run(function.body, context, [*inputs, *[None] * (len(function.body.inputs) - len(inputs))])

    def _attribute(self, value: Any, context: _Context) -> Any:
        if isinstance(value, Reference):
            return context.attributes.get(value.name)
        if isinstance(value, GraphDef):
            return lambda *inputs: self._run(value, context, inputs)
        return value

    def _weights_among(self, op_type: str, attributes: Mapping[str, Any]) -> dict[str, Staged]:
        """Some exporters write each weight as a `Constant` node."""
        large = {k: x for k, x in attributes.items() if isinstance(x, Constant) and x.array.size > _FEW**2}
        return {name: self._constant(each) for name, each in large.items()} if op_type == "Constant" else {}

    def _value(self, name: str, context: _Context, widens: bool = False) -> Any:
        if name not in context.values:
            raise Error(f"it uses the value {name!r}, which nothing defines.")
        return self._constant(value, widens) if isinstance(value := context.values[name], Constant) else value

    def _constant(self, constant: Constant, widens: bool = False) -> Staged:
        """A weight, unless it is a scalar, a shape or a mask. With `widens`, integers take at least a byte."""
        dtype = _BYTES.get(constant.array.dtype.name) if widens else None
        if (key := (constant, dtype)) not in self._staged:
            name, array = constant.name, np.asarray(constant.array, dtype)
            if array.dtype.hasobject:
                raise UnsupportedError(f"{name!r} holds strings.")
            if self.model.constants.get(name) is not constant:  # It is part of ONNX's definition of an op.
                is_weight = False
            elif array.dtype in (bool, "int32", "int64"):
                is_weight = array.size > _MANY
            elif self.folds_vectors and array.size <= _FEW:
                is_weight = False
            else:
                is_weight = array.size > 1 or name.endswith(("weight", "bias"))
            self._staged[key] = self.graph.weight(name, array) if is_weight else self.graph.constant(array)
        return self._staged[key]

    @property
    def blames_sizes(self) -> bool:
        """Whether all that went wrong is that some shapes do not fit together."""
        return bool(self.refusals) and all(isinstance(each, VerifyError) for each in self.refusals)


def _layers(node: NodeDef, context: _Context) -> tuple[str, ...]:
    return (*(context.layers or ()), *filter(None, [node.layer]))


def _plain(attribute: Any) -> Any:
    return attribute.array if isinstance(attribute, Constant) else attribute


_signature = cache(inspect.signature)


def _takes(row: Row, name: str) -> bool:
    parameters = _signature(row).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _invoke(row: Row, node: Node, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    try:
        _signature(row).bind(node, *inputs, **attributes)
    except TypeError:
        raise UnsupportedError(f"its form with {counted(len(inputs), 'input')} is not supported.") from None
    return row(node, *inputs, **attributes)
