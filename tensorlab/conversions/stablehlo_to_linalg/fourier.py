"""Fourier transforms of any length, one axis at a time.

A length with small factors takes a pass for each factor, in Stockham's arrangement, which needs no reordering. Any
other becomes a convolution of such a length, by Bluestein's algorithm.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import add

from tensorlab.conversions.building import TensorRule
from tensorlab.conversions.stablehlo_to_linalg.elementwise import with_elements
from tensorlab.conversions.stablehlo_to_linalg.imperative import Array, Code, Number, Scalar, threads_for
from tensorlab.conversions.stablehlo_to_linalg.layout import swapped
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.loop.dialect import VECTORIZE
from tensorlab.dialects.tensor.sizes import cast_to
from tensorlab.ir import ComplexType, Op, Value, f64
from tensorlab.rewrite import Rewriter

_RADICES = 8, 4, 2, 3, 5, 7, 11, 13


def _fft(builder: Rewriter, op: Op) -> Value:
    """A real transform is a complex one, of which half is kept or given."""
    code, (x,), kind, lengths = Code(builder), op.operands, op["fft_type"], op["fft_length"]
    type, sign = x.type.scalar, 1 if kind.startswith("I") else -1
    type = type if isinstance(type, ComplexType) else ComplexType(type)
    x, axes = with_elements(builder, x, type), range(-len(lengths), 0)
    for axis, length in [*zip(axes, lengths, strict=True)][::sign]:
        x = swapped(builder, x, axis)
        x = _transformed(code, _mirrored(code, x, length) if (kind, axis) == ("IRFFT", -1) else x, length, sign)
        if (kind, axis) == ("RFFT", -1):
            x = code.generated(type, [*code.shape(x)[:-1], length and length // 2 + 1], partial(_element, code, x))
        x = swapped(builder, x, axis)
    if sign > 0:
        x = code.generated(type, code.shape(x), partial(_mean, code, x, math.prod(lengths)))
    return cast_to(builder, with_elements(builder, x, op.result.type.scalar), op.result.type)


def _element(code: Code, x: Value, *at: Number) -> Number:
    return code.element(x, at)


def _mean(code: Code, x: Value, terms: int, *at: Number) -> Number:
    return _scaled(code.element(x, at), 1 / max(terms, 1))


def _mirrored(code: Code, half: Value, length: int) -> Value:
    """The whole spectrum of real numbers."""

    def element(*at: Number) -> Number:
        x = code.element(half, [*at[:-1], code.min(at[-1], length - at[-1])])
        return code.where(at[-1] > length // 2, x.conjugate(), x)

    return code.generated(half.type.scalar, [*code.shape(half)[:-1], length], element)


def _radices(length: int) -> list[int] | None:
    """The factors, if they are all small."""
    found: list[int] = []
    for radix in _RADICES:
        while length > 1 and length % radix == 0:
            found, length = [*found, radix], length // radix
    return found if length <= 1 else None


def _transformed(code: Code, x: Value, length: int, sign: int) -> Value:
    """Along the last axis. `sign` is that of the exponent."""
    x = cast_to(code.builder, x, shaped(x).with_shape([*shaped(x).shape[:-1], length]))
    if (radices := _radices(length)) is None:
        return _as_convolution(code, x, length, sign)
    if not radices:
        return x
    type, rows = x.type.scalar, code.copy("spectrum", x)
    turns = length // min(radices[:-1], default=length)
    roots = code.copy("roots", code.generated(type, [turns], lambda k: _root(code, sign * k, length)))
    with code.routine("fft"):
        for at in code.each(rows.shape[:-1], *threads_for(*rows.shape, len(radices))):
            row, spares = rows.part(at), [code.array("spare", type, [length]) for _ in radices[1:3]]
            places = [row, *(spares[n % 2] for n in range(len(radices) - 1)), row]
            for n, radix in enumerate(radices):
                _pass(code, places[n], places[n + 1], roots, radix, math.prod(radices[:n]), sign)
    return code.tensor(rows)


def _root(code: Code, k: Scalar, n: int) -> Number:
    """`exp(2 pi i k / n)`, in 64 bits."""
    angle = k.astype(f64) * (2 * math.pi / n)
    return code.apply("complex.create", code.apply("math.cos", angle), code.apply("math.sin", angle))


def _pass(code: Code, source: Array, target: Array, roots: Array, radix: int, stride: int, sign: int) -> None:
    """Splits each of `stride` interleaved transforms into `radix` shorter ones. The lanes take the longer loop."""
    length = source.shape[0] // (radix * stride)
    in_lanes = stride < min(length, 8)

    def butterfly(p: Number, q: Number, twiddles: Sequence[Number]) -> None:
        ys = _small_transform([source[q + stride * (p + k * length)] for k in range(radix)], sign)
        for k, y in enumerate(ys):
            target[q + stride * (radix * p + k)] = y * twiddles[k - 1] if k and twiddles else y

    def powers(p: Number) -> list[Number]:
        found = [roots[p * stride]] if length > 1 else []
        while 0 < len(found) < radix - 1:
            found.append(found[len(found) // 2] * found[(len(found) - 1) // 2])
        return found

    if in_lanes:
        for q in code.range("q", 0, stride):
            for p in code.range("p", 0, length, 1, VECTORIZE, *threads_for(source.shape[0] // stride)):
                butterfly(p, q, powers(p))
    else:
        marks = threads_for(source.shape[0])
        for p in code.range("p", 0, length, 1, *marks * (length > 1)):
            twiddles = powers(p)
            for q in code.range("q", 0, stride, 1, VECTORIZE, *marks * (length == 1)):
                butterfly(p, q, twiddles)


def _small_transform(xs: Sequence[Number], sign: int) -> list[Number]:
    """Written out: by halves if the length is even, and otherwise by pairs of terms with conjugate factors."""
    n = len(xs)
    if n % 2 == 0:
        evens, odds = _small_transform(xs[::2], sign), _small_transform(xs[1::2], sign)
        turned = [_turned(x, sign * k / n) for k, x in enumerate(odds)]
        pairs = [*zip(evens, turned, strict=True)]
        return [*(a + b for a, b in pairs), *(a - b for a, b in pairs)]
    half = range(1, n // 2 + 1)
    sums, differences = {k: xs[k] + xs[-k] for k in half}, {k: xs[k] - xs[-k] for k in half}
    ys = [reduce(add, sums.values(), xs[0])] * n
    for j in half:
        factors = {k: cmath.rect(1, 2 * math.pi * (j * k % n) / n) for k in half}
        even = reduce(add, (_scaled(sums[k], factors[k].real) for k in half), xs[0])
        odd = _turned(reduce(add, (_scaled(differences[k], factors[k].imag) for k in half)), sign / 4)
        ys[j], ys[-j] = even + odd, even - odd
    return ys


def _scaled(x: Scalar, factor: float) -> Number:
    return x.code.apply("complex.create", *(part * factor for part in x.parts))


def _turned(x: Scalar, turn: float) -> Number:
    """By a fraction of the circle. A quarter needs no product."""
    if abs(turn) != 0.25:
        return x * cmath.rect(1, 2 * math.pi * turn) if turn else x
    real, imaginary = x.parts
    return x.code.apply("complex.create", *((-imaginary, real) if turn > 0 else (imaginary, -real)))


def _as_convolution(code: Code, x: Value, length: int, sign: int) -> Value:
    """Since `2 j k = j² + k² - (k - j)²`, it is a convolution with a chirp, between two products with that."""
    type, (*stack, _) = x.type.scalar, code.shape(x)
    size = min(factor << ((2 * length - 2) // factor).bit_length() for factor in (1, 3, 5))
    chirp = code.generated(
        type, [length], lambda k: _root(code, sign * code.apply("arith.remui", k * k, 2 * length), 2 * length)
    )

    def padded(*at: Number) -> Number:
        j = code.min(at[-1], length - 1)
        return code.where(at[-1] < length, code.element(x, [*at[:-1], j]) * code.element(chirp, [j]), 0)

    def wrapped(j: Number) -> Number:
        """What lies between its two ends meets only the padding."""
        return _scaled(code.element(chirp, [code.min(code.min(j, size - j), length - 1)]).conjugate(), 1 / size)

    def times(a: Value, b: Value, *at: Number) -> Number:
        return code.element(a, at) * code.element(b, at[-1:])

    signal, kernel = (
        _transformed(code, code.generated(type, shape, element), size, -1)
        for shape, element in (([*stack, size], padded), ([size], wrapped))
    )
    convolved = _transformed(code, code.generated(type, [*stack, size], partial(times, signal, kernel)), size, 1)
    return code.generated(type, [*stack, length], partial(times, convolved, chirp))


RULES: dict[str, TensorRule] = {"stablehlo.fft": _fft}
