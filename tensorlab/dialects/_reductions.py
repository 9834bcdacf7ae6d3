"""The kinds of reduction, a row each. A kind is commutative and associative up to rounding, and has an identity."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, isinf
from types import ModuleType
from typing import NamedTuple

from tensorlab.dialects._integers import choose
from tensorlab.ir import ComplexType, FloatType, IndexType, IntegerType, Type, i1
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo


class Kind(NamedTuple):
    name: str
    """As `loop.reduce` and the statements of `loops` spell it."""
    neutral: float
    """The identity, where an infinity stands for the end of a type's range, and -1 for all bits."""
    float_op: str | None
    integer_op: str | None
    """The ops that combine two scalars in a loop. Integers are read as signed."""
    ufunc: str
    """The function of NumPy and `jax.numpy` that combines two arrays. Its `.reduce` folds one."""
    combine: Callable[[ModuleType, Array, Array], Array]
    """`combine(xp, total, value)` is the meaning of one step."""
    complex_op: str | None = None
    """Only a sum has one, since it alone is a reduction of each part."""

    @property
    def stablehlo(self) -> str:
        """The op that combines two tensors."""
        return f"stablehlo.{self.ufunc.removeprefix('bitwise_')}"

    @property
    def order(self) -> str | None:
        """For a least or a greatest, the comparison by which a value beats the total."""
        return {inf: "lt", -inf: "gt"}.get(self.neutral)

    @property
    def skips_nan(self) -> bool:
        """As Python's `min(total, value)`, it passes over a NaN in the value and keeps one in the total.

        No single op does so on floats. The `ufunc` and the `stablehlo` op keep every NaN.
        """
        return self.order is not None and self.float_op is None

    @property
    def is_bitwise(self) -> bool:
        return self.ufunc.startswith("bitwise_")

    @property
    def is_idempotent(self) -> bool:
        """Whether a value may be counted twice."""
        return self.name in ("and", "or") or self.order is not None

    def takes(self, type: Type) -> bool:
        """Whether a loop can reduce scalars of this type."""
        if isinstance(type, ComplexType):
            return bool(self.complex_op)
        return bool(self.float_op or self.skips_nan) if isinstance(type, FloatType) else bool(self.integer_op)

    def identity(self, type: Type) -> float:
        """The value that changes no total. A signless integer is read as signed."""
        if isinstance(type, IntegerType | IndexType):
            count = 1 << type.width
            lowest = 0 if isinstance(type, IntegerType) and type.sign == "u" else -(count >> 1)
            return type.wrap(int({-inf: lowest, inf: lowest + count - 1}.get(self.neutral, self.neutral)))
        if isinf(self.neutral) and isinstance(type, FloatType) and not _has_infinity(type):
            return float(finfo(type.dtype).max) * (1 if self.neutral > 0 else -1)
        return float(self.neutral)

    def array_identity(self, element: Type) -> Array:
        """The same for arrays, in which `i1` is a boolean, and so true is the greater."""
        return element.dtype.type(self.identity(IntegerType(1, "u") if element is i1 else element))


def _has_infinity(type: FloatType) -> bool:
    return type.storage is None or isinf(type.storage.type(inf))


_ROWS = [
    Kind("add", 0, "arith.addf", "arith.addi", "add", lambda xp, a, b: a + b, "complex.add"),
    Kind("mul", 1, "arith.mulf", "arith.muli", "multiply", lambda xp, a, b: a * b),
    Kind("min", inf, None, "arith.minsi", "minimum", lambda xp, a, b: choose(xp, b < a, b, a)),
    Kind("max", -inf, None, "arith.maxsi", "maximum", lambda xp, a, b: choose(xp, b > a, b, a)),
    Kind("minimum", inf, "arith.minimumf", None, "minimum", lambda xp, a, b: xp.minimum(a, b)),
    Kind("maximum", -inf, "arith.maximumf", None, "maximum", lambda xp, a, b: xp.maximum(a, b)),
    Kind("and", -1, None, "arith.andi", "bitwise_and", lambda xp, a, b: a & b),
    Kind("or", 0, None, "arith.ori", "bitwise_or", lambda xp, a, b: a | b),
    Kind("xor", 0, None, None, "bitwise_xor", lambda xp, a, b: a ^ b),
]

KINDS = {kind.name: kind for kind in _ROWS}
OF_SCALAR_OP = {op: kind for kind in _ROWS for op in (kind.float_op, kind.integer_op, kind.complex_op) if op}
OF_STABLEHLO = {kind.stablehlo: kind for kind in _ROWS if not kind.skips_nan}
