"""Which stores may compute a value that no output uses, as `t = sqrt(x)` does before `if x > 0`.

Such a value's gradient is zero, and that must not turn into NaN where the store's own slope is infinite or NaN.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tensorlab.autodiff.loops.activity import sources
from tensorlab.autodiff.loops.order import History
from tensorlab.autodiff.loops.pullback import sure_parts
from tensorlab.loops import Apply, Body, Buffer, Declare, Expr, Load, Loop, Statement, Store, walk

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
    used, flows = set(outputs) - overwritten, list(_sure_flows(body, (), {}))
    while more := {source for source, target in reversed(flows) if target in used} - used - overwritten:
        used |= more
    return frozenset(each for each in stores if each.buffer not in used and not _is_product(each))


def _is_product(store: Store) -> bool:
    names = {part.name for part in store.value.walk() if isinstance(part, Apply) and sources(part)}
    return store.reduction == "add" and names <= _POLYNOMIAL


def _sure_flows(body: Body, around: Sequence[Statement], depths: dict[Buffer, int]) -> Iterator[tuple[Buffer, Buffer]]:
    """Pairs of buffers, where every element of the first counts towards the second."""
    for statement in body:
        if isinstance(statement, Declare):
            depths[statement.buffer] = len(around)
        elif isinstance(statement, Store) and statement.reduction in (None, "add"):
            for part in sure_parts(statement.value):
                if isinstance(part, Load) and _covers(part, around[depths.get(part.buffer, 0) :]):
                    yield part.buffer, statement.buffer
        for inner in statement.bodies:
            yield from _sure_flows(inner, [*around, statement], depths)


def _covers(element: Load, around: Sequence[Statement]) -> bool:
    """Whether these statements are loops that take it through its whole buffer."""
    loops = [each for each in around if isinstance(each, Loop) and (each.start.number, each.step.number) == (0, 1)]
    stops: dict[Expr, Expr] = {each.var: each.stop for each in loops}
    if len(stops) < len(around):
        return False
    return all(stops.pop(at, None) is size for at, size in zip(element.indices, element.buffer.shape, strict=True))
