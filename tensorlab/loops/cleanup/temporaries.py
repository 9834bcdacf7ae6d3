"""Dropping the temporaries of whole-array statements: computing an element where it is read, with no array between."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from functools import cached_property, partial

from tensorlab.analysis.dataflow import Step
from tensorlab.dialects.loop.dialect import VECTORIZE
from tensorlab.ir import index
from tensorlab.loops import Apply, Body, Buffer, Expr, Load, Loop, Statement, Store
from tensorlab.loops.arithmetic import known
from tensorlab.loops.bounds import extreme
from tensorlab.loops.cleanup.bodies import pinned
from tensorlab.loops.cleanup.checking import keeping_errors
from tensorlab.loops.cleanup.dead_stores import remove_dead_stores
from tensorlab.loops.cleanup.forwarding import Forwarding, is_repeated
from tensorlab.loops.cleanup.must_write import MustWrite
from tensorlab.loops.cleanup.steps import Cleanup, Steps
from tensorlab.loops.costs import cost
from tensorlab.loops.dataflow import Block, Cursor, accesses
from tensorlab.loops.expressions import MAX_DEPTH
from tensorlab.loops.reductions import assignment
from tensorlab.loops.statements import loops_in

Budget = Callable[[Buffer], float]
"""How many instructions may be repeated for each element, to do without an array."""


def without_temporaries(buffers: Set[Buffer], budget: Budget = lambda buffer: 0) -> Cleanup:
    """For those of these local arrays that one statement assigns.

    A copy that is read many times over, such as one row for a whole matrix, goes last. It is small, and may be all
    that lets the matrix be updated in place.
    """

    def forward(pays: Callable[[_Temporaries, MustWrite, Load, Cursor], bool], body: Body, steps: Steps) -> Body:
        temporaries = _Temporaries(block := Block(body), buffers - pinned(body), budget)
        return _InPlace(block, temporaries.uses, partial(pays, temporaries), steps).run() if temporaries.uses else body

    rounds = (partial(forward, each) for each in (_Temporaries.pays, _Temporaries.is_view))
    return keeping_errors(*(each for round in rounds for each in (round, remove_dead_stores)))


class _Temporaries:
    def __init__(self, block: Block, buffers: Set[Buffer], budget: Budget) -> None:
        cursors, self.budget = list(block.walk()), budget
        writers = Counter(buffer for each in cursors if not each.blocks for buffer in each.statement.writes)
        self.uses: dict[Buffer, list[tuple[Load, Cursor]]] = defaultdict(list)
        for cursor in cursors:
            for load in dict.fromkeys(cursor.operands):
                if isinstance(load, Load) and load.indices and load.buffer in buffers and writers[load.buffer] == 1:
                    self.uses[load.buffer].append((load, cursor))

    def pays(self, write: MustWrite, load: Load, at: Cursor) -> bool:
        value, uses, depth = write.store.value, self.uses[load.buffer], write.cursor.depth
        if known(value) is not None:
            return True
        if _is_copy(value):
            return not is_repeated(load, at, depth)
        if not write.writes_once or value.depth >= MAX_DEPTH or any(is_repeated(*use, depth) for use in uses):
            return False
        if not all(_is_sweep(user) for _, user in uses):  # Elsewhere, the work might lose its vectors.
            return False
        # Readers of the same element can share it once their loops are fused, which beats reading its inputs again.
        is_shifted = len({tuple(at.linear.constant for at in each.indices) for each, _ in uses}) > 1
        is_broadcast = all(each.values < write.store.target.values for each in _loads(value))
        budget = self.budget(load.buffer) if is_shifted or is_broadcast else 0
        return cost(value) * (len(uses) - 1) <= budget

    def is_view(self, write: MustWrite, load: Load, at: Cursor) -> bool:
        """A copy of a column is worth keeping, since it lies in a row. So is one that a schedule made for its lanes."""
        if any(VECTORIZE in loop.marks for loop in _loops(at.around)):
            return False
        source = write.store.value
        long = [loop.var for loop in write.loops if loop.trip_count != 1]
        if not (isinstance(source, Load) and source.indices and long):
            return False
        stride, _ = source.indices[-1].along(long[-1])
        return stride == 1 and _is_copy(source)


def _is_copy(value: Expr) -> bool:
    """Casts aside, and not through an array of subscripts."""
    while isinstance(value, Apply) and "cast" in value.decl.traits and value.type is not index:
        value = value.args[0]
    return isinstance(value, Load) and not any(each.indices for at in value.indices for each in _loads(at))


def _loads(expr: Expr) -> Iterable[Load]:
    return (each for each in accesses(expr) if isinstance(each, Load))


def _nest_of(at: Cursor) -> list[Cursor]:
    """The loops that hold nothing but this statement, from the outermost."""
    is_alone = len(at.block.cursors) == 1 and at.around and isinstance(at.around[-1].statement, Loop)
    return [*_nest_of(at.around[-1]), at.around[-1]] if is_alone else []


def _loops(nest: Iterable[Cursor]) -> tuple[Loop, ...]:
    return tuple(loops_in(each.statement for each in nest))


def _is_sweep(at: Cursor) -> bool:
    """Whether it is a whole-array statement: a store alone in its loop, which reads no neighbour along that loop."""
    if not isinstance(store := at.statement, Store) or not (nest := _nest_of(at)):
        return False
    own = [load for load in _loads(store.value) if load.buffer is store.buffer]
    pairs = [pair for load in own for pair in zip(load.indices, store.indices, strict=True)]
    return all(a is b or _loops(nest)[-1].variable not in a.values for a, b in pairs)


class _InPlace(Forwarding):
    """Also forwards into a nest that overwrites what the value reads, if no element is read after it has changed."""

    @cached_property
    def on_entry(self) -> dict[Cursor, int]:
        """The must-writes that hold before each loop."""
        return {}

    def transfer(self, step: Step, writes: int) -> int:
        if isinstance(step, Cursor) and isinstance(step.statement, Loop):
            self.on_entry[step] = writes
        return super().transfer(step, writes)

    def changed(self, at: Cursor, writes: int) -> Statement:
        if not isinstance(store := at.statement, Store) or not (nest := _nest_of(at)):
            return super().changed(at, writes)
        new = super().changed(at, self.on_entry[nest[0]])
        assert isinstance(new, Store)
        if new is store or new.reduction:
            return new
        (update,) = assignment(new.buffer, new.indices, new.value, new.location) or (new,)
        return update.replace(label=new.label) if new.indices else new

    def value_of(self, write: MustWrite, load: Load, at: Cursor) -> Expr | None:
        value, store = super().value_of(write, load, at), at.statement
        if value is None or not isinstance(store, Store) or store.buffer not in self.relies_on(write):
            return value
        loops = _loops(_nest_of(at))
        if not loops:
            return value
        if store.buffer in write.inputs | (own := MustWrite(at, store, loops)).inputs | {write.store.buffer}:
            return None
        reads = [each for each in _loads(value) if each.buffer is store.buffer]
        is_updated = own.writes_once and not store.reduction
        is_safe = all((is_updated and each is store.target) or _are_apart(each, store, loops, at) for each in reads)
        return value if is_safe else None


def _are_apart(read: Load, store: Store, loops: tuple[Loop, ...], at: Cursor) -> bool:
    """Whether, along some axis, all that the loops read comes before all that they write, or after it."""
    facts = _nest_of(at)[0].facts()
    for pair in zip(read.indices, store.indices, strict=True):
        for low, high in pair, pair[::-1]:
            last, first = extreme(low, loops, 1), extreme(high, loops, -1)
            if last and first and facts.proves(first - last - 1):
                return True
    return False
