"""Reading ops as expressions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorlab.dialects.affine.bindings import Binding, bindings_of
from tensorlab.ir import Block, MemRefType, Op, UnsupportedError, Value, index
from tensorlab.ir.affine import Constant, Variable
from tensorlab.loops import arithmetic
from tensorlab.loops.arithmetic import all_of, applied, args_of, as_index, choice, compare, constant
from tensorlab.loops.expressions import Buffer, Expr, Load, Number, Whole, as_expr
from tensorlab.loops.sharing import BRANCHES, LOADS

_OPERATORS: dict[str, Any] = {
    "+": Expr.__add__,
    "*": arithmetic.times,
    "floordiv": arithmetic.floordiv,
    "ceildiv": arithmetic.ceildiv,
    "mod": arithmetic.mod,
}


def refuse(op: Op, why: str) -> UnsupportedError:
    return UnsupportedError(f"'{op.name}' {why}, so its function cannot be treated as loop nests.", op.location)


class Values:
    """What each value stands for, at the op that is being read."""

    def __init__(self) -> None:
        self.env: dict[Value, Expr] = {}
        self.globals: dict[str, Buffer] = {}

    def of(self, values: Iterable[Value]) -> tuple[Expr, ...]:
        return tuple([self.env[value] for value in values])

    def buffer(self, memref: Value) -> Buffer:
        expr = self.env[memref]
        while sources := args_of(expr, "memref.cast"):
            expr = sources[0]
        assert isinstance(expr, Whole)
        return expr.buffer

    def results(self, binding: Binding) -> tuple[Expr, ...]:
        def leaf(expr: Constant | Variable) -> Expr:
            return as_expr(expr.number) if isinstance(expr, Constant) else self.env[binding.operand(expr)]

        return tuple([expr.fold(leaf, lambda name, a, b: _OPERATORS[name](a, b)) for expr in binding.function.results])

    def subscripts(self, op: Op) -> tuple[Expr, ...]:
        return self.results(*bindings_of(op)) if "map" in op.attrs else self.of(op["indices"])

    def condition(self, op: Op) -> Expr:
        if op.name == "scf.if":
            return self.env[op.operands[0]]
        pairs = zip(self.results(*bindings_of(op)), op["condition"].equalities, strict=True)
        return all_of(compare("eq" if is_equality else "sge", value, 0) for value, is_equality in pairs)

    def expression(self, op: Op) -> Expr:
        type = op.result.type
        source: dict[str, Any] = {"location": op.location, "hint": op.result.name if op.result.is_named else None}
        if isinstance(type, MemRefType) and op.name not in ("memref.cast", "memref.get_global"):
            raise refuse(op, "gives a memref that depends on data")
        if op.name in LOADS:
            return Load(self.buffer(op["memref"]), self.subscripts(op), **source)
        if op.name in BRANCHES:
            return choice(self.condition(op), *(self._yielded(region.entry) for region in op.regions), **source)
        args = self.of(op.operands)
        match op.name:
            case "arith.constant":
                return constant(op["value"], index) if type is index else Number(op.attrs["value"], type)
            case "affine.apply" | "affine.min":
                return arithmetic.minimum(*self.results(*bindings_of(op)))
            case "affine.max":
                return arithmetic.maximum(*self.results(*bindings_of(op)))
            case "memref.get_global":
                assert isinstance(type, MemRefType)
                fresh = Buffer(
                    op["name"], type.element, tuple(map(as_expr, type.static_shape)), "global", declared=type
                )
                return Whole(self.globals.setdefault(op["name"], fresh))
            case "memref.dim" if (axis := args[1].number) is not None:
                if 0 <= axis < len(shape := self.buffer(op.operands[0]).shape):
                    return shape[axis]
            case "arith.index_cast" if type is index:
                return as_index(args[0])
        return applied(op.decl, args, type, op.attrs, **source)

    def _yielded(self, block: Block) -> Expr:
        for op in block.ops[:-1]:
            self.env[op.result] = self.expression(op)
        return self.env[block.terminator.operands[0]]
