"""What a row of the table of scalar functions says, and the interface by which an engine finds an op's row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tensorlab.ir import Interface, OpDecl

Term: TypeAlias = Any
"""An array, or whatever else has NumPy's operators: a `Symbol`, or a tensor of an `nn` graph."""

Formula = Callable[..., Term]
"""`formula(xp, *terms)`, written with operators and `xp`, so that it serves for every kind of term."""

FLAT: Formula = lambda xp, g, y, x: (None,)  # noqa: E731
"""The derivative of a function whose slope is zero wherever it has one."""


@dataclass(frozen=True, eq=False)
class Row:
    """A function of numbers. A row declares each of its `ops` that the op's dialect does not declare itself."""

    name: str
    """As `jax.lax` and Python's `math` have it, if they do."""
    ops: str
    """The ops that compute it on floats, in any dialects."""
    doc: str = ""
    numpy: np.ufunc | None = None
    _: KW_ONLY
    operands: str = "operand"
    meaning: Formula | None = None
    """By default NumPy's function, or else that of Python's `math` on NumPy, and that of `jax.lax` on JAX."""
    signed: str | None = None
    """The op on integers. The next two are those on unsigned integers and on booleans, where they differ."""
    unsigned: str | None = None
    booleans: str | None = None
    exact: str = ""
    """The kinds of number, by NumPy's letters, on which the StableHLO op may stand in for that of `arith` or `math`.

    Most functions of floats lack `f`: XLA rewrites StableHLO as if floats were real numbers, or is less accurate.
    """
    llvm: str | None = None
    """On floats: an intrinsic, such as `llvm.sin`, or a function of the C library. By default the meaning is traced."""
    derivative: Formula | None = None
    """`derivative(xp, g, y, *operands)` gives each operand's gradient, or `None`, from that of the result `y`."""
    choice: Formula | None = None
    """For a function that gives one of two numbers: a condition, what it gives if that holds, and what if not."""
    outside: Formula | None = None
    """Whether Python's `math` raises `ValueError` on these operands. A NaN is inside every domain."""

    def op_in(self, *dialects: str) -> str | None:
        return next((op for op in self.ops.split() if op.partition(".")[0] in dialects), None)

    @cached_property
    def floats(self) -> str | None:
        return self.op_in("arith", "math")

    @cached_property
    def hlo(self) -> str | None:
        return self.op_in("stablehlo", "chlo")

    def op_for(self, letter: str) -> str | None:
        """The op of `arith` or `math` for the kind of number `b`, `i`, `u` or `f`."""
        if letter == "f":
            return self.floats
        return (letter == "b" and self.booleans) or (letter != "i" and self.unsigned) or self.signed


SCALAR: Interface[Row] = Interface("scalar function")


def derivative_of(decl: OpDecl) -> Formula | None:
    row = SCALAR.get(decl)
    return row.derivative if row else None
