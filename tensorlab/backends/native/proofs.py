"""Facts that hold even where integers wrap around. A wrong proof would cost the kernel, not only an answer."""

from __future__ import annotations

from functools import lru_cache

from tensorlab.ir import Value, index
from tensorlab.loops import Expr, Facts, Loop, Sum, Var
from tensorlab.loops.arithmetic import args_of, as_index

_FAR = 1 << 62


@lru_cache(maxsize=2048)
def proves(facts: Facts, expr: Expr) -> bool:
    """Unrolling asks the same questions many times."""
    return facts.proves(expr)


def _is_exact(facts: Facts, expr: Expr) -> bool:
    """Whether no sum in it wraps around. Facts read the sides of a comparison as sums, whatever their type."""
    compared = [as_index(side) for part in expr.walk() for side in args_of(part, "arith.cmpi")]
    sums = [part for each in (expr, *compared) for part in each.walk() if type(part) is Sum]
    return all(proves(facts, _FAR - each) and proves(facts, each + _FAR) for each in sums)


def is_within(facts: Facts, subscript: Expr, size: Expr) -> bool:
    """The subscript's own sum may wrap around on the way, since it ends between its bounds."""
    is_bounded = proves(facts, subscript) and proves(facts, size - subscript - 1)
    return is_bounded and all(_is_exact(facts, part) for part in (size, *subscript.linear[0]))


def given(facts: Facts, condition: Expr, holds: bool = True) -> Facts:
    return facts.given(condition, holds) if _is_exact(facts, condition) else facts


@lru_cache(maxsize=256)
def inside(facts: Facts, loop: Loop) -> Facts:
    """A bound that may have wrapped around says nothing."""
    start, stop = (bound if _is_exact(facts, bound) else Var(Value(index)) for bound in (loop.start, loop.stop))
    return facts.inside(loop.replace(start=start, stop=stop))
