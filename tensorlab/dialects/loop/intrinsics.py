"""Intrinsics: templates of target code, which run as the Python functions that `tl.implement` gives them."""

from __future__ import annotations

import re

import numpy as np

from tensorlab.dialects._implementations import implementation
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Machine, MemRefType, Op, TypeConstraint, UnsupportedError, counted, require
from tensorlab.ir.machine import Array

_NUMBERS = TypeConstraint(
    "a number or a tensor", lambda type: type.scalar.storage is not None and not isinstance(type, MemRefType)
)


def _verify(op: Op) -> None:
    holes, given = re.findall("%%?", op["template"]).count("%"), len(op.operands)
    require(holes == given, f"has {counted(given, 'operand')}, but {holes} '%' in its template. '%%' is a literal.")


def _call(machine: Machine, op: Op, *operands: Array) -> Array:
    given = implementation(op["template"])(*operands)
    if given is None:
        raise UnsupportedError(f"gives {op.result.type}, but its function returned nothing.")
    return machine.xp.asarray(given).astype(op.result.type.dtype)[()]


def _evaluate(machine: Machine, op: Op, *operands: Array) -> Array:
    function = implementation(op["template"])
    if op.results:
        if machine.xp is not np:  # Traced, it would run once, and not each time that the program does.
            raise UnsupportedError('has both an effect and a result, which JAX cannot trace. Use backend="reference".')
        return (_call(machine, op, *operands),)

    def perform(*values: Array) -> str:
        function(*values)
        return ""

    return machine.print(perform, *operands)  # Prints are the effects that every backend keeps in order.


_INTRINSIC = """A template of target code without side effects, with a % for each operand and %% for a percent sign.

It runs once `tl.implement` has given the template a function, which the `jax` backend traces."""

_EVAL = """A template of target code that runs for its effect, and is never moved or removed.

Its function, from `tl.implement`, is called with NumPy values each time that the op runs, in order with prints, and so
in every trial of `tl.check`. With a result, it runs only on `reference`."""

for _name, _doc, _result, _traits, _run in [
    ("intrinsic", _INTRINSIC, "", "pure no_fold", _call),
    ("eval", _EVAL, "?", "", _evaluate),
]:
    loop.op(
        _name,
        _doc,
        operands={"operands*": _NUMBERS},
        results={f"result{_result}": _NUMBERS},
        attrs={"template": "string"},
        traits=_traits,
        syntax="$template `(` $operands `)` attr-dict `:` functional-type($operands, results)",
        verify=_verify,
        run=_run,
    )
