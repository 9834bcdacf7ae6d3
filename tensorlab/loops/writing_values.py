"""Writing expressions as ops, each once, and as affine maps wherever MLIR's rules allow one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from tensorlab.dialects.affine.bindings import Binding, Inputs
from tensorlab.ir import UNKNOWN, Builder, Error, Location, Op, Region, Value, affine, index, types_of
from tensorlab.ir.affine_maps import AffineMap, IntegerSet
from tensorlab.loops.arithmetic import args_of, is_speculatable
from tensorlab.loops.expressions import (
    Apply,
    Buffer,
    Choice,
    Expr,
    Load,
    Number,
    Size,
    Sourced,
    Sum,
    Var,
    Whole,
    Wrapped,
)
from tensorlab.loops.facts import Facts, constraints_of


class Values:
    """Adds the ops for expressions at the end of the block that is being written."""

    def __init__(self, location: Location, arguments: Iterable[Value]) -> None:
        self.builder = Builder(location)
        self.top = self.builder.ops
        """The function's own block. What is added there now comes before the loop that is being written."""
        self.arguments = frozenset(arguments)
        self.known: dict[Expr, Value] = {}
        """What has been computed on the way here, and is still true."""
        self.fixed: dict[Expr, Value] = {Var(value): value for value in self.arguments}
        """What holds for the rest of the function."""
        self.memrefs: dict[Buffer, Value] = {}
        self.variables: dict[Buffer, Value | None] = {}
        self.facts = Facts()
        """The bounds of the loops around."""
        self.dims: set[Value] = set()
        self.symbols: set[Value] = set(self.arguments)

    def create(self, name: Any, operands: Iterable[Value] = (), **parts: Any) -> Op:
        op = self.builder.create(name, operands, **parts)
        if self.builder.ops is self.top:
            self.symbols.update(op.results)
        return op

    def region(self, args: Sequence[Value], fill: Callable[[], Iterable[Value]], end: str | None) -> Region:
        """What is computed or assigned inside is forgotten afterwards."""
        known, variables, location = dict(self.known), dict(self.variables), self.builder.location

        def body(*_: Value) -> list[Value]:
            yielded = list(fill())
            self.builder.location = location
            return yielded

        region = self.builder.region(args, body, end)
        self.known, self.variables = known, variables
        return region

    def forget(self, written: frozenset[Buffer]) -> None:
        self.known = {expr: value for expr, value in self.known.items() if written.isdisjoint(expr.reads)}

    @contextmanager
    def _placed(self, expr: Expr, at_top: bool) -> Iterator[None]:
        around = self.builder.ops, self.builder.location, self.known
        if at_top and self.builder.ops is not self.top:
            self.builder.ops, self.known = self.top, {}
        if isinstance(expr, Sourced) and expr.location is not UNKNOWN:
            self.builder.location = expr.location
        yield
        self.builder.ops, self.builder.location = around[:2]
        self.known = around[2] if at_top else self.known

    def value(self, expr: Expr, name: str | None = None) -> Value:
        """`name` is for the result, if it is new and has none of its own."""
        if value := self.fixed.get(expr) or self.known.get(expr):
            return value
        if isinstance(expr, Load) and expr.buffer in self.variables:
            return self.variables[expr.buffer] or self.create("ub.poison", results=expr.type).result
        if isinstance(expr, Whole) and expr.buffer in self.memrefs:
            return self.memrefs[expr.buffer]
        with self._placed(expr, at_top := self._belongs_at_top(expr)):
            value = self._compute(expr, getattr(expr, "hint", None) or (name if expr.parts else None))
        (self.fixed if at_top else self.known)[expr] = value
        return value

    def _belongs_at_top(self, expr: Expr) -> bool:
        """Constants do, and so do indices that are fixed for the whole function, since that makes them symbols."""
        if not expr.parts:
            return not isinstance(expr, Load)
        if expr.type is not index or expr.reads or not expr.values <= self.arguments:
            return False
        return is_speculatable(expr) and not any(isinstance(part, Whole) for part in expr.walk())

    def _compute(self, expr: Expr, name: str | None) -> Value:
        match expr:
            case Number(attribute, type):
                return self.create("arith.constant", attrs={"value": attribute}, results=type).result
            case Size(argument, axis):
                return self.create("memref.dim", [argument, self.value(Sum((), axis))]).result
            case Whole(buffer) if buffer.home == "global":
                return self.create("memref.get_global", attrs={"name": buffer.name}, results=buffer.type).result
            case Sum():
                return self._sum(expr, name)
            case Load(buffer, indices):
                return self.access("load", [self.value(Whole(buffer))], indices, name).result
            case Apply(decl, args, type, attrs):
                return self.create(decl, [*map(self.value, args)], attrs=attrs, results=type, value_name=name).result
            case Choice(condition, then, otherwise):
                return self.branch(condition, lambda: [self.value(then)], lambda: [self.value(otherwise)], name).result
        raise Error(f"'{expr}' is used outside its scope.", self.builder.location)

    def _sum(self, expr: Sum, name: str | None) -> Value:
        if not expr.terms:
            self.symbols.add(value := self.builder.constant(index.wrap(expr.constant), index))
            return value
        if not isinstance(expr, Wrapped) and (binding := self.binding([expr])) and binding.dims:
            return self.create(
                "affine.apply", binding.operands, attrs={"map": binding.function}, value_name=name
            ).result

        def scaled(term: Expr, scale: int) -> Value:
            value = self.value(term)
            return value if scale == 1 else self.create("arith.muli", [value, self.value(Sum((), scale))]).result

        def add(total: Value, addend: tuple[Expr, int]) -> Value:
            is_negative = addend[1] == -1
            operand = scaled(addend[0], 1 if is_negative else addend[1])
            return self.create("arith.subi" if is_negative else "arith.addi", [total, operand]).result

        addends = (*expr.terms, (Sum((), expr.constant), 1)) if expr.constant else expr.terms
        return reduce(add, addends[1:], scaled(*addends[0]))

    def binding(self, indices: Iterable[Expr], of_anything: bool = False) -> Binding | None:
        """A map for these indices. There is none if one of their terms is neither a dimension nor a symbol."""
        inputs, misfits = Inputs(), []

        def translate(expr: Expr) -> affine.AffineExpr:
            terms, offset = expr.linear
            return affine.total(translate_term(term) * scale for term, scale in terms.items()) + offset

        def translate_term(term: Expr) -> affine.AffineExpr:
            if (sides := args_of(term, "arith.floordivsi")) and (sides[1].number or 0) > 0:
                return translate(sides[0]) // translate(sides[1])
            value = self.value(term)
            if value not in self.dims and value not in self.symbols:
                misfits.append(value)
            return inputs.variable(value, value in self.symbols)

        try:
            binding = inputs.map([translate(expr) for expr in indices]).tidied()
        except Error:
            if of_anything:  # It overflows, or is too deep, as an affine expression.
                return Binding(AffineMap.identity(len(values := tuple(map(self.value, indices)))), values)
            return None
        return binding if of_anything or not misfits else None

    def access(self, verb: str, operands: list[Value], indices: Sequence[Expr], name: str | None = None) -> Op:
        if binding := self.binding(indices):
            attrs = {"map": binding.function}
            return self.create(f"affine.{verb}", [*operands, *binding.operands], attrs=attrs, value_name=name)
        return self.create(f"memref.{verb}", [*operands, *map(self.value, indices)], value_name=name)

    def branch(
        self,
        condition: Expr,
        then: Callable[[], Iterable[Value]],
        otherwise: Callable[[], Iterable[Value]] | None,
        name: str | None = None,
    ) -> Op:
        binding = self._integer_set(condition)
        dialect, operands = ("affine", binding.operands) if binding else ("scf", (self.value(condition),))
        regions = [self.region((), fill, f"{dialect}.yield") if fill else Region() for fill in (then, otherwise)]
        attrs, types = (
            {"condition": binding.function} if binding else {},
            types_of(regions[0].entry.terminator.operands),
        )
        return self.create(f"{dialect}.if", operands, attrs=attrs, results=types, regions=regions, value_name=name)

    def _integer_set(self, condition: Expr) -> Binding | None:
        constraints, is_exact = constraints_of(condition)
        if not (constraints and is_exact) or condition.reads:
            return None
        # The difference of two integers may overflow where their comparison does not.
        if not all(each.expr in condition.walk() or self.facts.fits(each.expr) for each in constraints):
            return None
        if not (binding := self.binding([each.expr for each in constraints])):
            return None
        map, equalities = binding.function, tuple(each.is_equality for each in constraints)
        return Binding(IntegerSet(map.dims, map.symbols, map.results, equalities), binding.operands)
