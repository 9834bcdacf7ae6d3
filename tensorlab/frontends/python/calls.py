"""Reading a function for one call, with all that is needed to stand in for it: what it returns, reads and raises."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.frontends.python.arithmetic import apply_operator
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.entry import Boundary, result_of
from tensorlab.frontends.python.primitives import convert
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.values import (
    BOOL,
    KNOWN_NUMBERS,
    Object,
    Size,
    View,
    as_number,
    is_array,
    is_known,
    kind_of,
    leaves,
    mapped,
    shape_of,
)
from tensorlab.frontends.python.views import compute
from tensorlab.ir import Module, Value

LEAST_SIZE = 4
"""What no symbolic size is below. Slices such as `x[2:-2]` then have lengths that are seen to be equal."""


@dataclass(frozen=True)
class Parameter:
    """A number or an array among a call's arguments. The program has an argument for each, in order."""

    name: str
    example: object
    is_constant: bool = False
    """Whether the program may rely on the number's value, which it then asserts."""
    same_as: int | None = None
    """An earlier parameter that is this very array."""
    ties: tuple[tuple[int | None, tuple[int, int], int], ...] = ()
    """An axis (or `None` for its value), a parameter and axis whose symbolic size that exceeds, and by how much."""


@dataclass(frozen=True)
class Result:
    """One of the program's results, among what the function returns."""

    at: int
    kind: type | None = None
    """The type of Python's to make of it."""


@dataclass(frozen=True)
class ArgumentView:
    """An argument, or a view of one, among what the function returns. Each size is an `int` or a `Result`."""

    at: int
    result: int
    """The result that has the same elements."""
    offsets: tuple[object, ...] = ()
    axes: tuple[tuple[object, tuple[tuple[object, int], ...]], ...] | None = None
    """A view's sizes, each with the steps that it takes along the argument's axes."""


class Reading(NamedTuple):
    module: Module
    returned: Object
    """Tuples and lists of `Result`s, `ArgumentView`s and constants."""
    result_count: int
    """How many of the results `from_python` would give. Any others are sizes of `ArgumentView`s."""
    lookups: list[tuple[Callable[[], object], object]]
    """How to look up each object from outside that the program rests on, and what was found."""
    raised: Mapping[str, Callable[[], BaseException]]
    """By the text of an assertion, what makes the exception that it stands for."""


class _JitBoundary(Boundary):
    def __init__(self, function: Function, args: Sequence[Object], keywords: dict[str, Object]) -> None:
        super().__init__(function)
        self.args, self.keywords = args, keywords

    def enter(self, code: Code) -> tuple[Sequence[Object], dict[str, Object]]:
        parameters = [x for x in leaves((self.args, self.keywords)) if isinstance(x, Parameter)]
        values = [self.argument(code, x.name, x.example) for x in parameters]
        code.bounds.least_size = LEAST_SIZE
        for size in [size for value in values for size in shape_of(value) if not isinstance(size, int)]:
            _require(code, operator.ge, as_number(size), LEAST_SIZE, f"sizes of at least {LEAST_SIZE}")
        for at, x in enumerate(parameters):
            for axis, (other, other_axis), excess in x.ties:
                with code.inside(code.prologue):
                    tie = compute(code, "addi", shape_of(values[other])[other_axis], excess)
                values[at] = _tied(code, values[at], axis, tie)
            if x.is_constant:
                if x.example == x.example:  # Nothing equals a NaN.
                    _require(code, operator.eq, values[at], x.example, f"{x.name} = {x.example}")
                values[at] = x.example
        given = iter([values[at if x.same_as is None else x.same_as] for at, x in enumerate(parameters)])
        args, keywords = mapped(lambda x: next(given) if isinstance(x, Parameter) else x, (self.args, self.keywords))
        return args, keywords

    def leave(self, code: Code, returned: Object) -> list[Value]:
        results, sizes, made = list[Value](), list[Value](), dict[View, Result]()
        buffers = [x.buffer if isinstance(x, View) else None for x in self.arguments]

        def size_of(size: Size) -> object:
            if not isinstance(size, Value):
                return size
            sizes.append(size)
            return Result(-len(sizes), int)  # They follow the other results, in reverse order.

        def taken(x: Object) -> Object:
            if _is_constant(x):
                return x
            at = len(results)
            if not (isinstance(x, View) and x.buffer in buffers):
                results.append(result_of(code, x))
                kind = type(kind_of(x).example) if not is_array(x) and kind_of(x).weak else None
                return made.setdefault(x, Result(at)) if isinstance(x, View) else Result(at, kind)
            if x == x.buffer.whole:
                results.append(x.buffer.memref if x.axes else result_of(code, x))
                return ArgumentView(buffers.index(x.buffer), at)
            results.append(result_of(code, x))
            axes = [(size_of(axis.size), tuple((size_of(by), on) for by, on in axis.steps)) for axis in x.axes]
            return ArgumentView(buffers.index(x.buffer), at, tuple(map(size_of, x.offsets)), tuple(axes))

        self.returned, self.code, self.count = mapped(taken, returned), code, len(results)
        return results + sizes[::-1]


def _require(code: Code, comparison: Callable[..., object], a: Object, b: Object, what: str) -> None:
    holds = convert(code, apply_operator(code, comparison, a, b), BOOL)
    code.cf.assert_(holds.value, msg=f"this program is for {what}")


def _tied(code: Code, x: Object, axis: int | None, size: Size) -> Object:
    """The integer, or the array with the size of this axis, said in terms of another size."""
    number = as_number(size)
    _require(code, operator.eq, x if axis is None else as_number(x.shape[axis]), number, "sizes that are in step")
    if isinstance(size, Value):
        code.bounds.sizes.add(size)
    if axis is None:
        return number
    x.buffer.shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
    return x.buffer.whole


def _is_constant(x: Object) -> bool:
    """Whether it is something that no program can return, such as `None` or a string."""
    return is_known(x) and not isinstance(x, KNOWN_NUMBERS)


def read_call(function: Function, args: Sequence[Object], keywords: dict[str, Object]) -> Reading:
    """The arguments are `Parameter`s and constants, alone or in tuples and lists. The program is before SSA."""
    boundary = _JitBoundary(function, args, keywords)
    module, code = boundary.read(), boundary.code
    return Reading(module, boundary.returned, boundary.count, list(code.lookups.values()), code.raised)
