"""A program as one graph of StableHLO ops: calls, composites and `nn` ops are opened, but stay as they are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import or_
from typing import Any

import jax

from tensorlab import ir
from tensorlab.dialects.nn.decompositions import attention_scores, causal_mask
from tensorlab.dialects.nn.jax_rules.lowering import lowered, lowered_function
from tensorlab.dialects.nn.jax_rules.registry import RULE, op_with, widened
from tensorlab.dialects.nn.tensors import Parts
from tensorlab.ir import Block, Builder, Module, Op, TensorType, Type, Value
from tensorlab.ir.uses import symbols_used

_MAX_OPENED = 400
"""A function with more ops than this, those of its callees included, is searched only by itself."""

_HEADS_LAST = (0, 2, 1, 3)

Sort = tuple[int, Type]
"""A rank and a dtype: what an example fixes."""


@dataclass(eq=False)
class Node:
    """A value. Without an op it is given, or comes from one that cannot be seen through."""

    type: Type
    position: int
    """Later than that of its operands, and than those of the nodes inside its op."""
    op: Op | None = None
    operands: tuple[Node, ...] = ()
    result: int = 0
    is_constant: bool = False
    value: Value | None = None
    """In the program. A node inside an opened op has none."""
    inside: range = range(0)
    """The positions of the nodes inside its op."""
    inner: Node | None = None
    """The same value, inside its op."""
    outer: Node | None = None
    """The same value, as a result of the op around it."""
    passed_on: Node | None = None
    """The operand that it is, if its op does nothing else."""

    @property
    def core(self) -> Node:
        return self.inner.core if self.inner else self

    @property
    def is_in_program(self) -> bool:
        return self.outer.is_in_program if self.outer else self.value is not None

    @property
    def inputs(self) -> list[Node]:
        return [operand.core for operand in ([self.passed_on] if self.passed_on else self.operands)]

    @property
    def shape(self) -> tuple[int, ...]:
        assert isinstance(self.type, TensorType)
        return self.type.static_shape

    @property
    def sort(self) -> Sort:
        return len(self.shape) if is_array(self.type) else -1, self.type.scalar

    @property
    def name(self) -> str:
        """Its op's, without the dialect. An opened op that only hands on an operand is a `copy`."""
        return "copy" if self.passed_on else self.op.name.partition(".")[2] if self.op else ""


def is_array(type: Type) -> bool:
    return isinstance(type, TensorType) and type.is_static and type.element.storage is not None


class Graph:
    def __init__(self, module: Module) -> None:
        self.symbols = module.symbols
        self.nodes: list[Node] = []
        self.of_value: dict[Value, Node] = {}
        self._sizes: dict[Op, float] = {}

    def node(self, value: Value) -> Node:
        if value not in self.of_value:
            self.of_value[value] = self._new(value.type, value=value)
        return self.of_value[value]

    def forget(self, op: Op) -> None:
        """A new op may have taken over the results of an old one."""
        for value in op.results:
            self.of_value.pop(value, None)

    def add(self, op: Op, max_ops: int = _MAX_OPENED) -> list[Node]:
        """Ops come in program order. Gives the nodes of its results, if it can be seen through."""
        results = self._results(op, [*map(self.node, op.operands)]) if self._size(op) <= max_ops else []
        self.forget(op)
        for node, value in zip(results, op.results, strict=False):
            node.value, self.of_value[value] = value, node
        return results

    def results_of(self, block: Block, args: Sequence[Node]) -> list[Node]:
        nodes = dict(zip(block.args, args, strict=True))
        for op in block.ops[:-1]:
            nodes.update(zip(op.results, self._results(op, [nodes[value] for value in op.operands]), strict=True))
        return [nodes[value] for value in block.terminator.operands]

    def _new(self, type: Type, **parts: object) -> Node:
        self.nodes.append(Node(type, len(self.nodes), **parts))  # type: ignore[arg-type]
        return self.nodes[-1]

    def _results(self, op: Op, operands: list[Node]) -> list[Node]:
        start, block = len(self.nodes), self._opened(op)
        inner = self.results_of(block, operands) if block else []
        results, inside = [], range(start, len(self.nodes))
        for at, value in enumerate(op.results):
            is_constant = all(node.is_constant for node in operands) and (op.name != "nn.init" or "data" in op.attrs)
            node = self._new(value.type, op=op, operands=tuple(operands), result=at, is_constant=is_constant)
            if inner and inner[at].position >= start:
                node.inside, node.inner = inside, inner[at]
                inner[at].outer = inner[at].outer or node
            elif inner:  # It is a node of its own, or a match could skip a `stop_gradient`.
                node.passed_on = inner[at]
            results.append(node)
        return results

    # Which ops are seen through.

    def _size(self, op: Op) -> float:
        """How many ops it stands for. Infinite, unless it only computes arrays from its operands."""
        if not op.results or not all(is_array(value.type) for value in op.operands + op.results):
            return math.inf
        if (function := self.callee(op)) is not None:
            if function not in self._sizes:
                self._sizes[function] = math.inf  # For a recursive one.
                if len(function.blocks) == 1:
                    self._sizes[function] = 1 + sum(map(self._size, function.body.ops[:-1]))
            return self._sizes[function]
        is_ours = op.name.startswith(("stablehlo.", "chlo.", "nn.")) and op.name not in ("nn.custom", "nn.empty")
        is_closed = not op.regions or (
            set(ir.free_values(op)) <= set(op.operands) and not any(map(symbols_used, op.walk()))
        )
        is_pure = ir.has_only(op) and "may_trap" not in op.decl.traits
        return 1 if op.name == "nn.init" or (is_ours and is_closed and is_pure) else math.inf

    def callee(self, op: Op) -> Op | None:
        traits = op.decl.traits
        name = op["callee"] if "call" in traits else op["decomposition"] if "decomposed" in traits else None
        return self.symbols.get(name) if isinstance(name, str) else None

    def _opened(self, op: Op) -> Block | None:
        if (function := self.callee(op)) is not None:
            return function.body
        if "constant" in op.decl.traits or op.name == "nn.init":
            return _squeezed(op)
        return _parts(*op.signature) if op.decl in RULE else None


def _squeezed(constant: Op) -> Block | None:
    """A vector that a front end has already shaped for broadcasting can still be a function's vector."""
    match constant.attrs.entries:
        case ((key, ir.DenseAttr() as data),) if 1 in data.type.shape:
            array, builder = data.value.squeeze(), Builder()
            type = data.type.with_shape(array.shape)
            data = ir.weight(data.blob.name, array) if isinstance(data, ir.ResourceAttr) else ir.DenseAttr(array, type)
            small = builder.create(constant.decl, attrs={key: data}, results=type).result
            builder.create("stablehlo.return", [builder.stablehlo.reshape(small, results=constant.result.type)])
            return Block(tuple(builder.ops))
    return None


# What `nn` ops are made of.


@lru_cache(maxsize=1024)
def _parts(*signature: Any) -> Block:
    op = op_with(*signature)
    return _PLAINLY.get(op.name, lowered)(op)


def _activation(function: Callable[[jax.Array], jax.Array], op: Op) -> Block:
    type = op["x"].type
    return lowered_function(lambda x: function(widened(x)).astype(x.dtype), [type], x64=type.element is ir.f64)


def _gelu(op: Op) -> Block:
    return lowered(op) if op["approximate"] else _activation(lambda x: x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2, op)


def _attention(op: Op) -> Block:
    """A row with everything hidden gives 0. That guard comes last, so it stays around whatever replaces the rest."""
    builder = Builder()
    parts = Parts(op, builder)
    (v,), (queries, keys) = parts.widened("v"), (parts.q.shape[2], parts.k.shape[2])
    if not keys:
        return lowered(op)
    hidden = [] if parts.mask is None else [parts.mask]
    # This mask hides. Its complement is there too, for a function that takes one that shows.
    twice_negated = Parts(op.using({mask.value: (~~mask).value for mask in hidden}), builder)
    y = (attention_scores(twice_negated).softmax() @ v).astype(parts.y.dtype)
    hidden += [] if parts.bias is None else [parts.bias == -math.inf]
    if parts.causal and (hidden or queries > keys):
        hidden.append(y.constant(causal_mask(queries, keys)))
    if hidden:
        y = y.permute(_HEADS_LAST).permute(_HEADS_LAST)  # JAX's attention gives that layout, and ends before the guard.
        y = y.where(reduce(or_, hidden).cast("i8").min(3) == 1, 0)
    return Block((*builder.ops, Op(ir.op_decl("nn.yield"), (y.value,))), op.operands)


_PLAINLY: dict[str, Callable[[Op], Block]] = {
    "nn.gelu": _gelu,
    "nn.silu": partial(_activation, jax.nn.silu),
    "nn.attention": _attention,
}
"""The rules of these ops guard against overflow, NaN or lost digits in ways that no user's function would."""
