"""The ops that arithmetic is made of: `arith`, `math` and `complex` on scalars, `stablehlo` on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from tensorlab.dialects._scalars import primitives
from tensorlab.dialects._scalars.primitives import require
from tensorlab.dialects._scalars.table import BY_NAME
from tensorlab.dialects.complex.counterparts import ON_NUMBERS
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.values import (
    BOOL,
    INDEX,
    UNLIMITED,
    Kind,
    Number,
    Object,
    Shape,
    Size,
    cases_of,
    describe,
    is_complex,
    is_known,
    is_natural,
    kind_of,
    limit_of,
    shape_of,
    spell,
    static,
)
from tensorlab.ir import TensorType, Type, UnsupportedError, Value, i1, index, type_of_dtype


def type_for(kind: Kind, shape: Shape) -> Type:
    return TensorType(static(shape), type_of_dtype(kind.dtype)) if shape else kind.type


class Primitives(primitives.Primitives[Value]):
    """Builds ops on values of one kind and one shape."""

    def __init__(self, code: Code, kind: Kind, shape: Shape) -> None:
        super().__init__(kind.real.type, kind.dtype.kind)
        self.code, self.kind, self.shape = code, kind, shape
        self.in_hlo, self.is_python = bool(shape), kind.weak

    def of(self, type: Type) -> Self:
        return self.__class__(self.code, BOOL if type is i1 else Kind(type.dtype), self.shape)

    def emit(self, op: str, *operands: Value, type: Type | None = None, **attrs: Any) -> Value:
        return self.code.emit(op, *operands, results=type, **attrs)

    def constant(self, number: Object) -> Value:
        return convert(self.code, number, self.kind, self.shape).value

    def value(self, x: Object) -> Value:
        """It also converts a `Number`."""
        return x if isinstance(x, Value) else self.constant(x)

    def require(self, holds: Value, message: str) -> None:
        require(self.code, holds, message)

    def __call__(self, name: str, *operands: Any) -> Value:
        if self.letter != "c":
            return super().__call__(name, *operands)
        return self._on_complex(BY_NAME[name].hlo or name, *map(self.value, operands))

    def compare(self, relation: str, a: Any, b: Any) -> Value:
        if self.letter != "c" or self.in_hlo:
            return super().compare(relation, a, b)
        return self.emit({"eq": "complex.eq", "ne": "complex.neq"}[relation], self.value(a), self.value(b))

    # The parts of complex numbers.

    @property
    def reals(self) -> Primitives:
        return Primitives(self.code, self.kind.real, self.shape)

    def part(self, name: str, z: Object) -> Value:
        """`name` is `real` or `imag`."""
        return self._on_complex(f"stablehlo.{name}", self.value(z))

    def joined(self, real: Value, imaginary: Value) -> Value:
        return self._on_complex("stablehlo.complex", real, imaginary)

    def _on_complex(self, op: str, *operands: Value) -> Value:
        if op not in ON_NUMBERS:
            raise UnsupportedError(f"complex numbers have no '{op.rpartition('.')[2]}'.")
        return self.emit(op if self.in_hlo else ON_NUMBERS[op], *operands)


# Conversions.


def convert(code: Code, x: Object, kind: Kind, shape: Shape | None = None) -> Number:
    """A number or a tensor as NumPy casts it to this kind, and then broadcasts it to this shape."""
    if is_complex(x) and kind.dtype.kind != "c":
        x = _as_real(code, x, kind)
    if is_known(x):
        number = _cast_known(x, kind)
        if shape:
            is_static = None not in static(shape)
            type: Type = TensorType(static(shape) * is_static, type_of_dtype(kind.dtype))
            constant = code.constant(number, type, "stablehlo")
            return Number(constant if is_static else _spread(code, constant, [], shape), kind, shape)
        stored = number.view(f"i{kind.dtype.itemsize}") if kind.dtype.kind == "u" else number
        return Number(code.constant(stored.item(), kind.type, "complex"), kind, limit=limit_of(number))
    for check in x.checks:
        check.require()
    if kind.dtype.kind in "iu":
        _require_range(code, x, kind)
    if x.shape:
        type = type_for(kind, x.shape)
        value = x.value if x.value.type is type else code.emit("stablehlo.convert", x.value, results=type)
    elif kind.dtype.kind == "c" and kind.dtype != x.kind.dtype:
        value = _as_complex(code, x, kind)
    else:
        value = Primitives(code, kind, ()).cast(x.value, Primitives(code, x.kind, ()))
    cast = Number(value, kind, x.shape, limit=limit_of(x) if kind.dtype == np.int64 else UNLIMITED)
    return cast if shape is None else broadcast(code, cast, shape)


def _as_real(code: Code, z: Object, kind: Kind) -> Object:
    """NumPy drops the imaginary part of its own numbers, except to tell their truth. It refuses Python's."""
    p = Primitives(code, kind_of(z), shape_of(z))
    if kind.dtype == bool:
        return bool(z) if is_known(z) else Number(p.compare("ne", z, 0), BOOL, p.shape)
    if p.kind.weak and not p.kind.cases:
        raise UnsupportedError(f"needs a real number, not {describe(z)}.")
    return z.real if is_known(z) else Number(p.part("real", z), p.kind.real, p.shape)


def _as_complex(code: Code, x: Number, kind: Kind) -> Value:
    own, p = Primitives(code, x.kind, ()), Primitives(code, kind, ())
    parts = [Number(own.part(name, x), x.kind.real) for name in ("real", "imag")] if is_complex(x) else [x, 0]
    return p.joined(*map(p.reals.value, parts))


def fits(x: Object, kind: Kind) -> bool:
    """NumPy refuses a Python integer that is out of its dtype's range."""
    if kind.dtype.kind not in "iu" or isinstance(x, np.integer | np.bool_):
        return True
    limits = np.iinfo(kind.dtype)
    return bool(limits.min - 1 < x < limits.max + 1)


def _require_range(code: Code, x: Number, kind: Kind) -> None:
    """Only a NumPy integer wraps around as it becomes another. Any other number must fit."""
    p, limits, tests = Primitives(code, x.kind, x.shape), np.iinfo(kind.dtype), []
    if p.letter == "f":
        p = Primitives(code, Kind(np.promote_types(x.kind.dtype, np.float32)), x.shape)  # The limits must be finite.
        value, low = p.value(x), p.kind.dtype.type(limits.min - 1)
        above = p.compare("gt" if int(low) < limits.min else "ge", value, low)
        tests = [above, p.compare("lt", value, float(limits.max + 1))]
    elif kind.weak or any(each.weak and (known is None or not fits(known, kind)) for each, known in cases_of(x)):
        own = np.iinfo(np.uint8 if p.letter == "b" else x.kind.dtype)
        if not is_natural(x) and max(own.min, -limit_of(x)) < limits.min:
            tests.append(p.compare("ge", x.value, limits.min))
        if min(own.max, limit_of(x)) > limits.max:
            tests.append(p.compare("le", x.value, limits.max))
    if tests:
        p.require(reduce(partial(p.logic, "and"), tests), f"a number does not fit in {kind.dtype}")


def _cast_known(x: Object, kind: Kind) -> Object:
    if not fits(x, kind) or (isinstance(x, int) and x.bit_length() > 1023):
        raise UnsupportedError(f"{x if abs(x) < 1e100 or x != x else 'the number'} does not fit in {kind.dtype}.")
    with np.errstate(all="ignore"):
        return x.astype(kind.dtype) if isinstance(x, np.generic) else kind.dtype.type(x)


def with_sign(code: Code, x: Number) -> Value:
    """A scalar as an array, a tensor or a caller holds it: unsigned if its dtype is."""
    return _resign(code, convert(code, x, Kind(x.kind.dtype)).value, type_of_dtype(x.kind.dtype))


def without_sign(code: Code, value: Value, kind: Kind) -> Number:
    return Number(_resign(code, value, kind.type), kind)


def _resign(code: Code, value: Value, type: Type) -> Value:
    if value.type is type:
        return value
    return code.create("builtin.unrealized_conversion_cast", [value], results=type).result


# Shapes.


def size_value(code: Code, size: Size) -> Value:
    return size if isinstance(size, Value) else code.constant(size, index)


def assert_sizes(code: Code, a: Size, predicate: str, b: Size, message: str) -> None:
    """The program checks a comparison of `arith.cmpi`."""
    code.cf.assert_(code.arith.cmpi(size_value(code, a), size_value(code, b), predicate=predicate), msg=message)


def same_size(code: Code, a: Size, b: Size, message: str) -> Size:
    """One of two sizes that must be equal. If they are not both known, the program checks that."""
    if code.bounds.difference(a, b) != 0:
        if isinstance(a, int) and isinstance(b, int):
            raise UnsupportedError(f"{message}.")
        assert_sizes(code, a, "eq", b, message)
    return b if isinstance(b, int) else a


def stretched(code: Code, a: Size, b: Size, message: str) -> Size:
    """The size that two sizes broadcast to. If they are not both known, the program checks that there is one."""
    if 1 in (a, b) or code.bounds.difference(a, b) == 0:
        return b if a == 1 else a
    if isinstance(a, int) and isinstance(b, int):
        raise UnsupportedError(f"{message}.")
    p = Primitives(code, INDEX, ())
    size = a if isinstance(a, int) else b if isinstance(b, int) else p("select", p.compare("eq", a, 1), b, a)
    other = a if size is b else b
    code.cf.assert_(p.logic("or", p.compare("eq", other, size), p.compare("eq", other, 1)), msg=message)
    return size


def common_shape(code: Code, operands: Sequence[Object], subject: str = "the shapes") -> Shape:
    """NumPy's broadcasting."""
    shapes = [shape for shape in map(shape_of, operands) if shape]
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    message = f"{subject} {' and '.join(map(spell, shapes))} cannot be broadcast together"
    for shape in shapes:
        for at, size in enumerate(shape, len(result) - len(shape)):
            result[at] = stretched(code, result[at], size, message)
    return tuple(result)


def shape_tensor(code: Code, shape: Shape) -> Value:
    sizes = [size_value(code, size) for size in shape]
    return code.emit("tensor.from_elements", sizes, results=TensorType((len(shape),), index))


def _spread(code: Code, tensor: Value, dims: Sequence[int], shape: Shape, given: Shape = ()) -> Value:
    type = TensorType(static(shape), tensor.type.scalar)
    if type.is_static and isinstance(tensor.type, TensorType) and tensor.type.is_static:
        return code.emit("stablehlo.broadcast_in_dim", tensor, broadcast_dimensions=dims, results=type)
    sizes = shape_tensor(code, shape)
    kept = [at for at, size in enumerate(given) if isinstance(size, Value) and not _differ(code, size, shape[dims[at]])]
    attrs = {"broadcast_dimensions": dims} | ({"known_nonexpanding_dimensions": kept} if kept else {})
    return code.emit("stablehlo.dynamic_broadcast_in_dim", tensor, sizes, results=type, **attrs)


def _differ(code: Code, a: Size, b: Size) -> bool:
    return isinstance(a, int) != isinstance(b, int) or code.bounds.difference(a, b) != 0


def broadcast(code: Code, x: Number, shape: Shape) -> Number:
    if not x.shape and shape:
        element = with_sign(code, x)
        tensor = code.emit("tensor.from_elements", element, results=TensorType((), element.type))
        return Number(_spread(code, tensor, [], shape), x.kind, shape)
    if len(x.shape) == len(shape) and not any(map(partial(_differ, code), x.shape, shape)):
        return Number(x.value, x.kind, shape)
    return Number(_spread(code, x.value, range(len(shape) - len(x.shape), len(shape)), shape, x.shape), x.kind, shape)


def reshape(code: Code, x: Number, shape: Shape) -> Number:
    """The tensor in another shape of as many elements. In the empty shape, it is a scalar."""
    value, type = x.value, TensorType(static(shape), x.value.type.scalar)
    if value.type is not type:
        dims = [axis for axis, size in enumerate(shape) if size != 1]
        if None in static(shape) and tuple(shape[axis] for axis in dims) == x.shape:  # It only gains axes.
            value = _spread(code, value, dims, shape, x.shape)
        elif None in static(shape + x.shape):
            value = code.emit("tensor.reshape", value, shape_tensor(code, shape), results=type)
        else:
            value = code.emit("stablehlo.reshape", value, results=type)
    return Number(value, x.kind, shape) if shape else without_sign(code, code.emit("tensor.extract", value), x.kind)


def transpose(code: Code, x: Number, order: Sequence[int]) -> Number:
    if list(order) == sorted(order):
        return x
    shape = tuple(x.shape[axis] for axis in order)
    value = code.emit("stablehlo.transpose", x.value, permutation=order, results=type_for(x.kind, shape))
    return Number(value, x.kind, shape)
