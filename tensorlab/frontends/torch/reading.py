"""Walks an exported graph, and gives each of its nodes a staged value."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import torch
from torch import fx

from tensorlab import ir
from tensorlab.frontends.networks import control
from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.torch import ops  # noqa: F401  (Fills the table.)
from tensorlab.frontends.torch.decomposing import decomposed
from tensorlab.frontends.torch.errors import own_line
from tensorlab.frontends.torch.exporting import ROOT
from tensorlab.frontends.torch.ops.table import ROWS, Result
from tensorlab.ir import Location, UnsupportedError, Value
from tensorlab.ir.torch_tensors import as_numpy, numpy_dtype

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_MISSING = object()
"""The value of a node that was refused, and of those that follow from it if their shapes are unknown too."""


class Reader:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._decompositions: dict[str, fx.GraphModule] = {}
        self._open: list[str] = []

    def run(self, program: fx.GraphModule, *args: Any, is_located: bool = True) -> Any:
        """The graph's outputs. The nodes of a decomposition are not located: they stand where their op did."""
        values = dict(zip(program.graph.find_nodes(op="placeholder"), args, strict=True))
        for node in _needed(program.graph):
            if node.op == "get_attr":
                found = operator.attrgetter(str(node.target))(program)
                values[node] = found if isinstance(found, fx.GraphModule) else self.graph.constant(as_numpy(found))
            elif node.op == "call_function" and not is_located:
                values[node] = self._call(node, values)
            elif node.op == "call_function":
                if not any(values[each] is _MISSING for each in node.all_input_nodes):
                    with self.graph.importing(_name(node), _layers(node), _place(node)):
                        values[node] = self._call(node, values)
                if node not in values:
                    values[node] = self._stand_in(node.meta.get("val"))
        return fx.map_arg(program.graph.output_node().args[0], values.__getitem__)

    def _call(self, node: fx.Node, values: Mapping[fx.Node, Any]) -> Any:
        args: Any
        args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
        name, example = _name(node), node.meta.get("val")
        if node.target is operator.getitem:
            if args[1] >= len(args[0]):
                raise UnsupportedError(f"it reads a result that '{_name(node.all_input_nodes[0])}' keeps for training.")
            return args[0][args[1]]
        if not isinstance(node.target, torch._ops.OpOverload):
            return self._control(node, name, args)
        row = _row(node.target)
        results = NotImplemented
        if row is not None:
            y = Result(self.graph, example[0] if isinstance(example, tuple | list) and example else example)
            given = [*args, *_defaults(node.target, len(args), kwargs)]
            if row.promotes:
                given = fx.node.map_aggregate(given, lambda x: x.astype(y.dtype) if isinstance(x, Staged) else x)
            results = row.function(*given, y=y) if row.takes_result else row.function(*given)
        return _conformed(self._decompose(node, values) if results is NotImplemented else results, example)

    def _decompose(self, node: fx.Node, values: Mapping[fx.Node, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded in node.target.tags:  # type: ignore[union-attr]
            raise UnsupportedError("it draws random numbers. Draw them outside the model, and pass them in.")
        tensors = [each for each in node.all_input_nodes if isinstance(values[each], Staged)]
        key = repr((node.target, fx.map_arg((node.args, node.kwargs), partial(_described, tensors, values))))
        if key in self._open:
            raise UnsupportedError(f"tensorlab has no '{node.target}', and PyTorch does not define it by other ops.")
        if key not in self._decompositions:
            self._decompositions[key] = decomposed(node, tensors, values)
        self._open.append(key)
        try:
            return self.run(self._decompositions[key], *map(values.get, tensors), is_located=False)
        finally:
            self._open.pop()

    def _control(self, node: fx.Node, name: str, args: Sequence[Any]) -> Any:
        """An op that takes graphs, or Python's arithmetic on a number that was read from a tensor."""

        def run(body: fx.GraphModule, captured: Sequence[Any], *carried: Any) -> Any:
            results = self.run(body, *carried, *captured)
            if any(each is _MISSING for each in jax.tree.leaves(results)):
                raise UnsupportedError("it holds ops that cannot be imported.")
            return jax.tree.map(self.graph.constant, results if isinstance(results, Staged) else [*results])

        match name, args:
            case "wrap_with_set_grad_enabled", (is_enabled, body, *operands):
                results = self.run(body, *operands)
                stop = self.graph.without_gradient
                return results if is_enabled else [stop(x) if isinstance(x, Staged) else x for x in results]
            case "wrap_with_autocast", (_, _, _, _, body, *operands):
                return self.run(body, *operands)
            case "cond", (condition, then, otherwise, operands):
                branches = (partial(run, body, operands) for body in (then, otherwise))
                return control.branch(self.graph.constant(condition), *branches)
            case "while_loop", (test, body, carried, captured):
                carried = [*map(self.graph.constant, carried)]
                return control.loop(partial(run, test, captured), partial(run, body, captured), carried)
            case "scan", (body, carried, sequences, captured):
                return control.scan(partial(run, body, captured), carried, sequences)
            case "map_impl", (body, sequences, captured):
                return control.scan(partial(run, body, captured), [], sequences)
        is_plain = not any(isinstance(each, Staged | fx.GraphModule) for each in args)
        if callable(node.target) and (is_plain or node.target in _ON_NUMBERS):
            return node.target(*args)
        if node.target is operator.truediv:
            return (args[0] * 1.0) / (args[1] * 1.0)
        raise UnsupportedError("tensorlab has no such op.")

    def _stand_in(self, example: Any) -> Any:
        """A value of the right type, so that the ops after a refused one are tried too."""
        if isinstance(example, tuple | list):
            parts = [*map(self._stand_in, example)]
            return _MISSING if any(each is _MISSING for each in parts) else parts
        if isinstance(example, torch.Tensor) and _is_static(example) and not example.is_quantized:
            element = ir.type_of_dtype(numpy_dtype(example.dtype))
            return self.graph.staged(Value(ir.TensorType(tuple(example.shape), element)))
        return _MISSING


_ON_NUMBERS = [getattr(operator, name) for name in ("add", "sub", "mul", "neg", "eq", "ne", "lt", "le", "gt", "ge")]


def _needed(graph: fx.Graph) -> list[fx.Node]:
    """Without export's own assertions, and whatever else no output depends on."""
    live = {graph.output_node()}
    for node in reversed(graph.nodes):
        if node in live:
            live.update(node.all_input_nodes)
    return [node for node in graph.nodes if node in live]


def _name(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _row(target: Any) -> Any:
    """An op that works in place, or one that copies a view, has the row of the plain op."""
    name, _, overload = target.__name__.partition(".")
    plain = name if name.endswith("__") else name.removesuffix("_")
    if target.namespace != "aten":
        return ROWS.get(f"{target.namespace}.{name}")
    plain = plain.removesuffix("_copy") if torch.Tag.view_copy in target.tags else plain
    return ROWS.get(f"{plain}.{overload}", ROWS.get(plain))


def _defaults(target: Any, given: int, kwargs: Mapping[str, Any]) -> Iterator[Any]:
    return (kwargs.get(each.name, each.default_value) for each in target._schema.arguments[given:])


def _described(tensors: Sequence[fx.Node], values: Mapping[fx.Node, Any], node: fx.Node) -> Any:
    """What a decomposition may depend on."""
    return (tensors.index(node), values[node].shape, values[node].dtype) if node in tensors else values[node]


def _is_static(example: torch.Tensor) -> bool:
    return all(isinstance(size, int) for size in example.shape)


def _conformed(result: Any, example: Any) -> Any:
    """With PyTorch's dtypes. Its shapes are a check on the row."""
    if isinstance(example, tuple | list):
        return [*map(_conformed, result, example)]
    if not isinstance(example, torch.Tensor):
        return result
    if _is_static(example) and result.shape != example.shape:
        raise UnsupportedError(f"it would give the shape {list(result.shape)}, and not {list(example.shape)}.")
    return result.astype(numpy_dtype(example.dtype))


def _layers(node: fx.Node) -> list[str]:
    """The modules that were running, each named from the one before."""
    layers, parent = [], f"{ROOT}."
    for path, _ in node.meta.get("nn_module_stack", {}).values():
        path = path.partition("@")[0]
        if path.startswith(f"{ROOT}.") and f"{path}." != parent:
            layers.append(path.removeprefix(parent if path.startswith(parent) else f"{ROOT}."))
            parent = f"{path}."
    return layers


def _place(node: fx.Node) -> Location:
    return own_line((file, int(row)) for file, row in _FRAME.findall(node.meta.get("stack_trace") or ""))
