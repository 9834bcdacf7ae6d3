"""Loops over the rows of a compressed matrix: `for i in ...: for k in range(ptr[i], ptr[i + 1])`.

If `ptr` never falls, each `k` belongs to at most one row. The inner loop is then the same as one over every `k`,
under the condition `row[k] == i`. That condition later takes away the axis `i`, which leaves one lane per entry.
"""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.conversions.vectorize_loops.locals import expanded, locals_in
from tensorlab.conversions.vectorize_loops.ranges import Ranges, inner_loops, leaves, subscripts, within
from tensorlab.ir import i1, i32
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, If, Loop, Statement, Store, as_expr, walk
from tensorlab.loops.arithmetic import all_of, as_index, compare, constant, unwrapped
from tensorlab.loops.building import counter, initialised, looped
from tensorlab.loops.cleanup.bodies import used_whole
from tensorlab.loops.rewriting import expand, substitute
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import counters_in, elements_in


class Segments(NamedTuple):
    test: Body
    is_ordered: Expr
    """After the test: whether the rows follow each other, as the setup and the loop take for granted."""
    setup: Body
    loop: Loop
    rows: list[Loop]
    """The inner loops, as they were."""

    def assertion(self) -> Statement:
        message = "JAX can differentiate a loop over rows only if their pointers never fall, and stay in bounds."
        return Effect.asserting(self.is_ordered, message, self.loop.location)


def as_segments(loop: Loop, ranges: Ranges) -> Segments | None:
    rows = [inner for inner, lanes in inner_loops(loop, ranges) if lanes is None and _is_row(inner, loop)]
    rows = [row for row in rows if row.start is rows[0].start]
    sizes = [
        size for row in rows for leaf in leaves(row) for _, at, size in subscripts(leaf) if unwrapped(at) is row.var
    ]
    are_nested = any(inner in rows for row in rows for inner in walk(row.body))
    if not sizes or not 0 < min(sizes) < 1 << 31 or are_nested or len({row.variable for row in rows}) != len(rows):
        return None
    entries, pointer = as_expr(min(sizes)), rows[0].start
    row_of, declarations, apart = Buffer("row", i32, (entries,)), [], _apart(loop, rows)

    def over_all_entries(row: Statement) -> Body:
        if not isinstance(row, Loop) or row.variable not in [each.variable for each in rows]:
            return (row,)
        is_ours = compare("eq", as_index(row_of[row.var]), loop.var - loop.start + 1)
        row = row.replace(start=as_expr(0), stop=entries, body=(If(is_ours, row.body, location=row.location),))
        flat = simplify((row,))
        for local, axes in locals_in(row, within(loop, ranges)).items():  # An entry needs one copy, not one per row.
            if axes and local not in used_whole(flat):
                declaration, flat = expanded(flat, local, axes)
                declarations.append(declaration)
                apart.append(declaration.buffer)
        return flat

    body = expand(loop.body, over_all_entries)
    test, is_ordered = _test(loop, pointer, rows[0].stop, entries)
    setup = (*_numbering(loop, pointer, row_of), *declarations)
    return Segments(test, is_ordered, setup, loop.replace(body=body, no_deps=(*loop.no_deps, *apart)), rows)


def _is_row(inner: Loop, outer: Loop) -> bool:
    """Whether it stops where it will start on the outer loop's next iteration."""
    is_settled = counters_in(outer.body).isdisjoint(inner.start.values) and outer.writes.isdisjoint(inner.start.reads)
    following = substitute(inner.start, {outer.var: outer.var + 1})
    return is_settled and inner.step.number == 1 and (inner.stop - following).number == 0


def _apart(loop: Loop, rows: list[Loop]) -> list[Buffer]:
    """The buffers in which each row touches only its own entries."""
    entries, accesses = {row.var for row in rows}, elements_in(loop.body)
    return [
        buffer
        for buffer in dict.fromkeys(access.buffer for access in accesses if access.buffer in loop.writes)
        for dim in range(len(buffer.shape))
        if all(unwrapped(access.indices[dim]) in entries for access in accesses if access.buffer is buffer)
    ]


def _test(loop: Loop, start: Expr, stop: Expr, entries: Expr) -> tuple[Body, Expr]:
    ordered, i, at = Buffer("ordered", i1), counter("check"), loop.location
    holds = all_of([compare("sle", 0, start), compare("sle", start, stop), compare("sle", stop, entries)])
    check = Store(ordered, (), substitute(holds, {loop.var: i}), "and", location=at)
    initial = initialised(ordered, constant(True, i1), at)
    return (*initial, Loop(i.value, loop.start, loop.stop, (check,), location=at)), ordered[()]


def _numbering(loop: Loop, pointer: Expr, row_of: Buffer) -> Body:
    """Counts, for each entry, the rows that start at it or before it. After the last row comes one that is not run."""
    entries, at = row_of.shape[0], loop.location
    starts, i, j, k = Buffer("starts", i32, (entries + 1,)), counter("mark"), counter("scan"), counter("scan")
    mark = Store(starts, (substitute(pointer, {loop.var: i}),), constant(1, i32), "add", location=at)
    return (
        Declare(starts),
        Declare(row_of),
        looped([(k, entries + 1)], Store(starts, (k,), constant(0, i32), location=at)),
        Loop(i.value, loop.start, loop.stop + 1, (mark,), location=at),
        looped([(k, entries)], Store(row_of, (k,), constant(0, i32), location=at)),
        looped([(k, entries), (j, k + 1)], Store(row_of, (k,), starts[j], "add", location=at)),
    )
