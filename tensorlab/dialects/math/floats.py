"""Functions of floats. The table of scalar functions declares those that have the plain form."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.dialects._elementwise import (
    FASTMATH,
    UNARY,
    check_fastmath,
    declare_test,
    declare_uniform,
    float_meaning,
)
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._roles import ROLE
from tensorlab.dialects._scalars.row import Formula
from tensorlab.dialects._scalars.table import BY_NAME, meaning_of, undeclared
from tensorlab.dialects.arith.floats import maximum, minimum
from tensorlab.dialects.math.dialect import math
from tensorlab.ir import Machine, Op, VerifyError, compatible, require
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo


def widened(function: Formula) -> Formula:
    """Computes in at least 32 bits, so that a narrow result is rounded only once."""

    def apply(xp: Any, *operands: Array) -> Array:
        dtype = operands[0].dtype
        if dtype.itemsize >= 4:
            return function(xp, *operands)
        return function(xp, *[operand.astype(np.float32) for operand in operands]).astype(dtype)

    return apply


_sin, _cos = widened(meaning_of(BY_NAME["sin"])), widened(meaning_of(BY_NAME["cos"]))
declare_uniform(
    math,
    "sincos",
    "The sine and the cosine of an angle in radians.",
    "float-like",
    float_meaning(lambda xp, x: (_sin(xp, x), _cos(xp, x))),
    FASTMATH,
    operands=UNARY,
    results=["sin", "cos"],
)
math.op(
    "clampf",
    "Brings a float into a range, or gives NaN if any operand is.",
    operands=dict.fromkeys(["value", "min", "max"], "float-like"),
    results={"result": "float-like"},
    attrs=FASTMATH.attrs,
    defaults=FASTMATH.defaults,
    traits="pure elementwise same_type",
    syntax=f"$value `to` ` ` `[` $min `,` $max `]` {FASTMATH.syntax} attr-dict `:` type($result)",
    run=float_meaning(lambda xp, value, low, high: maximum(xp, minimum(xp, value, high), low)),
)


def integer_power(xp: Any, base: Array, exponent: Array) -> Array:
    """The sign is found apart, because a large exponent loses its lowest bit on becoming a float."""
    wide = base if base.dtype.itemsize >= 4 else base.astype(np.float32)
    size = xp.power(abs(wide), exponent.astype(wide.dtype))
    return choose(xp, xp.signbit(wide) & (exponent & 1 == 1), -size, size).astype(base.dtype)


def _fpowi(machine: Machine, op: Op, base: Array, exponent: Array) -> Array:
    result = integer_power(machine.xp, base, integers(op.operands[1].type).signed(exponent))
    check_fastmath(machine, op, base, result)
    return result


def _verify_integer_power(op: Op) -> None:
    base, exponent = (operand.type for operand in op.operands)
    require(op.result.type is base, f"gives {base}, like its base, but is written as giving {op.result.type}.")
    if not compatible(base.with_scalar(exponent.scalar), exponent):
        raise VerifyError(f"needs a base and an exponent of the same shape, but has {base} and {exponent}.")


math.op(
    "fpowi",
    "Raises a float to a power that is a signed integer.",
    operands={"lhs": "float-like", "rhs": "integer-like"},
    results={"result": "float-like"},
    attrs=FASTMATH.attrs,
    defaults=FASTMATH.defaults,
    traits="pure elementwise",
    syntax=f"$lhs `,` $rhs {FASTMATH.syntax} attr-dict `:` type($lhs) `,` type($rhs)",
    infer=lambda op: op.operands[0].type,
    verify=_verify_integer_power,
    run=_fpowi,
)


def _is_normal(xp: Any, x: Array) -> Array:
    return xp.isfinite(x) & (abs(x) >= finfo(x.dtype).smallest_normal)


_TESTS: list[tuple[str, str, Formula]] = [
    ("isnan", "Whether a float is NaN.", lambda xp, x: xp.isnan(x)),
    ("isinf", "Whether a float is an infinity.", lambda xp, x: xp.isinf(x)),
    ("isfinite", "Whether a float is neither an infinity nor NaN.", lambda xp, x: xp.isfinite(x)),
    ("isnormal", "Whether a float is finite, and neither zero nor subnormal.", _is_normal),
]
for name, doc, test in _TESTS:
    # MLIR writes the flags of these among their other attributes.
    declare_test(math, name, doc, "float-like", float_meaning(test), replace(FASTMATH, syntax=""))
ROLE[math.ops["isnan"]] = "nan test"

FROM_TABLE = dict(undeclared(math))
for name, row in FROM_TABLE.items():
    run = float_meaning(widened(meaning_of(row)))
    declare_uniform(math, name, row.doc, "float-like", run, FASTMATH, operands=row.operands.split())
