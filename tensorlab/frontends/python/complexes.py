"""The parts of complex numbers and arrays, and the module `cmath`."""

from __future__ import annotations

import cmath
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.frontends.python.arithmetic import apply_operator, apply_ufunc
from tensorlab.frontends.python.arrays import astype, full_like
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives, common_shape, convert
from tensorlab.frontends.python.values import (
    BOOL,
    COMPLEX,
    FLOAT,
    IEEE,
    Kind,
    Number,
    Object,
    View,
    describe,
    is_array,
    is_complex,
    is_known,
    kind_of,
    shape_of,
)
from tensorlab.frontends.python.varying import elementwise, varies
from tensorlab.frontends.python.views import in_memory, put, read, read_scalar
from tensorlab.ir import UnsupportedError

PARTS = ("real", "imag")


def _zero(kind: Kind) -> Object:
    return kind.example if kind.weak else kind.dtype.type(0)


def part_of(name: str, code: Code, z: Object) -> Object:
    if not is_complex(z):
        return z if name == "real" else full_like(code, z, 0) if is_array(z) else _zero(kind_of(z))
    if varies(code, z):
        return elementwise(code, partial(part_of, name, code), z)
    p = Primitives(code, kind_of(z), shape_of(z))
    return Number(p.part(name, read(code, z)), p.kind.real, p.shape)


def view_of_part(name: str, code: Code, z: Object) -> Object:
    """`z.real` or `z.imag`. Of an array, it is a copy that stands for NumPy's view."""
    found = part_of(name, code, z)
    if isinstance(z, View) and z.axes and is_complex(z):
        found = in_memory(code, found)
        code.note_copy(z.buffer, found.buffer, is_shared=True, is_view=True)
    return found


def with_part(name: str, code: Code, z: Object, x: Object) -> Object:
    """What `z` holds once one of its parts has been assigned."""
    if not is_complex(z) and name == "imag":
        raise UnsupportedError(f"{describe(z)} has no imaginary part to assign.")
    if not is_complex(z):
        return x
    if varies(code, z, x):
        return elementwise(code, partial(with_part, name, code), z, x)
    p = Primitives(code, kind_of(z), common_shape(code, [z, x]))
    parts = (p.reals.value(read(code, x)) if each == name else p.part(each, read(code, z)) for each in PARTS)
    return Number(p.joined(*parts), p.kind, p.shape)


def fill_gaps(code: Code, z: Object) -> None:
    """An element is written whole, so an array that is set a part at a time must start with some value."""
    if isinstance(z, View) and is_complex(z) and z.buffer.has_gaps:
        code.prefill(z.buffer.memref, partial(put, code, z.buffer.whole, 0))


def _angle(code: Code, z: Object, deg: Object = False) -> Object:
    angle = apply_ufunc(code, np.arctan2, part_of("imag", code, z), part_of("real", code, z))
    if not isinstance(deg, bool):
        return NotImplemented
    return apply_ufunc(code, np.multiply, angle, 180 / np.pi) if deg else angle


def _conjugate(code: Code, z: Object) -> Object:
    """As a method, it leaves a real array, and the type of a number of Python's, as they are."""
    if not is_complex(z):
        return z
    result = apply_ufunc(code, np.conjugate, z)
    return result if not kind_of(z).weak else complex(result) if is_known(result) else replace(result, kind=COMPLEX)


# Python's own.


def _number(code: Code, x: Object, kind: Kind) -> Number:
    return convert(code, read_scalar(code, x), kind)


def new_complex(code: Code, real: Object = 0.0, imag: Object = 0.0) -> Object:
    if is_complex(real) or is_complex(imag):
        a, b = (_number(code, x, COMPLEX) for x in (real, imag))
        if is_known(imag) and imag == 0:
            return a
        real = apply_operator(code, operator.sub, part_of("real", code, a), part_of("imag", code, b))
        imag = apply_operator(code, operator.add, part_of("imag", code, a), part_of("real", code, b))
    return Number(Primitives(code, COMPLEX, ()).joined(*(_number(code, x, FLOAT).value for x in (real, imag))), COMPLEX)


_POLES: dict[np.ufunc, list[complex]] = {np.log: [0], np.log10: [0], np.arctan: [1j, -1j], np.arctanh: [1, -1]}
"""Where `cmath` raises `ValueError`, and NumPy gives an infinity."""
_RESULTS = {"b": BOOL, "f": IEEE, "c": replace(COMPLEX, is_ieee=True)}


def _cmath(ufunc: np.ufunc, code: Code, z: Object) -> Number:
    z = _number(code, z, Kind(COMPLEX.dtype))
    for pole in _POLES.get(ufunc, ()):
        is_inside = apply_ufunc(code, np.not_equal, z, pole)
        code.cf.assert_(is_inside.value, msg="a number is outside the domain of a function of floats")
    result: Number = apply_ufunc(code, ufunc, z)
    return replace(result, kind=_RESULTS[result.kind.dtype.kind])


def _log(code: Code, z: Object, base: Object = None) -> Object:
    logarithm = _cmath(np.log, code, z)
    if base is None:
        return logarithm
    operands = [replace(each, kind=COMPLEX) for each in (logarithm, _cmath(np.log, code, base))]  # A base of 1 raises.
    return apply_operator(code, operator.truediv, *operands)


def _phase(code: Code, z: Object) -> Object:
    return replace(_angle(code, _number(code, z, COMPLEX)), kind=IEEE)


def _rect(code: Code, r: Object, phi: Object) -> Object:
    r, phi = (_number(code, x, FLOAT) for x in (r, phi))
    return new_complex(code, *(apply_ufunc(code, np.multiply, r, apply_ufunc(code, f, phi)) for f in (np.cos, np.sin)))


_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

CMATH: dict[Object, Callable[..., Object]] = {
    **{getattr(cmath, f"a{name}"): partial(_cmath, getattr(np, f"arc{name}")) for name in _CIRCULAR},
    **{
        getattr(cmath, name): partial(_cmath, getattr(np, name))
        for name in (*_CIRCULAR, "exp", "isfinite", "isinf", "isnan", "log10", "sqrt")
    },
    cmath.log: _log,
    cmath.phase: _phase,
    cmath.polar: lambda code, z: (_cmath(np.absolute, code, z), _phase(code, z)),
    cmath.rect: _rect,
}

ON_PARTS: dict[Object, Callable[..., Object]] = {
    np.angle: _angle,
    np.imag: partial(view_of_part, "imag"),
    np.iscomplex: lambda code, x: astype(code, part_of("imag", code, x), bool),
    np.iscomplexobj: lambda code, x: is_complex(x),
    np.isreal: lambda code, x: apply_ufunc(code, np.equal, part_of("imag", code, x), 0),
    np.isrealobj: lambda code, x: not is_complex(x),
    np.ndarray.conj: _conjugate,
    np.ndarray.conjugate: _conjugate,
    np.real: partial(view_of_part, "real"),
}
