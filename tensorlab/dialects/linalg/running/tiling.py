"""How much of each loop of a structured op to take at once, so that its result is that of the loops."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.running.bounds import Sizes
from tensorlab.dialects.linalg.running.lanes import Lanewise
from tensorlab.dialects.linalg.structure import loops_in
from tensorlab.ir import Value
from tensorlab.ir.affine_maps import AffineMap

_ROOMY = 1 << 20
"""An array of this many elements is never too large, whatever the operands."""

_SHORT_WINDOW = 16
"""A slice for each place in a window this short is quicker than gathering all the windows."""

Loops = frozenset[int]


class Plan(NamedTuple):
    sizes: Sizes
    lengths: Sizes
    """How many iterations of each loop a tile has. A loop that indexes an output is always taken whole."""
    reduced: tuple[Loops, ...]
    """For each output, the loops that come back to the same element."""
    is_regrouped: bool
    """Whether every output is a reduction that may be done in any order. If not, those loops go step by step."""


@lru_cache(maxsize=1024)
def plan_for(body: Lanewise, maps: tuple[AffineMap, ...], shapes: tuple[Sizes, ...], sizes: Sizes) -> Plan | None:
    """`None` if only the loops themselves will do. A loop that runs once counts for nothing here."""
    loops = frozenset(loop for loop, size in enumerate(sizes) if size > 1)
    outputs = maps[len(maps) - len(body.reductions) :]
    if not outputs or not all(_is_injective(map, loops, sizes) for map in outputs):
        return None
    reduced = tuple([loops - _loops_of(map) for map in outputs])
    free = loops.intersection(*reduced)
    if not all(reduction for reduction, own in zip(body.reductions, reduced, strict=True) if own):
        lengths = tuple([1 if loop in free else size for loop, size in enumerate(sizes)])
        return Plan(sizes, lengths, reduced, False) if all(own == free for own in reduced) else None
    read = [map for map, arg in zip(maps, body.block.args, strict=True) if arg in body.used]
    sliding = {
        loop for map in read for each in map.results if len(loops_in(each) & loops) > 1 for loop in loops_in(each)
    }
    taken = [1 if loop in free & sliding and size <= _SHORT_WINDOW else size for loop, size in enumerate(sizes)]
    limit = max(_ROOMY, *(2 * math.prod(shape) for shape in shapes))
    for spanned in _arrays(body, maps, reduced):
        for loop in sorted(spanned & free):
            excess = -(-math.prod(taken[each] for each in spanned) // limit)
            taken[loop] = max(1, taken[loop] // excess)
    return Plan(sizes, tuple(taken), reduced, True)


def _loops_of(map: AffineMap) -> Loops:
    return frozenset().union(*[loops_in(subscript) for subscript in map.results])


def _is_injective(map: AffineMap, loops: Loops, sizes: Sizes) -> bool:
    """Whether an element's subscripts tell the value of each loop that they mention."""
    told: set[int] = set()
    for linear in filter(None, [subscript.linear() for subscript in map.results]):
        if are_apart((step, sizes[loop.position]) for loop, step in linear.terms.items()):
            told.update(loop.position for loop in linear.terms)
    return _loops_of(map) & loops <= told


def are_apart(steps: Iterable[tuple[int, int]]) -> bool:
    """Whether sums that take each step fewer times than its count all differ, as the numbers of a mixed radix do."""
    reach = 0
    for step, count in sorted((abs(step), count) for step, count in steps if count > 1):
        if step <= reach:
            return False
        reach += step * (count - 1)
    return True


def _arrays(body: Lanewise, maps: tuple[AffineMap, ...], reduced: tuple[Loops, ...]) -> list[Loops]:
    """The loops that each array spans. A product that is only summed never becomes an array."""
    spans = {arg: _loops_of(map) for arg, map in zip(body.block.args, maps, strict=True) if arg in body.used}

    def span(values: Iterable[Value]) -> Loops:
        return frozenset().union(*[spans.get(value, ()) for value in values])

    reductions = [(reduction, own) for reduction, own in zip(body.reductions, reduced, strict=True) if reduction]
    fused = {op for reduction, _ in reductions for op in (reduction.combine, reduction.product)}
    for op in body.block.ops:
        if op not in fused:
            spans.update(dict.fromkeys(op.results, frozenset([op["dim"]]) if op.name == INDEX else span(op.operands)))
    terms = [
        span([each]) | own for it, own in reductions for each in (it.product.operands if it.product else [it.term])
    ]
    return [*spans.values(), *terms]
