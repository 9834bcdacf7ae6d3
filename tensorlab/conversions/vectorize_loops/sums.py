"""Reducing a value along some axes: as a matrix product, as a scan, or else as a plain `reduce`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice, product
from math import prod
from typing import Any

from tensorlab.conversions.vectorize_loops.elementwise import compared
from tensorlab.conversions.vectorize_loops.lanes import Lanes
from tensorlab.conversions.vectorize_loops.tensors import (
    Array,
    Axes,
    Axis,
    axes_in,
    filled,
    hlo,
    is_inexact,
    padded,
    shape_of,
    sizes_of,
    sliced,
)
from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import ComplexType, FloatType, Type, Value, i1
from tensorlab.loops import Apply, Body, Expr, Loop, Statement, Store
from tensorlab.loops.arithmetic import apply, args_of, chained
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.rewriting import with_bodies

_MAX_TERMS = 32
_MAX_FACTORS = 8
"""Every way to share them between the two operands is tried."""
_MAX_CANCELLATION = 16
"""How many times larger than their sum the terms may be, if each was reduced on its own."""


class Reduction:
    """Of the lanes on which the conditions hold. The result has none of the `reduced` axes."""

    def __init__(self, lanes: Lanes, kind: str, reduced: Axes, conditions: Sequence[Expr], speculate: bool) -> None:
        self.lanes, self.work, self.reduced, self.conditions = lanes, lanes.work, reduced, conditions
        self.kind = KINDS[kind]
        self.inner = [condition for condition in conditions if axes_in(reduced, condition)]
        """The conditions that cannot be left for the result."""
        self.speculate = speculate
        """Whether to take forms that are right only for most data.

        A product masked by a zero in one operand needs the other to be finite. Factors that are regrouped must not
        overflow, and terms that are reduced apart must not cancel.
        """
        self.assumed: list[Expr] = []
        """A boolean tensor for each such thing that was taken for granted."""

    def of(self, value: Expr) -> Array:
        if scanned := self._scan(value):
            return scanned
        terms = list(islice(_terms(value), _MAX_TERMS + 1)) if self.kind.name == "add" else []
        splits = [self._split(term) for term, _ in terms]
        if not any(splits) or len(terms) > _MAX_TERMS:
            return self._plain(value)
        may_cancel = isinstance(value.type, FloatType) and len(terms) > 1
        if may_cancel and not any(split and self._are_matrices(*split[2:]) for split in splits):
            return self._plain(value)  # Only a product of two matrices gains enough to be worth a test.
        if may_cancel and not self.speculate:
            return self._in_order(
                value, {term: split[:2] for (term, _), split in zip(terms, splits, strict=True) if split}
            )
        parts = []
        for (term, is_negated), split in zip(terms, splits, strict=True):
            array = self._product(*split) if split else self._plain(term)
            if split and _is_regrouped(term, *split[:2]):
                self._assume_finite(array)
            parts.append(self.work.op("negate", array) if is_negated else array)
        total = reduce(partial(self.work.op, "add"), parts)
        if may_cancel:
            self._assume_little_cancels(parts, total)
        return total

    def _assume(self, holds: Array) -> None:
        self.assumed.append(self.work.fold(holds, holds.axes, "and").tensor)

    def _assume_finite(self, array: Array) -> None:
        element = array.tensor.type.scalar
        size = hlo("abs", array.tensor, element=element.part) if isinstance(element, ComplexType) else array.tensor
        self._assume(Array(hlo("is_finite", size, element=i1), array.axes))

    def _assume_little_cancels(self, parts: Sequence[Array], total: Array) -> None:
        """In each row and each column. Single elements cancel by chance, and then lose as much in the loop."""
        work = self.work
        bulk = reduce(partial(work.op, "add"), (work.op("abs", part) for part in parts))
        least = work.op("multiply", bulk, Array(filled(1 / _MAX_CANCELLATION, total.tensor.type.scalar)))
        margin = work.op("subtract", work.op("abs", total), least)
        for axis in margin.axes:
            line = work.fold(margin, (axis,), "add")
            self._assume(work.zip(partial(compared, "GE"), line, Array(filled(0, line.tensor.type.scalar))))

    def _operand(self, value: Expr, conditions: Sequence[Expr]) -> Array:
        """The value, or the identity where it does not count."""
        lanes, identity = self.lanes.given(*conditions), self.kind.identity(value.type)
        array = lanes.value(value)
        if self.kind.skips_nan and isinstance(value.type, FloatType):
            array = self.work.where(self.work.zip(partial(compared, "EQ"), array, array), array, identity)
        return self.work.where(lanes.mask, array, identity) if self.inner else array

    def _plain(self, value: Expr) -> Array:
        return self.work.fold(self._operand(value, self.conditions), self.reduced, self.kind.name)

    def _in_order(self, value: Expr, products: Mapping[Expr, tuple[Expr, Expr]]) -> Array:
        """With the products as outer ones, whose gradients need only their operands kept, and not every lane."""
        lanes = self.lanes.given(*self.conditions)
        for term, (a, b) in products.items():
            self.lanes.computed[term] = _dot(lanes.masked(a), lanes.masked(b), summed=())
        return self._plain(value)

    def _scan(self, value: Expr) -> Array | None:
        """If lane `i` takes the lanes `j <= i + c` of something that does not depend on `i`."""
        if len(self.reduced) != 1 or len(self.inner) != 1 or self.kind.is_bitwise:
            return None
        (along,), (constraints, is_exact) = self.reduced, constraints_of(self.inner[0])
        others = [axis for axis in axes_in(self.work.axes, self.inner[0]) if axis != along]
        if not is_exact or len(constraints) != 1 or constraints[0].is_equality or len(others) != 1:
            return None
        lead = (constraints[0].expr + along.var - others[0].var).number
        if lead is None or axes_in(others, value):
            return None
        first = others[0].range.start + lead - along.range.start
        if first + len(others[0].range) > len(along.range):
            return None
        self.work.forms.add("scan")
        operand = self._operand(value, [each for each in self.conditions if not axes_in(others, each)])
        rest, identity = tuple(axis for axis in operand.axes if axis != along), self.kind.identity(value.type)
        tensor, ones = operand.over((*rest, along)), [1] * len(rest)
        padding = [*[[0, 0]] * len(rest), [len(along.range) - 1, 0]]
        args, window = [tensor, filled(identity, value.type)], [*ones, len(along.range)]
        tensor = self.work.combine(
            "reduce_window", args, shape_of(tensor), self.kind.name, window_dimensions=window, padding=padding
        )
        tensor = padded(tensor, identity, [0] * len(rest) + [max(0, -first)], [0] * (len(rest) + 1))
        taken = range(max(0, first), max(0, first) + len(others[0].range))
        return Array(sliced(tensor, [*map(range, sizes_of(rest)), taken]), (*rest, *others))

    def _split(self, term: Expr) -> tuple[Expr, Expr, list[Expr], list[Expr]] | None:
        """The two operands of a matrix product, as small as can be, and the conditions that each must take."""
        factors = list(islice(chained(term, _product_of(term.type)), _MAX_FACTORS + 1))
        items, best = [*factors, *self.inner], None
        if len(factors) < 2 or len(items) > _MAX_FACTORS:
            return None
        for sides in product((0, 1), repeat=len(items) - 1):
            groups = [[item for item, at in zip(items, (0, *sides), strict=True) if at == side] for side in (0, 1)]
            left, right = (set(axes_in(self.work.axes, *group)) for group in groups)
            is_lopsided = any(not set(axes_in(self.work.axes, each)) <= left & right for each in self.inner)
            is_worthwhile = self._are_matrices(*groups) or not is_lopsided
            is_exact = self.speculate or not is_lopsided or not is_inexact(term.type)
            if is_worthwhile and is_exact and left & right & set(self.reduced) and 1 in sides[: len(factors) - 1]:
                size = prod(sizes_of(left)) + prod(sizes_of(right))
                best = min(best or (size, groups), (size, groups), key=lambda pair: pair[0])
        if not best:
            return None
        multiply = partial(apply, _product_of(term.type))
        a, b = (reduce(multiply, [item for item in group if item in factors]) for group in best[1])
        return None if _is_regrouped(term, a, b) and not self.speculate else (a, b, best[1][0], best[1][1])

    def _are_matrices(self, with_a: Sequence[Expr], with_b: Sequence[Expr]) -> bool:
        """Whether each operand gives the result an axis that the other lacks."""
        left, right = (set(axes_in(self.work.axes, *items)) - set(self.reduced) for items in (with_a, with_b))
        return bool(left - right and right - left)

    def _product(self, a: Expr, b: Expr, with_a: list[Expr], with_b: list[Expr]) -> Array:
        self.work.forms.add("dot_general")
        lhs, rhs = self._factor(a, with_a), self._factor(b, with_b)
        summed = [axis for axis in self.reduced if axis in lhs.axes and axis in rhs.axes]
        lhs = self.work.fold(lhs, tuple(axis for axis in self.reduced if axis not in rhs.axes), "add")
        rhs = self.work.fold(
            rhs, tuple(axis for axis in self.reduced if axis in rhs.axes and axis not in summed), "add"
        )
        return _dot(lhs, rhs, summed)

    def _factor(self, value: Expr, items: list[Expr]) -> Array:
        """Zero wherever no lane uses it."""
        work, axes = self.work, axes_in(self.work.axes, *items)
        lanes = self.lanes.given(*self.conditions)
        if lanes.mask:
            lanes.mask = work.fold(lanes.mask, tuple(axis for axis in lanes.mask.axes if axis not in axes), "or")
        array = work.where(lanes.mask, lanes.value(value), 0)
        is_covered = all(set(axes_in(work.axes, condition)) <= set(axes) for condition in self.inner)
        if is_inexact(value.type) and not is_covered:
            self._assume_finite(array)
        return array


def _dot(lhs: Array, rhs: Array, summed: Sequence[Axis]) -> Array:
    batch = [axis for axis in lhs.axes if axis in rhs.axes and axis not in summed]
    axes = (*batch, *(axis for axis in (*lhs.axes, *rhs.axes) if axis not in (*batch, *summed)))
    numbers = {
        f"{side}_{role}_dimensions": [array.axes.index(axis) for axis in chosen]
        for side, array in (("lhs", lhs), ("rhs", rhs))
        for role, chosen in (("batching", batch), ("contracting", summed))
    }
    # By default, a GPU or a TPU would round the operands to fewer bits than the loop has.
    attrs: dict[str, Any] = {"dot_dimension_numbers": numbers, "precision_config": ["HIGHEST"] * 2}
    return Array(hlo("dot_general", lhs.tensor, rhs.tensor, shape=sizes_of(axes), **attrs), axes)


def with_sums_joined(body: Body, around: frozenset[Value] = frozenset()) -> Body:
    """In a reduction, `t += a; t += b` becomes `t += a + b`, so that what cancels does so before it is summed."""
    done: list[Statement] = []
    for statement in body:
        inside = around | {statement.variable} if isinstance(statement, Loop) else around
        last = done[-1] if done else None
        if isinstance(last, Store) and isinstance(statement, Store) and _are_one_sum(last, statement, around):
            done[-1] = last.replace(value=apply("arith.addf", last.value, statement.value))
        else:
            done.append(with_bodies(statement, partial(with_sums_joined, around=inside)))
    return tuple(done)


def _are_one_sum(a: Store, b: Store, counters: frozenset[Value]) -> bool:
    are_sums = a.reduction == b.reduction == "add" and isinstance(a.value.type, FloatType) and a.target is b.target
    is_repeated = not counters <= a.target.values
    return are_sums and is_repeated and not any(a.buffer in each.reads for each in (a.value, b.value, *a.indices))


def _terms(value: Expr, is_negated: bool = False) -> Iterator[tuple[Expr, bool]]:
    if isinstance(value, Apply) and value.name in ("arith.addf", "arith.addi", "arith.subf", "arith.subi"):
        yield from _terms(value.args[0], is_negated)
        yield from _terms(value.args[1], is_negated != ("sub" in value.name))
    elif negated := args_of(value, "arith.negf") or args_of(value, "complex.neg"):
        yield from _terms(negated[0], not is_negated)
    else:
        yield value, is_negated


def _is_regrouped(term: Expr, a: Expr, b: Expr) -> bool:
    """Whether `a * b` multiplies floats in another order than the term does."""
    return is_inexact(term.type) and set(args_of(term, _product_of(term.type))) != {a, b}


def _product_of(type: Type) -> str:
    return "complex.mul" if isinstance(type, ComplexType) else "arith.mulf" if is_inexact(type) else "arith.muli"
