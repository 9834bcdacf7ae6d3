"""Facts that hold even where integers wrap around. A wrong proof would cost the kernel, not only an answer."""

from __future__ import annotations

from functools import lru_cache

from tensorlab.analysis.nests import Expr, Facts, Loop, Sum, Var
from tensorlab.analysis.nests.arithmetic import args_of, as_index
from tensorlab.ir import Value, index

_FAR = 1 << 62


@lru_cache(maxsize=2048)
def proves(facts: Facts, expr: Expr) -> bool:
    """Unrolling asks the same questions many times."""
    return facts.proves(expr)


def _is_exact(facts: Facts, expr: Expr) -> bool:
    sums = [part for part in expr.walk() if isinstance(part, Sum)]
    return all(proves(facts, _FAR - each) and proves(facts, each + _FAR) for each in sums)


def given(facts: Facts, condition: Expr, holds: bool = True) -> Facts:
    compared = [as_index(side) for part in condition.walk() for side in args_of(part, "arith.cmpi")]
    return facts.given(condition, holds) if all(_is_exact(facts, side) for side in compared) else facts


@lru_cache(maxsize=256)
def inside(facts: Facts, loop: Loop) -> Facts:
    """A bound that may have wrapped around says nothing."""
    start, stop = (bound if _is_exact(facts, bound) else Var(Value(index)) for bound in (loop.start, loop.stop))
    return facts.inside(loop.replace(start=start, stop=stop))
