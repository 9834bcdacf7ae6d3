"""The values of two programs as one graph, in which the same op on the same operands is one node."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property

from tensorlab.ir import Block, FloatType, Op, ShapedType, Type, Value, is_speculatable, structural_key
from tensorlab.ir.uses import constant_of, free_values


class Node:
    """A result of an op without effects, or else an unknown, such as an argument or what a load gives."""

    def __init__(
        self,
        type: Type,
        op: Op | None = None,
        inputs: dict[Value, Node] | None = None,
        at: int = 0,
        is_argument: bool = False,
    ) -> None:
        self.type, self.op, self.inputs, self.at = type, op, inputs or {}, at
        self.is_argument = is_argument
        self.in_first = self.in_second = op is None
        """Which programs compute it."""
        self.is_constant: bool = op is not None and all(each.is_constant for each in self.inputs.values())
        self.is_plain: bool = all(each.is_plain for each in self.inputs.values()) if op else is_argument
        """Whether it follows from the arguments, through no loop and no memory."""

    @property
    def is_shared(self) -> bool:
        return self.in_first and self.in_second

    @property
    def is_float(self) -> bool:
        return isinstance(self.type.scalar, FloatType)

    @property
    def operands(self) -> list[Node]:
        """With the values that its regions take from outside."""
        return [self.inputs[value] for value in (*self.op.operands, *_captured(self.op))] if self.op else []

    @cached_property
    def form(self) -> Hashable:
        """All but its operands."""
        assert self.op
        regions = Block((self.op.replace(operands=()),), _captured(self.op)) if self.op.regions else None
        return self.op.signature, self.at, regions and structural_key(regions)

    @property
    def may_fail(self) -> bool:
        """Open sizes may turn out not to fit."""
        if self.op is None:
            return False
        is_open = [isinstance(value.type, ShapedType) and not value.type.is_static for value in self.inputs]
        is_safe = is_speculatable(self.op, lambda value: constant_of(self.inputs[value].op))
        return not is_safe or sum(is_open) > ("elementwise" in self.op.decl.traits)


def _captured(op: Op) -> tuple[Value, ...]:
    return tuple(free_values(op.replace(operands=()))) if op.regions else ()


def upwards(roots: Iterable[Node], is_leaf: Callable[[Node], bool]) -> Iterator[Node]:
    """Each node once, after its operands."""
    seen, stack = set[Node](), [(root, False) for root in roots]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((each, False) for each in node.inputs.values() if not is_leaf(node))]
