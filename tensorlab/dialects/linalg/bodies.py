"""The bodies of the named ops. Each takes `Scalars` and an element of each operand, and gives what to yield."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.scalars import Scalars
from tensorlab.ir import Value, f64, i32, i64

Body = Callable[..., Value]


def same(s: Scalars, x: Value, old: Value) -> Value:
    return x


def converted(s: Scalars, x: Value, old: Value) -> Value:
    return s.cast(x, old.type)


@cache
def applied(function: str) -> Body:
    return lambda s, *elements: s(function, *elements[:-1])


def multiply_add(s: Scalars, a: Value, b: Value, total: Value) -> Value:
    return s("add", total, s("mul", s.cast(a, total.type), s.cast(b, total.type)))


def quantized(s: Scalars, a: Value, b: Value, a_zero: Value, b_zero: Value, total: Value) -> Value:
    factors = [s("sub", s.cast(x, total.type), s.cast(zero, total.type)) for x, zero in ((a, a_zero), (b, b_zero))]
    return s("add", total, s("mul", *factors))


def pooled(function: str) -> Body:
    """The window gives only its shape."""
    return lambda s, x, window, total: s(function, total, s.cast(x, total.type))


def random(s: Scalars, low: Value, high: Value, seed: Value, old: Value) -> Value:
    """A step of a linear congruential generator for each index, scaled from the range of an `i32`."""
    build = s.builder

    def step(position: Value, state: Value) -> Value:
        state = s("mul", s("add", position, state), s.cast(build.constant(1103515245, i64), i32))
        return s("add", state, s.cast(build.constant(12345, i64), i32))

    half = s.cast(build.constant(2**31 - 1, i64), f64)
    column, row = (s.cast(build.build(INDEX, dim=loop), i32) for loop in (1, 0))
    number = s("add", half, s.cast(step(column, step(row, seed)), f64))
    scale = s("mul", s("sub", high, low), build.constant(2.3283064e-10, f64))
    return s.cast(s("add", s("mul", number, scale), low), old.type)
