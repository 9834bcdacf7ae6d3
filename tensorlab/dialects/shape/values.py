"""Shapes, sizes and their errors while a program runs.

A shape is a tuple of integers, a size is one integer, and a value with its shape is just the array.
Under JAX an integer may be traced, so whether a value is an error may not be known yet. An error is
therefore a `Faulty`: a stand-in value, with the faults that make it an error if any of them occurs.
"""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tensorlab.dialects.shape.dialect import (
    SHAPE,
    SIZE,
    VALUE_SHAPE,
    WITNESS,
    gives_errors,
    holds_errors,
    shape,
    stated_rank,
)
from tensorlab.ir import Machine, Op, RunError, TensorType, Type, UnsupportedError
from tensorlab.ir.machine import Array

Extents = tuple[Array, ...]

MAX_RANK = 4096
"""Shapes are worked on one extent at a time, which would take for ever on a huge tensor."""

UNKNOWN = -(1 << 63)
"""How a constant shape writes an extent that it leaves open."""


class Fault(NamedTuple):
    """`message` is a whole sentence, with a field for each of the `details`."""

    occurs: Array
    message: str
    details: tuple[Array | str, ...]


class Faulty(NamedTuple):
    value: Array
    faults: tuple[Fault, ...]


def is_known(value: Array) -> bool:
    """Whether a scalar is at hand, and not traced."""
    return isinstance(value, int | np.generic)


def every(conditions: Iterable[Array]) -> Array:
    return reduce(operator.and_, conditions, np.True_)


def some(conditions: Iterable[Array]) -> Array:
    return reduce(operator.or_, conditions, np.False_)


def faults_of(value: Array) -> tuple[Fault, ...]:
    return value.faults if isinstance(value, Faulty) else ()


def with_faults(value: Array, faults: Sequence[Fault]) -> Array:
    """A fault that arrives along several paths is kept once."""
    if not faults:
        return value
    faults = list({id(fault): fault for fault in (*faults, *faults_of(value))}.values())
    return Faulty(plain(value), tuple(faults))


def plain(value: Array) -> Array:
    return value.value if isinstance(value, Faulty) else value


def as_size(value: Array) -> Array:
    value = plain(value)
    return np.int64(value or 0) if value is None or isinstance(value, int | np.ndarray) else value  # None is poison.


def as_extents(value: Array) -> Extents:
    """A shape in either spelling, as a tuple."""
    value = () if value is None else plain(value)
    if len(value) > MAX_RANK:
        raise UnsupportedError(f"meets a shape of rank {len(value):,}, and the limit is {MAX_RANK:,}.")
    return tuple(map(as_size, value))


def spelled(message: str, *items: Array) -> tuple[str, tuple[Array, ...]]:
    """Expands the field of each shape into one for each extent, so that it reads `[2, 3]` even if it is traced."""
    fields = [f"[{', '.join(['{}'] * len(item))}]" if isinstance(item, tuple) else "{}" for item in items]
    details = tuple(each for item in items for each in (item if isinstance(item, tuple) else [item]))
    return message.format(*fields), details


def fields_for(items: Sequence[Array]) -> str:
    """`{}, {} and {}`."""
    return " and ".join([", ".join(["{}"] * (len(items) - 1)), "{}"]) if items[1:] else "{}" * len(items)


def surface(machine: Machine, values: Iterable[Array], verb: str = "is given") -> None:
    """Fails if any of the values is an error."""
    for value in values:
        for fault in faults_of(value):
            machine.fail_if(fault.occurs, f"{verb} an error: {fault.message}", *fault.details)


class Computation:
    """One run of an op, which gathers the faults of its operands and its own."""

    def __init__(self, machine: Machine, op: Op, operands: Sequence[Array]) -> None:
        self.machine, self.op, self.xp = machine, op, machine.xp
        self.faults = [fault for operand in operands for fault in faults_of(operand)]
        self.propagates = gives_errors(op)
        if not self.propagates:
            surface(machine, operands)

    def error_if(self, condition: Array, message: str, *items: Array) -> None:
        """Makes the results errors. Where their types cannot hold one, the behaviour is undefined."""
        if is_known(condition) and not condition:
            return
        message, details = spelled(message, *items)
        if "error" in self.op.decl.attrs and self.op["error"]:
            message, details = message.removesuffix(".") + ": {}", (*details, self.op["error"])
        if self.propagates:
            place = f" ({self.op.location})" if self.op.location.line else ""
            self.faults.append(Fault(condition, "'{}'{} " + message, (self.op.name, place, *details)))
            return
        self.machine.undefined_if(condition, message, *details)
        if is_known(condition):  # JAX may carry on, but telling costs nothing here.
            self.machine.fail_if(condition, message, *details)

    def result(self, value: Array, type: Type) -> Array:
        """The value in the spelling that the type asks for."""
        if holds_errors(type):
            return with_faults(value, self.faults)
        if not (isinstance(value, tuple) and isinstance(type, TensorType)):
            return value
        if (rank := stated_rank(type)) is not None:
            self.error_if(len(value) != rank, f"gives the shape {{}}, but its type is for rank {rank}.", value)
            value = (*value, *[np.int64(0)] * rank)[:rank]
        return (np if all(map(is_known, value)) else self.xp).asarray(value, np.int64)


def _size_from(number: Any) -> int:
    if isinstance(number, bool) or not 0 <= operator.index(number) < 1 << 63:
        raise ValueError
    return int(number)


_WANTED: dict[Type, str] = {
    SHAPE: "a tuple of sizes",
    SIZE: "an integer of 0 or more",
    VALUE_SHAPE: "an array",
    WITNESS: "True or False",
}


def _from_python(value: Any, type: Type) -> Array:
    """Python's own integers are constants to JAX, so a shape that is passed in is known while tracing."""
    with suppress(TypeError, ValueError):
        array = value if hasattr(value, "dtype") else np.asarray(value)
        if type is SHAPE and array.ndim == 1:
            return tuple(map(_size_from, value))
        if type is SIZE:
            return _size_from(value)
        if type is VALUE_SHAPE and array.dtype.kind not in "OSUMm":
            return array
        if type is WITNESS and array.dtype == bool and not array.ndim:
            return array[()]
    raise RunError(f"got {reprlib.repr(value)}, which is not {_WANTED[type]}.")


def _to_python(machine: Machine, value: Array, type: Type) -> Array:
    def number(scalar: Array) -> Array:
        return scalar.item() if isinstance(scalar, np.generic) else scalar

    surface(machine, [value], "returns")
    if type is SHAPE:
        return tuple(map(number, as_extents(value)))
    return plain(value) if type is VALUE_SHAPE else number(plain(value))


shape.from_python, shape.to_python = _from_python, _to_python
