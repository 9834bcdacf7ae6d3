"""Conversions between integers, indices and floats."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects._elementwise import FASTMATH, OVERFLOW, PLAIN, Option, check_fastmath
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._rounding import to_float
from tensorlab.dialects.arith.dialect import arith
from tensorlab.dialects.arith.integers import SIGNED, UNSIGNED, Reading
from tensorlab.ir import (
    NO_ATTRS,
    Attribute,
    Choice,
    FloatType,
    IntegerAttr,
    Machine,
    MemRefType,
    Op,
    Type,
    TypeConstraint,
    UnsupportedError,
    VerifyError,
    as_constraint,
    i32,
    index,
    like,
)
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import bits_of


class _RoundingMode(Choice):
    """Unlike a predicate, it is held in 32 bits."""

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, IntegerAttr) and attr.type is i32 and 0 <= attr.number < len(self.cases)

    def wrap(self, value: str) -> Attribute:
        return IntegerAttr(super().wrap(value).value, i32)


_MODES = _RoundingMode(["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"])
# On these two casts, MLIR tells `fastmath<none>` from no flags at all.
_FLAGS = Option(FASTMATH.syntax, {"fastmath?": FASTMATH.attrs["fastmath"]})
_ROUNDING = Option(f"($roundingmode^)? {_FLAGS.syntax}", {"roundingmode?": _MODES, **_FLAGS.attrs})


# Meanings.


def _types(op: Op) -> tuple[Type, Type]:
    source = op.operands[0].type
    if isinstance(source, MemRefType):
        raise UnsupportedError(f"tensorlab cannot run '{op.name}' on a memref.")
    return source, op.results[0].type


def _resize(read: Reading) -> Meaning:
    def run(machine: Machine, op: Op, x: Array) -> Array:
        source, target = _types(op)
        return integers(target).wrap(read(integers(source), x))

    return run


def _truncate(machine: Machine, op: Op, x: Array) -> Array:
    source, target = map(integers, _types(op))
    result = target.wrap(x)
    if op.attrs is not NO_ATTRS:
        for flag, read in ("nsw", SIGNED), ("nuw", UNSIGNED):
            if flag in op["overflowFlags"]:
                changed = read(target, result) != read(source, x)
                machine.poison_if(changed, f"changes the value {{}}, although it is marked {flag}.", x)
    return result


def _to_float(read: Reading) -> Meaning:
    return lambda machine, op, x: to_float(machine.xp, read(integers(op.operands[0].type), x), op.results[0].type.dtype)


def _to_integer(machine: Machine, op: Op, x: Array, *, signed: bool) -> Array:
    type = op.results[0].type
    ints = integers(type)
    whole = machine.xp.trunc(x if x.dtype.itemsize >= 4 else x.astype(np.float32))  # The limits must be finite.
    lowest = float(ints.lowest) if signed else 0.0
    fits = (whole >= lowest) & (whole < lowest + 2.0**ints.width)
    machine.poison_if(~fits, "converts {}, which does not fit in {}.", x, type.scalar)
    return ints.wrap(whole.astype(ints.signed_dtype if signed else ints.unsigned_dtype))


def convert_float(machine: Machine, op: Op, x: Array) -> Array:
    dtype = op.results[0].type.dtype
    if op.attrs is NO_ATTRS:
        return to_float(machine.xp, x, dtype)
    mode = op["roundingmode"] if "roundingmode" in op.attrs else "to_nearest_even"
    result = to_float(machine.xp, x, dtype) if mode == "to_nearest_even" else _rounded(machine.xp, x, dtype, mode)
    check_fastmath(machine, op, x, result)
    return result


def _rounded(xp: Any, x: Array, dtype: np.dtype[Any], mode: str) -> Array:
    """The result is the nearest float or its neighbour, and the bits of neighbouring magnitudes differ by one."""
    size, negative = abs(x), xp.signbit(x)
    nearest = to_float(xp, size, dtype)
    below = (bits_of(nearest) - (nearest.astype(x.dtype) > size)).view(dtype)
    above = (bits_of(nearest) + (nearest.astype(x.dtype) < size)).view(dtype)
    if mode == "to_nearest_away":
        result = choose(xp, size - below.astype(x.dtype) == above.astype(x.dtype) - size, above, nearest)
    else:
        result = below if mode == "toward_zero" else choose(xp, negative == (mode == "downward"), above, below)
    return choose(xp, negative, -result, result)


def bitcast(machine: Machine, op: Op, x: Array) -> Array:
    source, target = _types(op)
    bits = bits_of(x) if isinstance(source.scalar, FloatType) else integers(source).unsigned(x)
    return bits.view(target.dtype) if isinstance(target.scalar, FloatType) else integers(target).wrap(bits)


# Declarations.

Relation = tuple[Callable[[Any, Any], bool], str]
"""What must hold between the two element types, and how to ask for it."""

_ANY: Relation = lambda source, target: True, ""
_WIDER: Relation = lambda source, target: target.width > source.width, "a wider result"
_NARROWER: Relation = lambda source, target: target.width < source.width, "a narrower result"
_AS_WIDE: Relation = lambda source, target: target.width == source.width, "a result of the same width"
_ONE_INDEX: Relation = lambda source, target: (source is index) != (target is index), "index on exactly one side"


def _verify(relation: Relation, op: Op) -> None:
    (holds, wanted), source, target = relation, op.operands[0].type, op.result.type
    if source.with_scalar(target.scalar) is not target:
        raise VerifyError(f"changes only the type of the elements, so it cannot turn {source} into {target}.")
    if not holds(source.scalar, target.scalar):
        raise VerifyError(f"needs {wanted}, so it cannot turn {source} into {target}.")


def _in_any_container(elements: str) -> TypeConstraint:
    element = as_constraint(elements)
    return TypeConstraint(
        f"{element.description}, or a tensor or memref of them", lambda type: element.accepts(type.scalar)
    )


_INTEGER, _FLOAT = like(as_constraint("signless")), as_constraint("float-like")
_SIZE, _BITS = _in_any_container("signless | index"), _in_any_container("signless | float")
_to_signed, _to_unsigned = partial(_to_integer, signed=True), partial(_to_integer, signed=False)

_CASTS: list[tuple[str, str, TypeConstraint, TypeConstraint, Relation, Meaning, Option]] = [
    ("extsi", "Widens a signed integer.", _INTEGER, _INTEGER, _WIDER, _resize(SIGNED), PLAIN),
    ("extui", "Widens an unsigned integer.", _INTEGER, _INTEGER, _WIDER, _resize(UNSIGNED), PLAIN),
    ("trunci", "Keeps the low bits of an integer.", _INTEGER, _INTEGER, _NARROWER, _truncate, OVERFLOW),
    ("index_cast", "Converts to or from index, as signed.", _SIZE, _SIZE, _ONE_INDEX, _resize(SIGNED), PLAIN),
    ("index_castui", "Converts to or from index, as unsigned.", _SIZE, _SIZE, _ONE_INDEX, _resize(UNSIGNED), PLAIN),
    ("extf", "Widens a float.", _FLOAT, _FLOAT, _WIDER, convert_float, _FLAGS),
    ("truncf", "Rounds a float to a narrower type.", _FLOAT, _FLOAT, _NARROWER, convert_float, _ROUNDING),
    ("sitofp", "The float nearest to a signed integer.", _INTEGER, _FLOAT, _ANY, _to_float(SIGNED), PLAIN),
    ("uitofp", "The float nearest to an unsigned integer.", _INTEGER, _FLOAT, _ANY, _to_float(UNSIGNED), PLAIN),
    ("fptosi", "A float's whole part as a signed integer, or poison.", _FLOAT, _INTEGER, _ANY, _to_signed, PLAIN),
    ("fptoui", "A float's whole part as an unsigned integer, or poison.", _FLOAT, _INTEGER, _ANY, _to_unsigned, PLAIN),
    ("bitcast", "Reads the same bits as another type.", _BITS, _BITS, _AS_WIDE, bitcast, PLAIN),
]
for name, doc, source, target, relation, run, option in _CASTS:
    arith.op(
        name,
        doc,
        operands={"in": source},
        results={"out": target},
        attrs=option.attrs,
        defaults=option.defaults,
        traits="pure elementwise cast format_dependent" if name == "bitcast" else "pure elementwise cast",
        syntax=f"$in {option.syntax} attr-dict `:` type($in) `to` type($out)",
        verify=partial(_verify, relation),
        run=run,
    )
