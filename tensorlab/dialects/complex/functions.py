"""Functions of complex numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.dialects._elementwise import BINARY, FASTMATH, check_fastmath, declare_uniform, float_meaning
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._scalars.row import Formula
from tensorlab.dialects._scalars.table import BY_NAME, meaning_of
from tensorlab.dialects.complex.dialect import COMPLEX, dialect, from_parts
from tensorlab.ir import Machine, Op, listed, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.rewrite import rule

_UNARY = ("complex",)
_AS_ON_FLOATS = ("sqrt", "rsqrt", "exp", "expm1", "log", "sin", "cos", "tan", "tanh")
"""The rows of the table of scalar functions whose meanings hold for complex numbers too."""


def _sign(xp: Any, z: Array) -> Array:
    x, y = xp.real(z), xp.imag(z)
    size = xp.hypot(x, y)
    return choose(xp, size == 0, z, from_parts(x / size, y / size))


def _log1p(xp: Any, z: Array) -> Array:
    """Near zero, `1 + z` would round away the real part."""
    x, y = xp.real(z), xp.imag(z)
    size = choose(xp, abs(z) < 0.5, xp.log1p(x * (x + 2) + y * y) / 2, xp.log(xp.hypot(x + 1, y)))
    return from_parts(size, xp.arctan2(y, x + 1))


def _atan2(xp: Any, y: Array, x: Array) -> Array:
    i = x.dtype.type(1j)
    return -i * xp.log((x + i * y) / xp.sqrt(x * x + y * y))


_FUNCTIONS: list[tuple[str, str, tuple[str, ...], Formula]] = [
    ("add", "Adds two complex numbers.", BINARY, lambda xp, a, b: a + b),
    ("sub", "Subtracts the second complex number from the first.", BINARY, lambda xp, a, b: a - b),
    ("mul", "Multiplies two complex numbers.", BINARY, lambda xp, a, b: a * b),
    ("div", "Divides the first complex number by the second.", BINARY, lambda xp, a, b: a / b),
    ("pow", "Raises a complex number to a complex power.", BINARY, lambda xp, a, b: xp.power(a, b)),
    ("atan2", "-i log((x + iy) / sqrt(x^2 + y^2)), where y is the first operand.", BINARY, _atan2),
    ("neg", "Flips the signs of both parts.", _UNARY, lambda xp, z: -z),
    ("conj", "Flips the sign of the imaginary part.", _UNARY, lambda xp, z: xp.conj(z)),
    ("sign", "The number of size 1 at the same angle, or zero for zero.", _UNARY, _sign),
    ("log1p", "log(1 + z), accurate near zero.", _UNARY, _log1p),
    *((name, BY_NAME[name].doc, _UNARY, meaning_of(BY_NAME[name])) for name in _AS_ON_FLOATS),
]
for name, doc, operands, formula in _FUNCTIONS:
    declare_uniform(dialect, name, doc, COMPLEX, float_meaning(formula), FASTMATH, operands=operands)


def _integer_power(machine: Machine, op: Op, base: Array, exponent: Array) -> Array:
    count = integers(op.operands[1].type).signed(exponent)
    result = machine.xp.power(base, count.astype(np.finfo(base.dtype).dtype))
    check_fastmath(machine, op, base, result)
    return result


dialect.op(
    "powi",
    "Raises a complex number to a power that is a signed integer.",
    operands={"lhs": COMPLEX, "rhs": "signless"},
    results={"result": COMPLEX},
    attrs={"fastmath?": FASTMATH.attrs["fastmath"]},  # Here MLIR tells `fastmath<none>` from no flags at all.
    traits="pure elementwise",
    syntax=f"$lhs `,` $rhs {FASTMATH.syntax} attr-dict `:` type($lhs) `,` type($rhs)",
    infer=lambda op: op.operands[0].type,
    run=_integer_power,
)


def _verify_comparison(op: Op) -> None:
    types = types_of(op.operands)
    require(types[0] is types[1], f"needs operands of one type, but has {listed(types)}.")


for name, doc, run in [
    ("eq", "Whether two complex numbers are equal in both parts.", lambda machine, op, a, b: a == b),
    ("neq", "Whether two complex numbers differ in either part.", lambda machine, op, a, b: a != b),
]:
    dialect.op(
        name,
        doc,
        operands=dict.fromkeys(BINARY, COMPLEX),
        results={"result": "i1"},
        traits="pure elementwise commutative",
        syntax="$lhs `,` $rhs attr-dict `:` type($lhs)",
        verify=_verify_comparison,
        run=run,
    )

dialect.rules += [rule("complex.neg(complex.neg(z)) -> z"), rule("complex.conj(complex.conj(z)) -> z")]
