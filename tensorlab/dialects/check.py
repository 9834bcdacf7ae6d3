"""The `check` dialect: the assertions with which StableHLO's own test programs state what they should compute."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from tensorlab.ir import Dialect, IntegerType, Machine, Op, require
from tensorlab.ir.attr_kinds import Number
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo

check = Dialect("check", "Assertions about tensors, as in StableHLO's tests. One that fails raises RunError.")
check.is_partial = True
check.left_out = ("expect_true", "expect_false", "expect_all_true")  # IREE has a dialect of the same name.

TOLERANCE = 1e-4


def _expect(machine: Machine, agree: Array, got: Array, wanted: Array) -> None:
    """Any two NaNs agree."""
    wrong = machine.xp.ravel(~(agree | ((got != got) & (wanted != wanted))))
    if wrong.size:
        first = machine.xp.argmax(wrong)
        details = (machine.xp.ravel(each)[first] for each in (got, wanted))
        machine.fail_if(wrong, "got {} where {} was expected, at element {}.", *details, first)


def _for_each_part(expect: Callable[..., None], machine: Machine, got: Array, wanted: Array, **bounds: float) -> None:
    """Complex numbers are compared part by part. Integers must be equal."""
    require(got.shape == wanted.shape and got.dtype == wanted.dtype, "needs two tensors of one type.")
    compare = _expect_equal if got.dtype.kind in "biu" else partial(expect, **bounds)
    for pair in [(got.real, wanted.real), (got.imag, wanted.imag)] if got.dtype.kind == "c" else [(got, wanted)]:
        compare(machine, *map(machine.xp.asarray, pair))


def _expect_equal(machine: Machine, got: Array, wanted: Array) -> None:
    _expect(machine, got == wanted, got, wanted)


def _expect_near(machine: Machine, got: Array, wanted: Array, tolerance: float = TOLERANCE) -> None:
    a, b = (x if x.dtype.itemsize >= 4 else x.astype(np.float32) for x in (got, wanted))
    _expect(machine, (a == b) | (abs(a - b) <= tolerance), got, wanted)


def _expect_close(machine: Machine, got: Array, wanted: Array, least: int = 0, most: int = 3) -> None:
    """The distance is how many floats lie from one up to the other. Infinities must be equal."""
    xp, unsigned = machine.xp, np.dtype(f"u{got.dtype.itemsize}")
    magnitude, largest = unsigned.type((1 << (finfo(got.dtype).bits - 1)) - 1), np.iinfo(unsigned).max
    a, b = (x.view(unsigned) & magnitude for x in (got, wanted))
    distance = xp.where((got < 0) == (wanted < 0), xp.maximum(a, b) - xp.minimum(a, b), a + b)
    within = (distance >= unsigned.type(min(least, largest))) & (distance <= unsigned.type(min(most, largest)))
    _expect(machine, xp.where(xp.isfinite(got) & xp.isfinite(wanted), within, got == wanted), got, wanted)


_EQUAL, _NEAR, _CLOSE = (partial(_for_each_part, each) for each in (_expect_equal, _expect_near, _expect_close))

FROM_CUSTOM_CALLS = {
    "check.expect_eq": _EQUAL,
    "check.expect_almost_eq": partial(_NEAR, tolerance=1e-3),
    "check.expect_close": _CLOSE,
}
"""The same checks, where a program makes them through `stablehlo.custom_call`."""


def _verify_constant(op: Op) -> None:
    stated = op.attrs["value"].type  # type: ignore[attr-defined]
    require(op["lhs"].type is stated, f"compares a {op['lhs'].type} with a constant of type {stated}.")


_of_two = partial(check.op, operands={"lhs": "tensor", "rhs": "tensor"}, traits="same_type")
_against_constant = partial(check.op, operands={"lhs": "tensor"}, verify=_verify_constant)
_TOLERANCE = "(`,` `tolerance` `=` $tolerance^)?"
_ULPS = Number(IntegerType(64, "u"))

_of_two(
    "expect_eq",
    "Fails unless two tensors are equal.",
    syntax="$lhs `,` $rhs attr-dict `:` type($lhs)",
    run=lambda machine, op, got, wanted: _EQUAL(machine, got, wanted),
)
_against_constant(
    "expect_eq_const",
    "Fails unless a tensor equals a constant.",
    attrs={"value": "dense"},
    syntax="$lhs `,` $value attr-dict",
    run=lambda machine, op, got: _EQUAL(machine, got, op["value"]),
)
_of_two(
    "expect_almost_eq",
    "Fails if two tensors differ anywhere by more than a tolerance.",
    attrs={"tolerance": "f64"},
    defaults={"tolerance": TOLERANCE},
    syntax=f"$lhs `,` $rhs {_TOLERANCE} attr-dict `:` type($lhs)",
    run=lambda machine, op, got, wanted: _NEAR(machine, got, wanted, tolerance=float(op["tolerance"])),
)
_against_constant(
    "expect_almost_eq_const",
    "Fails if a tensor differs anywhere from a constant by more than a tolerance.",
    attrs={"value": "dense", "tolerance": "f64"},
    defaults={"tolerance": TOLERANCE},
    syntax=f"$lhs `,` $value {_TOLERANCE} attr-dict",
    run=lambda machine, op, got: _NEAR(machine, got, op["value"], tolerance=float(op["tolerance"])),
)
_of_two(
    "expect_close",
    "Fails unless each float lies within a range of units in the last place from the one expected.",
    attrs={"min_ulp_difference": _ULPS, "max_ulp_difference": _ULPS},
    defaults={"min_ulp_difference": 0, "max_ulp_difference": 1},
    syntax="$lhs `,` $rhs (`,` `max_ulp_difference` `=` $max_ulp_difference^)? attr-dict `:` type($lhs) `,` type($rhs)",
    run=lambda machine, op, *pair: _CLOSE(
        machine, *pair, least=op["min_ulp_difference"], most=op["max_ulp_difference"]
    ),
)
