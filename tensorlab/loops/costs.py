"""What an expression costs, in units of about one instruction, and how large an array is."""

from __future__ import annotations

import math
from collections.abc import Iterable

from tensorlab.ir import index
from tensorlab.loops.expressions import Apply, Buffer, Expr, Load

MAX_STRIDE = 4
"""Elements that lie no further apart, as the colours of pixels do, are loaded together and then picked out."""
_MATH_COST, _DIVISION_COST = 20, 8
_CHEAP = {"math.absf": 1, "complex.create": 0, "complex.re": 0, "complex.im": 0, "complex.conj": 1, "complex.mul": 4}
_CHEAP |= {f"complex.{name}": 2 for name in ("add", "sub", "neg", "eq", "neq")}


def is_math(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.name.startswith(("math.", "complex.")) and expr.name not in _CHEAP


def cost(expr: Expr) -> int:
    return cost_of_parts(expr.walk())


def cost_of_parts(parts: Iterable[Expr]) -> int:
    """Subscripts and constants are free."""
    return sum(map(_own_cost, parts))


def _own_cost(part: Expr) -> int:
    if isinstance(part, Apply) and part.type is not index:
        if part.name in _CHEAP:
            return _CHEAP[part.name]
        return _MATH_COST if is_math(part) else _DIVISION_COST if "div" in part.name or "rem" in part.name else 1
    return isinstance(part, Load)


def element_count(buffer: Buffer) -> float:
    """Infinite, if it is not known."""
    return math.prod(math.inf if size.number is None else size.number for size in buffer.shape)


def size_in_bytes(buffer: Buffer) -> float:
    return element_count(buffer) * buffer.element.dtype.itemsize
