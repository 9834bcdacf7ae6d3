"""Turning one statement, with the loops and the conditions around it, into array code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod

from tensorlab.conversions.vectorize_loops.elementwise import has_array_form
from tensorlab.conversions.vectorize_loops.lanes import Lanes
from tensorlab.conversions.vectorize_loops.memory import Memory, fits_a_tensor
from tensorlab.conversions.vectorize_loops.ranges import Ranges, interval
from tensorlab.conversions.vectorize_loops.sums import Reduction
from tensorlab.conversions.vectorize_loops.tensors import (
    Array,
    Axes,
    Axis,
    axes_in,
    boxed,
    hlo,
    reduced_into,
    shape_of,
    sizes_of,
    unboxed,
)
from tensorlab.conversions.vectorize_loops.windows import Window
from tensorlab.conversions.vectorize_loops.work import Work
from tensorlab.ir import TensorType, i1, index
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    If,
    Load,
    Statement,
    Store,
    Var,
    as_expr,
    total,
)
from tensorlab.loops.arithmetic import args_of, as_index, compare, conjuncts, floordiv, in_range, known, mod
from tensorlab.loops.building import counter, counting
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.rewriting import Copier, with_expressions
from tensorlab.loops.statements import parts_in

MAX_TEMPORARY = 1 << 20
"""How many elements a temporary may have, unless one of the statement's own buffers has more."""


def can_be_raised(leaf: Statement) -> bool:
    if isinstance(leaf, Store):
        is_arithmetic_on_booleans = leaf.buffer.element is i1 and leaf.reduction not in (None, "and", "or")
        return not is_arithmetic_on_booleans and all(map(can_be_computed, (leaf.target, leaf.value)))
    return leaf.has_trait("asserts") and can_be_computed(leaf.expressions[0])


def can_be_computed(expr: Expr) -> bool:
    return all(
        has_array_form(part) and (not isinstance(part, Load) or fits_a_tensor(part.buffer)) for part in expr.walk()
    )


@dataclass(frozen=True)
class Batch:
    """A store or an assertion, on every lane where the conditions hold. All lanes read before any writes."""

    leaf: Statement
    axes: Axes
    conditions: tuple[Expr, ...]
    ranges: Ranges
    overwrites: bool = False
    """Whether two lanes may store to one element. The later one must then win."""

    def substituted(self, values: Mapping[Expr, Expr], buffers: Mapping[Buffer, Buffer] | None = None) -> Batch:
        copier = Copier(values, buffers)
        leaf = with_expressions(self.leaf, copier.expr)
        return replace(self, leaf=leaf, conditions=tuple(map(copier.expr, self.conditions)))

    def without(self, values: Mapping[Axis, Expr]) -> Batch:
        """With these values in place of some axes."""
        batch = self.substituted({axis.var: value for axis, value in values.items()})
        return replace(batch, axes=tuple(axis for axis in self.axes if axis not in values))

    def over(self, axis: Axis, lanes: range) -> Batch:
        return replace(self, axes=tuple(Axis(axis.var, lanes) if each == axis else each for each in self.axes))


class Raiser:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.forms: dict[Var, set[str]] = {}
        """What each loop became, and what its statements needed."""

    def statements(self, batch: Batch) -> Body:
        if not isinstance(store := batch.leaf, Store) or store.reduction:
            return self._bounded(batch)
        unused = [axis for axis in batch.axes if not axes_in([axis], *store.indices, *batch.conditions)]
        self._note(unused, "axis")
        batch = batch.without({axis: as_expr(axis.range[-1]) for axis in unused})
        narrowed = batch if batch.overwrites else self._narrowed(batch)
        return self._by_last_lanes(narrowed) if narrowed else ()

    def _note(self, axes: Iterable[Axis], *forms: str) -> None:
        for axis in axes:
            self.forms.setdefault(axis.var, set()).update(forms)

    def _by_last_lanes(self, batch: Batch) -> Body:
        """Where stores collide, first finds the last lane that stores to each element, and lets only that one."""
        store, axes = batch.leaf, batch.axes
        assert isinstance(store, Store)
        hidden = [axis for axis in axes if not axes_in([axis], *store.indices)]
        plain = {axis for axis in axes for at in store.indices if _follows(at, axis, axes)}
        if not hidden and (not batch.overwrites or len(plain) == len(axes)):
            return self._bounded(batch)
        weights = {axis: prod(sizes_of(axes[at + 1 :])) for at, axis in enumerate(axes)}
        lane = total((axis.var - axis.range.start, weight) for axis, weight in weights.items())
        moving = [dim for dim, at in enumerate(store.indices) if axes_in(axes, at)]
        # Lanes count from 1 here, so that the zero with which a local starts stands for none.
        winners = Buffer("last", index, tuple(store.buffer.shape[dim] for dim in moving))
        winner = winners[[store.indices[dim] for dim in moving]]
        election = replace(batch, leaf=Store(winners, winner.indices, lane + 1, "max", location=store.location))
        chosen = {axis: mod(floordiv(winner - 1, weights[axis]), len(axis.range)) + axis.range.start for axis in hidden}
        elected = replace(batch, conditions=(*batch.conditions, compare("eq", winner, lane + 1))).without(chosen)
        self._note(hidden, "axis")
        self.memory.scalars.add(winners)
        return Declare(winners), *self._bounded(election), *self._bounded(elected)

    def _bounded(self, given: Batch, speculate: bool = True) -> Body:
        """In chunks, if a temporary would be too large."""
        if not (batch := self._narrowed(given)):
            return ()
        body, assumed, forms = self._code(batch, speculate)
        leaf = batch.leaf
        touched = leaf.touches.union(*(condition.reads for condition in batch.conditions))
        limit = max(MAX_TEMPORARY, *(prod(size.number or 1 for size in buffer.shape) for buffer in touched), 0)
        if (largest := _largest(body)) > limit:
            for axis in batch.axes:
                if _largest(self._code(batch.over(axis, axis.range[:1]), speculate)[0]) < largest:
                    return self._chunked(batch, axis, max(1, len(axis.range) * limit // largest), speculate)
        for axis, own in forms.items():
            self._note([axis], *own)
        if not assumed:
            return body
        *start, update = body
        all_hold = unboxed(reduce(partial(hlo, "and"), assumed), i1)
        return *start, If(all_hold, (update,), self._bounded(batch, speculate=False), location=leaf.location)

    def _chunked(self, batch: Batch, axis: Axis, most: int, speculate: bool) -> Body:
        self._note([axis], "chunked")
        before: Body = ()
        if (leaf := batch.leaf).writes & leaf.reads.union(*(condition.reads for condition in batch.conditions)):
            (buffer,) = leaf.writes  # Each chunk must read what was there before the first.
            copy = Buffer(buffer.name, buffer.element, buffer.shape)
            to, of = (self.memory.tensor(each) if buffer.shape else each for each in (copy, buffer))
            before, batch = (Declare(copy), Store(to, (), of[()])), batch.substituted({}, {buffer: copy})
        size = chunk_size(len(axis.range), most)
        count, chunk = len(axis.range) // size, counter("chunk")
        inner = batch.substituted({axis.var: axis.var + chunk * size}).over(axis, axis.range[:size])
        inside = self._bounded(replace(inner, ranges={**batch.ranges, chunk.value: range(count)}), speculate)
        loop = counting([(chunk, count)], inside, leaf.location)
        return *before, *loop, *self._bounded(batch.over(axis, axis.range[count * size :]), speculate)

    def _narrowed(self, batch: Batch) -> Batch | None:
        """Drops the lanes that a condition rules out anyway, and an axis whose value a condition gives."""
        if not all(axis.range for axis in batch.axes):
            return None
        ranges = {**batch.ranges, **{axis.var.value: axis.range for axis in batch.axes}}
        conditions = tuple(dict.fromkeys(part for condition in batch.conditions for part in conjuncts(condition)))
        for condition in conditions:
            rest = replace(batch, conditions=tuple(each for each in conditions if each is not condition))
            if (holds := known(condition)) is not None:
                return self._narrowed(rest) if holds else None
            constraints, is_exact = constraints_of(condition)
            if not is_exact or len(constraints) != 1:
                continue
            expr, is_equality = constraints[0]
            if not is_equality and not _cannot_overflow(condition, ranges):
                continue
            if not is_equality and interval(expr, ranges)[0] >= 0:
                return self._narrowed(rest)
            for axis in batch.axes:
                scale = expr.linear.terms.get(axis.var, 0)
                edge, lanes = (axis.var * scale - expr) * scale, axis.range
                if abs(scale) != 1 or axes_in([axis], edge):
                    continue
                if is_equality:
                    self._note([axis], "axis")
                    inside = in_range(axis.var, lanes.start, lanes.stop)
                    return self._narrowed(replace(rest, conditions=(*inside, *rest.conditions)).without({axis: edge}))
                if (at := edge.number) is not None:
                    low, high = (at, lanes.stop) if scale > 0 else (lanes.start, at + 1)
                    return self._narrowed(rest.over(axis, range(max(low, lanes.start), min(high, lanes.stop))))
        return replace(batch, conditions=conditions)

    def _code(self, batch: Batch, speculate: bool) -> tuple[Body, list[Expr], dict[Axis, set[str]]]:
        leaf, conditions = batch.leaf, batch.conditions
        work = Work(batch.axes, batch.ranges, self.memory, leaf.location)
        everywhere = Lanes(work, (), axes_in(batch.axes, *conditions))
        lanes, assumed = everywhere.given(*conditions), []
        if isinstance(leaf, Effect):
            holds, reduced = work.where(lanes.mask, lanes.value(leaf.args[0]), True), batch.axes
            last: Statement = leaf.replace(args=(unboxed(work.fold(holds, holds.axes, "and").tensor, i1),))
        else:
            assert isinstance(leaf, Store)
            reduced = tuple(axis for axis in batch.axes if not axes_in([axis], *leaf.indices))
            if leaf.reduction:
                reduction = Reduction(everywhere, leaf.reduction, reduced, conditions, speculate)
                value, assumed = reduction.of(leaf.value), reduction.assumed
                lanes = everywhere.given(*(each for each in conditions if each not in reduction.inner))
            else:
                value = lanes.value(leaf.value)
            last = self._store(lanes, leaf, value)
        shared = work.forms & {"gather", "scatter"}
        folded = work.forms & {"dot_general", "scan"} or {"reduce"}
        forms = {axis: (folded if axis in reduced else {"axis"}) | shared for axis in batch.axes}
        for axis in axes_in(batch.axes, *conditions) if "scan" not in folded else ():
            forms[axis].add("mask")
        return (*work.statements, last), assumed, forms

    def _store(self, lanes: Lanes, store: Store, value: Array) -> Statement:
        buffer, kind = store.buffer, store.reduction
        if buffer.shape:
            window = Window(lanes.work, store.target, lanes.value, lanes.guarded, is_written=True)
            contents = window.written(value, lanes.mask, kind)
            return Store(self.memory.tensor(buffer), (), contents, location=store.location)
        self.memory.scalars.add(buffer)
        old = boxed(store.target)
        new = reduced_into(kind, old, value.tensor) if kind else value.tensor
        new = hlo("select", lanes.mask.tensor, new, old) if lanes.mask else new
        return Store(buffer, (), unboxed(new, buffer.element), location=store.location)


def chunk_size(count: int, most: int) -> int:
    """One that leaves no remainder, if there is one that is not much smaller."""
    return next((size for size in range(most, most // 2, -1) if count % size == 0), most)


def _follows(subscript: Expr, axis: Axis, axes: Axes) -> bool:
    """Whether the subscript moves with this axis alone, and never stands still."""
    stride, rest = subscript.along(axis.var)
    return bool(stride) and not axes_in(axes, rest)


def _cannot_overflow(comparison: Expr, ranges: Ranges) -> bool:
    """Whether the difference of its sides has the sign that the comparison sees."""
    ends = [end for side in args_of(comparison, "arith.cmpi") for end in interval(as_index(side), ranges)]
    return bool(ends) and max(map(abs, ends)) < 1 << 48


def _largest(body: Body) -> int:
    return max((prod(shape_of(part)) for part in parts_in(body) if isinstance(part.type, TensorType)), default=0)
