"""The types in which sums are taken.

A running sum rounds each term to its own precision. One of ones stalls at 256 in bf16, and one of two million f32
values is a percent out. NumPy and XLA regroup the terms. A wider sum does as well, and leaves the loops as they are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorlab.ir import ComplexType, FloatType, Type, f32, f64

MAX_TERMS = 256
"""A sum of so few is about as accurate in order as it is regrouped."""

MAX_PRODUCTS = 8192
"""In a matrix product or a convolution, where f64 would halve the speed. So many keep four digits at worst."""


def accumulator(element: Type, is_long: bool) -> Type:
    if isinstance(element, ComplexType):
        return ComplexType(accumulator(element.part, is_long))
    if not isinstance(element, FloatType) or element.width > 32:
        return element
    return f64 if is_long else f32


def may_exceed(sizes: Sequence[int | None], limit: int) -> bool:
    """Whether a sum over axes of these sizes may have more terms."""
    return None in sizes or math.prod(size or 0 for size in sizes) > limit
