"""Reading ops as expressions, and memrefs as views."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tensorlab.dialects.affine.bindings import Binding, bindings_of
from tensorlab.ir import Block, Interface, MemRefType, Op, UnsupportedError, Value, index, op_decl
from tensorlab.ir.memory_access import VIEW, element_access, memory_access
from tensorlab.loops.arithmetic import (
    all_of,
    applied,
    as_index,
    choice,
    compare,
    constant,
    evaluated,
    maximum,
    minimum,
    mod,
)
from tensorlab.loops.expressions import Buffer, Expr, Load, Number, Whole, Wrapped, as_expr
from tensorlab.loops.memrefs import view_of
from tensorlab.loops.views import View

EXPRESSIONS: Interface[Callable[[Values, Op], Expr | None]] = Interface("expression")
"""What an op's result is, where that is no `Apply` of the op. A row may decline with `None`."""

CONDITIONS: Interface[Callable[[Values, Op], Expr]] = Interface("condition")
"""For a branch with two regions: when it runs the first."""

_MAX_INNER_BRANCHES = 4
"""No variable can cut an expression inside a choice, where a chain of branches doubles it at each link."""


def refuse(op: Op, why: str) -> UnsupportedError:
    return UnsupportedError(f"'{op.name}' {why}, so its function cannot be treated as loop nests.", op.location)


def is_expression(op: Op) -> bool:
    """Whether the op only computes one value, as does a branch that only chooses between such values."""
    if len(op.results) != 1:
        return False
    if not op.regions:
        return not op.decl.traits.isdisjoint(("pure", "may_trap")) or element_access(op) == "load"
    computes = op.decl in CONDITIONS and all(is_expression(x) for region in op.regions for x in region.entry.ops[:-1])
    return computes and sum(inner.decl in CONDITIONS for inner in op.walk()) <= _MAX_INNER_BRANCHES


class Values:
    """What each value stands for, at the op that is being read."""

    def __init__(self) -> None:
        self.env: dict[Value, Expr] = {}
        self.globals: dict[str, Buffer] = {}

    def of(self, values: Iterable[Value]) -> tuple[Expr, ...]:
        return tuple([self.env[value] for value in values])

    def results(self, binding: Binding) -> tuple[Expr, ...]:
        return evaluated(binding.function.results, self.of(binding.dims), self.of(binding.symbols))

    def view(self, memref: Value) -> View:
        return view_of(self.env[memref])

    def element(self, op: Op) -> tuple[Buffer, tuple[Expr, ...]]:
        """The buffer that a load or a store touches, and where."""
        access = memory_access(op)
        assert access
        indices = self.results(Binding(access.map, access.indices)) if access.map else self.of(access.indices)
        if len(indices) != len((view := self.view(access.memref)).shape):
            raise refuse(op, "takes a memref that was cast to a rank that it does not have")
        return view.buffer, tuple(view.place(indices))

    def expression(self, op: Op) -> Expr:
        result, hint = op.result, op.result.name if op.result.is_named else None
        if (row := EXPRESSIONS.get(op.decl)) and (expr := row(self, op)):
            return expr
        if isinstance(result.type, MemRefType) and op.decl not in VIEW:
            raise refuse(op, "gives a memref that depends on data")
        if element_access(op):
            return Load(*self.element(op), location=op.location, hint=hint)
        if op.regions:
            sides = (self._yielded(region.entry) for region in op.regions)
            return choice(CONDITIONS[op.decl](self, op), *sides, location=op.location, hint=hint)
        return applied(op.decl, self.of(op.operands), result.type, op.attrs, location=op.location, hint=hint)

    def _yielded(self, block: Block) -> Expr:
        for op in block.ops[:-1]:
            self.env[op.result] = self.expression(op)
        return self.env[block.terminator.operands[0]]


def _constant(values: Values, op: Op) -> Expr:
    return constant(op["value"], index) if op.result.type is index else Number(op.attrs["value"], op.result.type)


def _index_cast(values: Values, op: Op) -> Expr | None:
    return as_index(values.env[op.operands[0]]) if op.result.type is index else None


def _global(values: Values, op: Op) -> Expr:
    type = op.result.type
    assert isinstance(type, MemRefType)
    fresh = Buffer(op["name"], type.element, tuple(map(as_expr, type.static_shape)), "global", declared=type)
    return Whole(values.globals.setdefault(op["name"], fresh))


def _dim(values: Values, op: Op) -> Expr | None:
    if (axis := values.env[op.operands[1]].number) is None:
        return None
    return shape[axis] if 0 <= axis < len(shape := values.view(op.operands[0]).shape) else None


def _retyped(values: Values, op: Op) -> None:
    """The allocation has become a row of the view's elements, if it can."""
    shift, element = values.env[op["byte_shift"]], op.result.type.scalar
    if values.view(op["source"]).buffer.element is not element:
        raise refuse(op, "takes bytes that are not the function's own, or that are also used as another type")
    if mod(shift.exact if isinstance(shift, Wrapped) else shift, element.dtype.itemsize).number != 0:
        raise refuse(op, "may start in the middle of an element")


def _in_set(values: Values, op: Op) -> Expr:
    pairs = zip(values.results(*bindings_of(op)), op["condition"].equalities, strict=True)
    return all_of(compare("eq" if is_equality else "sge", value, 0) for value, is_equality in pairs)


EXPRESSIONS[op_decl("arith.constant")] = _constant
EXPRESSIONS[op_decl("complex.constant")] = lambda values, op: constant(complex(*op["value"]), op.result.type)
EXPRESSIONS[op_decl("arith.index_cast")] = _index_cast
EXPRESSIONS[op_decl("memref.get_global")] = _global
EXPRESSIONS[op_decl("memref.dim")] = _dim
EXPRESSIONS[op_decl("memref.view")] = _retyped
EXPRESSIONS[op_decl("affine.apply")] = lambda values, op: values.results(*bindings_of(op))[0]
EXPRESSIONS[op_decl("affine.min")] = lambda values, op: minimum(*values.results(*bindings_of(op)))
EXPRESSIONS[op_decl("affine.max")] = lambda values, op: maximum(*values.results(*bindings_of(op)))
CONDITIONS[op_decl("affine.if")] = _in_set
CONDITIONS[op_decl("scf.if")] = lambda values, op: values.env[op.operands[0]]
