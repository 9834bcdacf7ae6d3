"""Looking up the graph from a rule, in terms of tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tensorlab import ir
from tensorlab.dialects.nn.decompositions import Parts
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Op, Value
from tensorlab.ir.numbers import known_array
from tensorlab.rewrite import Rewriter, Rule, rule

_DEEPEST_COPY = 3


class Graph:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter

    def tensor(self, value: Value) -> Tensor:
        return Tensor(self.rewriter, value)

    def made_by(self, x: Tensor | None, *names: str) -> Parts | None:
        """The op that gives this tensor as its first result, if it is one of these."""
        op = None if x is None else self.rewriter.definition(x.value)
        is_found = op and x is not None and op.name.removeprefix("nn.") in names and op.results[0] is x.value
        return Parts(op, self.rewriter) if op and is_found else None

    def sole(self, x: Tensor | None, *names: str) -> Parts | None:
        """The same, if the op's results have no other use, so that replacing it saves its work."""
        made = self.made_by(x, *names)
        return made if made and sum(map(self.rewriter.uses, made.op.results)) == 1 else None

    def data(self, x: Tensor) -> Any:
        """The elements of a constant, or `None`."""
        if made := self.made_by(x, "init"):
            return made.data
        return known_array(self.rewriter.constant_of(x.value))

    def unshaped(self, x: Tensor) -> Tensor:
        """The same elements, from before any reshapes."""
        while made := self.made_by(x, "reshape"):
            x = made.x
        return x

    def same(self, a: Tensor, b: Tensor) -> bool:
        """Whether the two are one value, or the same few ops on one value, as in `x.exp() / x.exp().sum(1)`."""

        def alike(a: Value, b: Value, depth: int) -> bool:
            first, second = self.rewriter.definition(a), self.rewriter.definition(b)
            if a is b or not (depth and first and second and "pure" in first.decl.traits and not first.regions):
                return a is b
            is_copy = first.signature == second.signature and first.results.index(a) == second.results.index(b)
            return is_copy and all(
                alike(*pair, depth - 1) for pair in zip(first.operands, second.operands, strict=True)
            )

        return alike(a.value, b.value, _DEEPEST_COPY)


def both_ways(op: Parts | None) -> Iterator[tuple[Tensor, Tensor]]:
    """The operands of a binary op on two tensors, and the other way round too if it commutes."""
    if op and op.b is not None:
        yield op.a, op.b
        if "commutative" in op.op.decl.traits:
            yield op.b, op.a


def graph_rule(*names: str) -> Callable[[Callable[[Graph, Parts], Tensor | None]], Rule]:
    """A rule for these `nn` ops, from a function that gives the tensor that replaces one, or `None`."""

    def decorate(function: Callable[[Graph, Parts], Tensor | None]) -> Rule:
        def replace(op: Op, builder: Rewriter) -> Value | None:
            if not isinstance(op.result.type.scalar, ir.FloatType):
                return None
            new = function(Graph(builder), Parts(op, builder))
            return new.value if new is not None and new.type is op.result.type else None

        pattern = " | ".join(f"nn.{name}" for name in names)
        return rule(pattern, name=function.__name__.strip("_").replace("_", "-"))(replace)

    return decorate
