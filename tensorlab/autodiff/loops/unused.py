"""Which stores may compute a value that no output uses, as `t = sqrt(x)` does before `if x > 0`.

Such a value's gradient is zero, and that must not turn into NaN where the store's own slope is infinite or NaN.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from tensorlab.autodiff.loops.activity import sources
from tensorlab.autodiff.loops.order import History
from tensorlab.autodiff.loops.pullback import sure_parts
from tensorlab.loops import Apply, Body, Buffer, Declare, Load, Loop, Statement, Store, walk
from tensorlab.loops.cleanup.must_write import spans
from tensorlab.loops.dataflow import Block, Cursor, Implication, spread

_POLYNOMIAL = frozenset(f"arith.{name}" for name in ("addf", "subf", "mulf", "negf", "extf", "truncf"))


def maybe_unused(body: Body, outputs: Iterable[Buffer], history: History) -> frozenset[Store]:
    """A sum of products is left out, since backends know its gradient as a matrix product."""
    stores = [each for each in walk(body) if isinstance(each, Store)]
    assigned = Counter(each.buffer for each in stores if not each.reduction)

    def has_sources(statement: Statement) -> bool:
        return not isinstance(statement, Store) or bool(sources(statement.value))

    def overwrites(store: Store) -> bool:
        if store.reduction:
            return False
        return history.was_written(store, has_sources) if store.indices else assigned[store.buffer] > 1

    overwritten = {each.buffer for each in stores if overwrites(each)}

    def counted(cursor: Cursor) -> Implication:
        """If a store's buffer is used, so is each buffer whose every element counts towards it."""
        store = cursor.statement
        parts = sure_parts(store.value) if isinstance(store, Store) and store.reduction in (None, "add") else ()
        loads = [x for x in parts if isinstance(x, Load) and _reads_all(x, cursor.around[depths.get(x.buffer, 0) :])]
        return store.writes, {each.buffer for each in loads} - overwritten

    block = Block(body)
    depths = {each.statement.buffer: each.depth for each in block.walk() if isinstance(each.statement, Declare)}
    used = spread(block, set(outputs) - overwritten, counted, backwards=True)
    return frozenset(each for each in stores if each.buffer not in used and not _is_product(each))


def _is_product(store: Store) -> bool:
    names = {part.name for part in store.value.walk() if isinstance(part, Apply) and sources(part)}
    return store.reduction == "add" and names <= _POLYNOMIAL


def _reads_all(element: Load, around: Sequence[Cursor]) -> bool:
    loops = [each.statement for each in around]
    is_plain = all(isinstance(each, Loop) and (each.start.number, each.step.number) == (0, 1) for each in loops)
    return is_plain and spans(element, loops)
