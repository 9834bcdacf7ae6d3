"""Gives a contraction the loops of a BLAS kernel: a tile of sums in registers, fed from a packed panel.

In `c[i, j] += a[i, k] * b[k, j]`, a few rows of `c` by a few vectors stay in registers for the whole of `k`. Each
vector of `b` is then loaded once for all the rows, from a copy that lies in the order in which it is needed.
"""

from __future__ import annotations

import math
from contextlib import suppress
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from tensorlab.analysis.processor import vector_bits
from tensorlab.ir import ScheduleError
from tensorlab.loops import Load, Loop, Store, declared_in, walk
from tensorlab.loops.costs import size_in_bytes
from tensorlab.scheduling.auto.estimates import is_in_row, iterations, loops_around
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.ranges import loops_in
from tensorlab.scheduling.steps import caching, distribution, marks, ordering, padding, splitting

_PANEL_BYTES = 256 << 10
"""A packed panel should stay in the second-level cache."""
_FEW_ROWS, _STREAMS = 16, 32
"""With so few rows, reading the other operand is most of the work. So it is read along its rows, a few at a time."""
_MIN_SIDE, _MIN_DEPTH = 4, 8
_BLOCKS, _MANY_BLOCKS = range(256, 64, -8), 32
"""The lengths of a block, of which one that divides the loop is best, and how many blocks keep the threads busy."""
_MAX_FACTORS = 256
"""The most values of a variable that are kept for one row, so that a contraction can be cut off from it."""


class _Roles(NamedTuple):
    batches: list[Loop]
    column: Loop
    """Runs along a row of the result, and so takes the lanes."""
    rows: list[Loop]
    """They move through the result, and use the same panel again and again."""
    sums: list[Loop]
    panels: list[Load]
    """The reads that move with the column."""


def tile_products(plan: Plan) -> Plan:
    blocks: set[str] = set()
    for label in plan.draft.paths:
        update = plan.draft.statement(label) if label in plan.draft.paths else None
        if isinstance(update, Store) and update.reduction:
            loops = [*takewhile(lambda each: each.label not in blocks, loops_around(plan.draft, update)[::-1])][::-1]
            for at in range(len(loops)):
                if roles := _roles(plan.draft, update, loops[at:]):
                    with suppress(ScheduleError):
                        nest = [*dropwhile(roles.batches.__contains__, loops[at:])]
                        blocked, outer = _in_blocks(plan, nest[0])
                        plan = _tiled(*_alone(blocked, label, len(nest)))
                        blocks.update(outer)
                        break
    return plan


def _in_blocks(plan: Plan, loop: Loop) -> tuple[Plan, list[str]]:
    """Cutting a loop gives its locals a row for each iteration. In a block of iterations, those stay in the cache."""
    count = loop.trip_count or 0
    if count < _MANY_BLOCKS * _BLOCKS[0] or not declared_in(loop.body):
        return plan, []
    plan, outer, _ = _split(plan, label_of(loop), next((n for n in _BLOCKS if count % n == 0), _BLOCKS[0]))
    return plan, [outer]


def _alone(plan: Plan, label: str, depth: int) -> tuple[Plan, Store, _Roles]:
    """What else is in the innermost loops around it gets loops of its own, which are then not tiled."""
    for side, end in ("after", -1), ("before", 0):
        path = plan.draft.paths[label][-depth - 1 :]
        if any(outer.bodies[0][end] is not inner for outer, inner in pairwise(path)):
            plan = plan.then(distribution.fission, label_of(path[0]), **{side: label})
    *around, update = plan.draft.paths[label][-depth - 1 :]
    assert isinstance(update, Store)
    if roles := _roles(plan.draft, update, loops_in(around)):
        return plan, update, roles
    raise ScheduleError("the nest is no contraction once it is cut.")


def _roles(draft: Draft, update: Store, loops: list[Loop]) -> _Roles | None:
    reads = [part for part in update.value.walk() if isinstance(part, Load)]
    is_direct = not any(at.reads for element in (*reads, update.target) for at in element.indices)
    changing = loops[0].writes & update.value.reads
    if not is_direct or update.buffer in changing or any(x.marks for x in loops):
        return None
    # A local that each iteration has to itself gains a dimension when the loop is cut.
    owners = [loop for loop in loops if update.buffer in declared_in(loop.body)]
    factors = [[loop for loop in loops if x in declared_in(loop.body)] for x in changing if not x.shape]
    moving = [loop for loop in loops if loop in owners or loop.variable in update.target.values]
    sums = [loop for loop in loops if loop not in moving]
    columns = [loop for loop in moving if is_in_row(update.target, loop)] if update.indices else owners[-1:]
    if not columns or not sums or not all(_can_keep(around, columns[0]) for around in factors):
        return None
    if any(x.variable not in update.value.values and all(x not in around for around in factors) for x in sums):
        return None
    panels = [read for read in reads if columns[0].variable in read.values]
    batches = [x for x in moving if x is not columns[0] and any(x.variable in read.values for read in panels)]
    rows = sorted(
        (x for x in moving if x is not columns[0] and x not in batches), key=lambda x: min(iterations(draft, x), 8)
    )
    if not panels or not rows or min(iterations(draft, rows[-1]), iterations(draft, columns[0])) < _MIN_SIDE:
        return None
    is_deep = math.prod(iterations(draft, loop) for loop in sums) >= _MIN_DEPTH
    return _Roles(batches, columns[0], rows, sums, panels) if is_deep else None


def _can_keep(around: list[Loop], column: Loop) -> bool:
    """Whether a variable that these loops declare can become an operand: an array with an axis for each."""
    counts = [loop.trip_count or math.inf for loop in around]
    return bool(around) and column not in around and counts[0] < math.inf and math.prod(counts[1:]) <= _MAX_FACTORS


def _tile_shape(columns: int, itemsize: int) -> tuple[int, int]:
    """Half of AVX-512's 32 registers hold sums, or 12 of the 16 that others have. The width wastes the least."""
    lanes = min(vector_bits() // 8 // itemsize, 1 << (columns.bit_length() - 1))
    sums, widths = (16, (4, 3, 2, 1)) if vector_bits() == 512 else (12, (2, 1))
    fitting = [n for n in widths if n * lanes <= columns]
    vectors = min(fitting, key=lambda n: -(-columns // (n * lanes)) * (n + 0.5))
    return min(8, sums // vectors), vectors * lanes


def _split(plan: Plan, label: str, factor: int) -> tuple[Plan, str, str]:
    after = plan.then(splitting.split, label, factor)
    return after, *after.draft.halves(plan.draft)


def _is_beyond_cache(panels: list[Load]) -> bool:
    return 4 * _PANEL_BYTES < max(size_in_bytes(each.buffer) for each in panels) < math.inf


def _tiled(plan: Plan, update: Store, roles: _Roles) -> Plan:
    draft, itemsize = plan.draft, update.buffer.element.dtype.itemsize
    height, width = _tile_shape(iterations(draft, roles.column), itemsize)
    batches, (*rows, row), (first, *sums) = ([*map(label_of, x)] for x in (roles.batches, roles.rows, roles.sums))
    plan, j_outer, j_inner = _split(plan, label_of(roles.column), width)
    plan, i_outer, i_inner = _split(plan, row, height)
    outside = [*batches, j_outer]
    rest = math.prod(iterations(draft, loop) for loop in roles.sums[1:])
    block, depth = (
        max(1, _PANEL_BYTES // (width * itemsize * rest * len(roles.panels))),
        iterations(draft, roles.sums[0]),
    )
    is_streamed = not rows and iterations(draft, roles.rows[-1]) <= _FEW_ROWS and _is_beyond_cache(roles.panels)
    if is_streamed and depth > 2 * (short := max(1, _STREAMS // rest)):
        plan, k_outer, first = _split(plan, first, short)
        outside.insert(-1, k_outer)
    elif depth > 2 * block or (roles.sums[0].trip_count is None and not roles.sums[0].stop.values):
        plan, k_outer, first = _split(plan, first, block)
        outside.append(k_outer)
    plan = plan.then(ordering.reorder, *outside, *rows, i_outer, first, *sums, i_inner, j_inner)

    def name(buffer: object) -> str:
        return next(key for key, each in plan.draft.arrays.items() if each is buffer)

    def current() -> Store:
        statement = plan.draft.statement(update.label)
        assert isinstance(statement, Store)
        return statement

    column = plan.draft.loop(j_inner).variable
    panels = [part.buffer for part in current().value.walk() if isinstance(part, Load) and column in part.values]
    for buffer in dict.fromkeys(panels):
        plan = plan.then(caching.pack, [*rows, i_outer][0], name(buffer), along=j_inner)
    before, plan = plan, plan.then(caching.cache_reduction, first, name(current().buffer))
    for label in j_inner, i_inner:
        with suppress(ScheduleError):
            plan = plan.then(padding.pad, label) if plan.draft.loop(label).trip_count is None else plan
    plan = plan.then(marks.vectorize, j_inner)
    copies = [loop for label, loop in plan.draft.loops.items() if label not in before.draft.loops]
    for loop in [plan.draft.loop(i_inner), *copies]:
        if loop.trip_count is not None and loop.trip_count <= height and loops_in(walk(loop.body)):
            plan = plan.then(marks.unroll, label_of(loop))
    return plan
