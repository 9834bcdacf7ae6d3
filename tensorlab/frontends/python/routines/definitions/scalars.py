"""The functions of `math` that are not element-wise ops."""

from __future__ import annotations

import math
from typing import Any


def degrees(x: Any, /) -> float:
    return float(x) * (180 / math.pi)


def radians(x: Any, /) -> float:
    return float(x) * (math.pi / 180)


def gcd(x: Any, y: Any, /) -> int:
    first, second = abs(int(x)), abs(int(y))
    while second:
        first, second = second, first % second
    return first


def lcm(x: Any, y: Any, /) -> int:
    return abs(int(x) // max(gcd(x, y), 1) * int(y))


def isqrt(n: Any, /) -> int:
    """A float may round up to the next square."""
    root = int(math.sqrt(n))
    return root - 1 if root * root > int(n) else root


def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    first, second = float(a), float(b)
    tolerance = max(rel_tol * max(abs(first), abs(second)), abs_tol)
    return first == second or (math.isfinite(first) and math.isfinite(second) and abs(first - second) <= tolerance)
