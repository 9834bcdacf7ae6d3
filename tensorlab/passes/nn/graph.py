"""Looking up the graph from a rule, in terms of tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import cast

from tensorlab import ir
from tensorlab.dialects.nn.tensors import Parts, Tensor
from tensorlab.ir import Op, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import known_array
from tensorlab.rewrite import Rewriter, Rule, rule

_DEEPEST_COPY = 3


def _rewriter(x: Tensor) -> Rewriter:
    """Within a rule, that is the builder of every tensor."""
    return cast(Rewriter, x.builder)


def made_by(x: Tensor | None, *names: str) -> Parts | None:
    """The op that gives this tensor as its first result, if it is one of these."""
    if x is None or (op := _rewriter(x).definition(x.value)) is None:
        return None
    return Parts(op, x.builder) if op.name.removeprefix("nn.") in names and op.results[0] is x.value else None


def sole(x: Tensor, *names: str) -> Parts | None:
    """The same, if the op's results have no other use, so that replacing it saves its work."""
    made = made_by(x, *names)
    return made if made and sum(map(_rewriter(x).uses, made.op.results)) == 1 else None


def data_of(x: Tensor) -> Array:
    """The elements of a constant, or `None`."""
    made = made_by(x, "init")
    return known_array(made.op.attr("data") if made else _rewriter(x).constant_of(x.value))


def unshaped(x: Tensor) -> Tensor:
    """The same elements, from before any reshapes."""
    while made := made_by(x, "reshape"):
        x = made.x
    return x


def unscaled(x: Tensor) -> tuple[Tensor, float]:
    """What the tensor is a multiple of, and the factor."""
    made = made_by(x, "mul", "div")
    if made is None or not made.scalar or not math.isfinite(made.scalar):
        return x, 1.0
    return made.a, made.scalar if made.name == "mul" else 1 / made.scalar


def same(x: Tensor | None, y: Tensor) -> bool:
    """Whether the two are one value, or the same few ops on one value, as in `x.exp() / x.exp().sum(1)`."""

    def alike(a: Value, b: Value, depth: int) -> bool:
        first, second = map(_rewriter(y).definition, (a, b))
        if a is b or not (depth and first and second and "pure" in first.decl.traits and not first.regions):
            return a is b
        is_copy = first.signature == second.signature and first.results.index(a) == second.results.index(b)
        return is_copy and all(alike(*pair, depth - 1) for pair in zip(first.operands, second.operands, strict=True))

    return x is not None and alike(x.value, y.value, _DEEPEST_COPY)


def both_ways(op: Parts | None) -> Iterator[tuple[Tensor, Tensor]]:
    """The operands of a binary op on two tensors, and the other way round too if it commutes."""
    if op and op.b is not None:
        yield op.a, op.b
        if "commutative" in op.op.decl.traits:
            yield op.b, op.a


def graph_rule(*names: str) -> Callable[[Callable[[Parts], Tensor | None]], Rule]:
    """A rule for these `nn` ops, from a function that gives the tensor that replaces one, or `None`."""

    def decorate(function: Callable[[Parts], Tensor | None]) -> Rule:
        def replace(op: Op, builder: Rewriter) -> Value | None:
            if not isinstance(op.result.type.scalar, ir.FloatType):
                return None
            new = function(Parts(op, builder))
            return new.value if new is not None and new.type is op.result.type else None

        pattern = " | ".join(f"nn.{name}" for name in names)
        return rule(pattern, name=function.__name__.strip("_").replace("_", "-"))(replace)

    return decorate
