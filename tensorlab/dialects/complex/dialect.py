"""The dialect itself, and the ops that make a complex number or take one apart."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects._elementwise import FASTMATH, float_meaning
from tensorlab.dialects._scalars.row import Formula
from tensorlab.ir import (
    ArrayAttr,
    Builder,
    ComplexType,
    Dialect,
    FloatAttr,
    FloatType,
    IntegerAttr,
    Machine,
    Op,
    Type,
    TypeConstraint,
    Value,
    listed,
    number_attr,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.rewrite import rule

dialect = Dialect("complex", "Arithmetic on single complex numbers.")
dialect.is_partial = True

COMPLEX = TypeConstraint(
    "a complex number of floats", lambda type: isinstance(type, ComplexType) and isinstance(type.part, FloatType)
)


def part_of(value: Value) -> Type:
    assert isinstance(value.type, ComplexType)
    return value.type.part


def from_parts(real: Array, imaginary: Array) -> Array:
    """`real + 1j * imaginary` would make a NaN of an infinity, and lose the sign of a zero."""
    if isinstance(real, np.generic | np.ndarray) and isinstance(imaginary, np.generic | np.ndarray):
        return np.stack([real, imaginary], -1).view(f"c{2 * real.dtype.itemsize}")[..., 0][()]
    from jax import lax

    return lax.complex(real, imaginary)


def _create(machine: Machine, op: Op, real: Array, imaginary: Array) -> Array:
    held = np.finfo(op.result.type.dtype).dtype
    return from_parts(real.astype(held), imaginary.astype(held))


def _verify_parts(op: Op, types: tuple[Type | None, ...]) -> None:
    part = part_of(op.result)
    require(types == (part, part), f"needs two parts of type {part}, not {listed(types)}.")


def _verify_constant(op: Op) -> None:
    value = op.attrs["value"]
    assert isinstance(value, ArrayAttr)
    _verify_parts(op, tuple(each.type if isinstance(each, FloatAttr | IntegerAttr) else None for each in value.items))


dialect.op(
    "constant",
    "A complex number that is known before the program runs.",
    results={"complex": "complex"},
    attrs={"value": "array"},
    traits="constant",
    syntax="$value attr-dict `:` type($complex)",
    verify=_verify_constant,
    run=lambda machine, op: op.result.type.dtype.type(complex(*op["value"])),
)
dialect.op(
    "create",
    "The complex number with this real part and this imaginary part.",
    operands={"real": "float", "imaginary": "float"},
    results={"complex": COMPLEX},
    traits="pure elementwise",
    syntax="$real `,` $imaginary attr-dict `:` type($complex)",
    infer=lambda op: ComplexType(op.operands[0].type),
    verify=lambda op: _verify_parts(op, types_of(op.operands)),
    run=_create,
)

_MEASURES: list[tuple[str, str, Formula]] = [
    ("re", "The real part.", lambda xp, z: xp.real(z)),
    ("im", "The imaginary part.", lambda xp, z: xp.imag(z)),
    ("abs", "The distance from zero.", lambda xp, z: xp.hypot(xp.real(z), xp.imag(z))),
    ("angle", "The angle from the positive real axis, in radians.", lambda xp, z: xp.arctan2(xp.imag(z), xp.real(z))),
]
for name, doc, measure in _MEASURES:
    dialect.op(
        name,
        doc,
        operands={"complex": COMPLEX},
        results={"result": "float"},
        attrs=FASTMATH.attrs,
        defaults=FASTMATH.defaults,
        traits="pure elementwise",
        syntax=f"$complex {FASTMATH.syntax} attr-dict `:` type($complex)",
        infer=lambda op: part_of(op.operands[0]),
        run=float_meaning(measure),
    )


def _width(type: Type) -> int:
    return 2 * _width(type.part) if isinstance(type, ComplexType) else getattr(type, "width", 0)


def _verify_bitcast(op: Op) -> None:
    source, target = op.operands[0].type, op.result.type
    if source is not target:
        has_one_complex = isinstance(source, ComplexType) != isinstance(target, ComplexType)
        require(has_one_complex, f"needs a complex type on exactly one side, not {source} and {target}.")
        require(_width(source) == _width(target), f"needs types of one width, not {source} and {target}.")


def _bitcast(machine: Machine, op: Op, x: Array) -> Array:
    """The real part is in the low bits."""
    xp, dtype = machine.xp, op.result.type.dtype
    if dtype == x.dtype:
        return x
    if dtype.kind == "c":
        return from_parts(*xp.moveaxis(xp.stack([x], -1).view(np.finfo(dtype).dtype), -1, 0))
    return xp.stack([xp.real(x), xp.imag(x)], -1).view(dtype)[..., 0][()]


dialect.op(
    "bitcast",
    "Reads the bits of a complex number as one wider number, or the other way round.",
    operands={"operand": "complex | integer | float"},
    results={"result": "complex | integer | float"},
    traits="pure elementwise cast format_dependent",
    syntax="$operand attr-dict `:` type($operand) `to` type($result)",
    verify=_verify_bitcast,
    run=_bitcast,
)


def _make_constant(builder: Builder, value: Array, type: Type) -> Value | None:
    if not isinstance(type, ComplexType):
        return None
    parts = ArrayAttr(tuple(number_attr(part, type.part) for part in (np.real(value), np.imag(value))))
    return builder.create("complex.constant", attrs={"value": parts}, results=type).result


dialect.make_constant = _make_constant
PART_RULES = [rule("complex.re(complex.create(x, _)) -> x"), rule("complex.im(complex.create(_, y)) -> y")]
dialect.rules += [*PART_RULES, rule("complex.create(complex.re(z), complex.im(z)) -> z")]
