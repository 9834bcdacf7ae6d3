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
from tensorlab.loops import Buffer, Load, Loop, Store, declared_in, walk
from tensorlab.loops.costs import size_in_bytes
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling.auto.estimates import is_in_row, iterations, loops_around, stride
from tensorlab.scheduling.auto.fusion import join_neighbours
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps import caching, distribution, marks, ordering, padding, splitting

_PANEL_BYTES = 320 << 10
"""A packed panel should stay in the second-level cache. One of up to twice the size is not worth cutting."""
_FEW_ROWS, _STREAMS = 16, 32
"""With so few rows, reading the other operand is most of the work. So it is read along its rows, a few at a time."""
_MIN_SIDE, _MIN_DEPTH = 4, 8
_MAX_HEIGHT = 8
"""Each row of a tile takes a register for its address."""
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


def _tile_shape(rows: int, columns: int, depth: int, itemsize: int) -> tuple[int, int]:
    """The height and the width that cost least, of those whose sums and operands fit in the registers."""
    lanes = min(vector_bits() // 8 // itemsize, 1 << (columns.bit_length() - 1))
    registers = 30 if vector_bits() == 512 else 16

    def cost(height: int, vectors: int) -> float:
        """In multiply-adds. A tile that sticks out does them all the same, and a small one waits for its last ones."""
        tiles = -(-rows // height) * -(-columns // (vectors * lanes))
        spills = depth * vectors * lanes * itemsize > 2 * _PANEL_BYTES
        return tiles * (max(height * vectors, 8) + 0.7 * vectors + 0.3 * height) * (1.15 if spills else 1)

    shapes = [(h, v) for v in (4, 3, 2, 1) for h in range(_MAX_HEIGHT, 0, -1) if h * v + v + 1 <= registers]
    height, vectors = min((shape for shape in shapes if shape[0] <= rows), key=lambda shape: cost(*shape))
    return height, vectors * lanes


def _split(plan: Plan, label: str, factor: int) -> tuple[Plan, str, str]:
    after = plan.then(splitting.split, label, factor)
    return after, *after.draft.halves(plan.draft)


def _block_depth(draft: Draft, roles: _Roles, row_bytes: int) -> tuple[int | None, bool]:
    """How many iterations of the outermost sum make a block, if it needs any, and whether the panels are streamed."""
    first, rest = roles.sums[0], math.prod(iterations(draft, loop) for loop in roles.sums[1:])
    depth, block = iterations(draft, first), max(1, _PANEL_BYTES // (row_bytes * rest * len(roles.panels)))
    is_beyond_cache = 4 * _PANEL_BYTES < max(size_in_bytes(each.buffer) for each in roles.panels) < math.inf
    has_few_rows = len(roles.rows) == 1 and iterations(draft, roles.rows[0]) <= _FEW_ROWS
    if is_beyond_cache and has_few_rows and depth > 2 * (short := max(1, _STREAMS // rest)):
        return short, True
    return (block if depth > 2 * block or (first.trip_count is None and not first.stop.values) else None), False


def _with_neighbours(plan: Plan, update: Store, roles: _Roles) -> tuple[Plan, _Roles] | None:
    """Joins the nests that start and finish the sums, such as a bias and an activation, so that they work on a tile."""
    moving = sorted([*roles.batches, *roles.rows, roles.column], key=lambda loop: -stride(update.target, loop))
    order, label = [*moving, *roles.sums], label_of(update)
    with suppress(ScheduleError):
        ordered = plan.then(ordering.reorder, *map(label_of, order))
        joined = join_neighbours(ordered, label, len(order), len(moving))
        if joined is not ordered:
            now = dict(zip(order, loops_in(joined.draft.paths[label])[-len(order) :], strict=True))
            batches, rows, sums = ([now[x] for x in each] for each in (roles.batches, roles.rows, roles.sums))
            return joined, _Roles(batches, now[roles.column], rows, sums, roles.panels)
    return None


def _tiled(plan: Plan, update: Store, roles: _Roles) -> Plan:
    draft, itemsize = plan.draft, update.buffer.element.dtype.itemsize
    depth, columns = math.prod(iterations(draft, loop) for loop in roles.sums), iterations(draft, roles.column)
    height, width = _tile_shape(iterations(draft, roles.rows[-1]), columns, depth, itemsize)
    block, is_streamed = _block_depth(draft, roles, width * itemsize)
    is_known = all(loop.trip_count for loop in (roles.column, *roles.rows, *roles.sums))
    is_one_panel = is_known and not block and depth * columns * itemsize * len(roles.panels) <= _PANEL_BYTES
    joined = None if block else _with_neighbours(plan, update, roles)
    plan, roles = joined or (plan, roles)
    batches, (*rows, row), (first, *sums) = ([*map(label_of, x)] for x in (roles.batches, roles.rows, roles.sums))
    plan, j_outer, j_inner = _split(plan, label_of(roles.column), width)
    plan, i_outer, i_inner = _split(plan, row, height)
    outside, reusing = [*batches], [*rows, i_outer]
    (reusing if is_one_panel else outside).append(j_outer)
    if block:
        plan, k_outer, first = _split(plan, first, block)
        outside.insert(len(outside) - is_streamed, k_outer)
    if joined:  # The neighbours are to get loops of their own only inside the tile.
        plan = plan.then(ordering.reorder, *outside, *reusing, i_inner, j_inner, first, *sums)
    plan = plan.then(ordering.reorder, *outside, *reusing, first, *sums, i_inner, j_inner)
    return _in_registers(_packed(plan, label_of(update), reusing[0]), label_of(update), first, height)


def _update_in(draft: Draft, label: str) -> tuple[Loop, Loop, Store]:
    """The loops over the rows and the columns of a tile, and the statement in them."""
    row, column, update = draft.paths[label][-3:]
    assert isinstance(row, Loop) and isinstance(column, Loop) and isinstance(update, Store)
    return row, column, update


def _name(draft: Draft, buffer: Buffer) -> str:
    return next(name for name, each in draft.arrays.items() if each is buffer)


def _packed(plan: Plan, label: str, user: str) -> Plan:
    """With a copy of each panel, unless it already lies in the order in which it is read."""
    _, column, update = _update_in(plan.draft, label)
    loops = [*dropwhile(lambda loop: loop.label != user, loops_in(plan.draft.paths[label]))]
    panels = [part for part in update.value.walk() if isinstance(part, Load) and column.variable in part.values]
    for buffer in dict.fromkeys(each.buffer for each in panels if not _is_in_order(each, loops)):
        plan = plan.then(caching.pack, user, _name(plan.draft, buffer), along=label_of(column))
    return plan


def _is_in_order(read: Load, loops: list[Loop]) -> bool:
    span: float = 1
    for loop in reversed([each for each in loops if each.variable in read.values and each.trip_count != 1]):
        if stride(read, loop) != span or loop.trip_count is None:
            return False
        span *= loop.trip_count
    return True


def _in_registers(plan: Plan, label: str, first: str, height: int) -> Plan:
    row, column, update = _update_in(plan.draft, label)
    before, plan = plan, plan.then(caching.cache_reduction, first, _name(plan.draft, update.buffer))
    for side in label_of(column), label_of(row):
        with suppress(ScheduleError):
            plan = plan.then(padding.pad, side) if plan.draft.loop(side).trip_count is None else plan
    plan = plan.then(marks.vectorize, label_of(column))
    copies = [loop for name, loop in plan.draft.loops.items() if name not in before.draft.loops]
    for loop in [plan.draft.loop(row.label), *copies]:
        if loop.trip_count is not None and loop.trip_count <= height and loops_in(walk(loop.body)):
            plan = plan.then(marks.unroll, label_of(loop))
    return plan
