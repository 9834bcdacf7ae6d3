"""Loops whose iterations each write their own row, and also read that of one of them, the pivot.

In Floyd-Warshall, iteration `i` reads row `k`, which iteration `k` rewrites. Those before the pivot see the old row
and those after it the new one. So the old row is saved and the pivot runs first. The others are then independent.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from tensorlab.conversions.vectorize_loops.distribution import Graph
from tensorlab.conversions.vectorize_loops.memory import fits_a_tensor
from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import FloatType, i1
from tensorlab.loops import Body, Buffer, Declare, Expr, If, Load, Loop, Statement, Store, walk
from tensorlab.loops.arithmetic import all_of, choice, compare, constant, in_range
from tensorlab.loops.building import counter, initialised, looped
from tensorlab.loops.reductions import value_after
from tensorlab.loops.rewriting import Copier, expand
from tensorlab.loops.statements import elements_in


def unless_pivots_change(loop: Loop, lanes: range, graph_of: Callable[[Loop], Graph]) -> Body | None:
    """A least or a greatest seldom changes on its pivots. A quick test tells, and then no iteration affects another."""
    *loops, store = walk([loop])
    is_perfect = all(isinstance(each, Loop) and len(each.body) == 1 for each in loops)
    if len(loops) < 2 or not is_perfect or not isinstance(store, Store) or not store.reduction:
        return None
    # `minimum` tells -0 from 0, which the test for a change would not.
    if not KINDS[store.reduction].is_idempotent or KINDS[store.reduction].float_op:
        return None
    nest, buffer = {each.var: each for each in loops if isinstance(each, Loop)}, store.buffer
    counters = {var.value for var in nest}
    if Counter(store.indices) != Counter(nest.keys()) or any(each.step.number != 1 for each in nest.values()):
        return None
    if any(counters & bound.values or buffer in bound.reads for each in loops for bound in each.expressions):
        return None
    same = Buffer("unchanged", i1)
    tests: list[Statement] = []
    after = value_after(store)
    stays = compare("oeq" if isinstance(after.type, FloatType) else "eq", after, store.target)
    for load in (part for part in store.value.walk() if isinstance(part, Load) and part.buffer is buffer):
        pivots = {var: at for var, at in zip(store.indices, load.indices, strict=True) if at is not var}
        if any(counters & at.values or buffer in at.reads for at in pivots.values()):
            return None
        test: Statement = Store(same, (), stays, "and", location=store.location)
        for var, each in reversed(nest.items()):
            test = If(_is_an_iteration(each, var), (test,)) if var in pivots else each.replace(body=(test,))
        tests += Copier(pivots).body([test] if pivots else [])
    promised = expand([loop], lambda x: [x.replace(no_deps=(*x.no_deps, buffer)) if isinstance(x, Loop) else x])
    start = initialised(same, constant(True, i1), loop.location)
    return *start, *tests, If(same[()], promised, (loop,), location=loop.location)


def _is_an_iteration(loop: Loop, at: Expr) -> Expr:
    return all_of(in_range(at, loop.start, loop.stop))


def around_pivot(loop: Loop, lanes: range, graph_of: Callable[[Loop], Graph]) -> Body | None:
    stores = [each for each in walk(loop.body) if isinstance(each, Store)]
    for buffer in filter(fits_a_tensor, dict.fromkeys(store.buffer for store in stores)):
        for dim in range(len(buffer.shape)):
            if any(store.indices[dim] is not loop.var for store in stores if store.buffer is buffer):
                continue
            loads = [x for x in elements_in(loop.body) if x.buffer is buffer and loop.is_invariant(x.indices[dim])]
            if len({load.indices[dim] for load in loads}) != 1:
                continue
            pivot, (saving, old) = loads[0].indices[dim], _saved(loads, loop)
            graph = graph_of(loop.replace(body=Copier(old).body(loop.body)))
            is_carried = any(each.carrier is graph.loop for _, _, each in graph.dependences)
            if not is_carried and not any(legality.obstacle for _, legality in graph.groups()):
                return *saving, *_pivot_first(loop, pivot, old)
    return None


def _saved(loads: list[Load], loop: Loop) -> tuple[Body, dict[Expr, Expr]]:
    """Copies all that the loads can reach. Also gives, for each of them, the load from its copy."""
    statements: list[Statement] = []
    old: dict[Expr, Expr] = {}
    for load in loads:
        free = {dim: counter("copy") for dim, at in enumerate(load.indices) if not loop.is_invariant(at)}
        saved = Buffer("old", load.type, tuple(load.buffer.shape[dim] for dim in free))
        source = load.buffer[[free.get(dim, at) for dim, at in enumerate(load.indices)]]
        store = Store(saved, tuple(free.values()), source, location=loop.location)
        statements += Declare(saved), looped(zip(free.values(), saved.shape, strict=True), store)
        old[load] = saved[[load.indices[dim] for dim in free]]
    return tuple(statements), old


def _pivot_first(loop: Loop, pivot: Expr, old: dict[Expr, Expr]) -> Body:
    first = If(
        _is_an_iteration(loop, pivot), Copier({loop.var: pivot}, fresh=True).body(loop.body), location=loop.location
    )
    seen = {load: choice(compare("slt", loop.var, pivot), saved, load) for load, saved in old.items()}
    others = If(compare("ne", loop.var, pivot), Copier(seen).body(loop.body), location=loop.location)
    return first, loop.replace(body=(others,))
