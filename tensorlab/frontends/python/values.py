"""What a Python expression stands for while its function is read.

What is known already, such as a literal, a dtype or a function, stands for itself, and a tuple for
a tuple. The rest is a `Number`, which the program computes, or a `View` of memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import copysign
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from tensorlab.ir import IntegerType, Location, Type, UnsupportedError, Value, index, type_of_dtype
from tensorlab.ir.numbers import has_own_arithmetic

Object: TypeAlias = Any
"""What an expression stands for: a `Number`, a `View`, a tuple of objects, or anything that is known."""

Size = int | Value
"""A size, an offset or a stride: known, or a value of type `index`."""
Shape = tuple[Size, ...]

KNOWN_NUMBERS = (bool, int, float, complex, np.bool_, np.integer, np.inexact)

MAX_SIZE = 2**31 - 1
"""What a symbolic size, or the count of a loop, is taken not to exceed where a check for overflow is left out."""
UNLIMITED = 2**64


class PendingCheck(Protocol):
    """That an integer has not overflowed. It is asserted only if the integer is used."""

    is_stored: bool
    holds: Callable[[], Value]

    def require(self) -> None: ...


class Case(NamedTuple):
    """One of the types that a number may have in Python."""

    kind: Kind
    constant: Object = None
    """The Python number that it then is, if there is only one."""


@dataclass(frozen=True)
class Kind:
    """The type of a number, as NumPy 2 promotes it."""

    dtype: np.dtype[Any]
    weak: bool = False
    """Python's own `bool`, `int`, `float` or `complex`, which takes the dtype of a NumPy number that it meets."""
    is_index: bool = False
    """An `int` that is held as an `index`, as what comes of loop variables and sizes is."""
    is_ieee: bool = False
    """A `float` that came from `math`. As those functions do, arithmetic on it gives inf or NaN and never raises."""
    cases: tuple[Case, ...] = ()
    """If Python's type depends on the path, those that it may be. This kind then holds them all exactly."""

    @property
    def tag(self) -> int:
        """A number that stands for Python's type."""
        return 100 * "biufc".index(self.dtype.kind) + 10 * self.dtype.itemsize + self.weak

    @property
    def type(self) -> Type:
        """The type of a scalar, which is signless as `arith` needs it."""
        if self.dtype.kind == "u":
            return IntegerType(8 * self.dtype.itemsize)
        return index if self.is_index else type_of_dtype(self.dtype)

    @property
    def real(self) -> Kind:
        """That of the real part."""
        return Kind(np.finfo(self.dtype).dtype, self.weak, is_ieee=self.is_ieee) if self.dtype.kind == "c" else self

    @property
    def example(self) -> Object:
        """What stands for this kind in `np.result_type`."""
        return self.dtype.type(0).item() if self.weak else self.dtype


BOOL, INT, FLOAT, COMPLEX = (Kind(np.dtype(each), weak=True) for each in (bool, np.int64, float, complex))
INDEX, IEEE = replace(INT, is_index=True), replace(FLOAT, is_ieee=True)


def numpy_kind(dtype: Object) -> Kind:
    try:
        dtype = np.dtype(dtype)
    except (TypeError, ValueError):
        raise UnsupportedError(f"needs a dtype, not {describe(dtype)}.") from None
    if dtype.kind not in "biufc" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise UnsupportedError(f"the dtype {dtype} is not supported: only numbers whose parts have up to 64 bits are.")
    return Kind(dtype.newbyteorder("="))


def require_plain(name: str, x: Object) -> None:
    if has_own_arithmetic(x):
        raise UnsupportedError(f"'{name}' is a {type(x).__name__}, whose meaning would be lost. Use a plain array.")


@dataclass(frozen=True, eq=False)
class Number:
    """A scalar that the program computes or, if it has a shape, a tensor."""

    value: Value
    kind: Kind
    shape: Shape = ()
    is_natural: bool = False
    """Whether it is evidently not negative. A float may still be NaN."""
    limit: int = UNLIMITED
    """The greatest magnitude that an integer can have."""
    checks: tuple[PendingCheck, ...] = ()
    """That a Python integer has not overflowed. They wait for a use that needs more than its low bits."""
    tag: Value | None = None
    """Which of its kind's cases holds, if the program keeps track of that."""


class List(tuple[Object, ...]):
    """A list, which a kernel cannot change. It differs from a tuple in a comparison, and as a subscript."""

    __slots__ = ()


def are_alike(a: Object, b: Object) -> bool:
    """Whether they are both tuples or both lists, of one length."""
    return isinstance(a, tuple) and isinstance(b, tuple) and (len(a), type(a) is List) == (len(b), type(b) is List)


def sequence_like(original: Object, items: Iterable[Object]) -> tuple[Object, ...]:
    return List(items) if isinstance(original, list | List) else getattr(original, "_make", tuple)(items)


@dataclass(frozen=True)
class Method:
    """A method of an array or a number, before it is called."""

    name: str
    owner: Object


def leaves(x: Object) -> Iterator[Object]:
    """All that is reached through tuples, lists, dicts and methods."""
    if isinstance(x, tuple | list | dict):
        for item in x.values() if isinstance(x, dict) else x:
            yield from leaves(item)
    else:
        yield x.owner if isinstance(x, Method) else x


def mapped(function: Callable[[Object], Object], x: Object, as_list: type = list) -> Object:
    """With each leaf replaced. A kernel's lists become Python's, or the reverse."""
    if isinstance(x, dict):
        return {name: mapped(function, item, as_list) for name, item in x.items()}
    if isinstance(x, tuple | list):
        kind = as_list if isinstance(x, list | List) else getattr(x, "_make", tuple)
        return kind(mapped(function, item, as_list) for item in x)
    return function(x)


@dataclass(eq=False)
class Buffer:
    """The memory behind an array and its views."""

    memref: Value
    kind: Kind
    shape: Shape
    born: int = 0
    """When it was allocated, on the clock of `Code`. Arguments and captured arrays are older than that."""
    has_gaps: bool = False
    """Whether some elements may be undefined."""
    is_captured: bool = False
    is_version: bool = False
    writes: list[tuple[int, Location]] = field(default_factory=list)

    @property
    def whole(self) -> View:
        axes = tuple(Axis(size, 1, along) for along, size in enumerate(self.shape))
        return View(self, (0,) * len(self.shape), axes)


class Axis(NamedTuple):
    size: Size
    stride: Size
    along: int | None
    """Which of the buffer's dimensions it follows. One that `None` added to a subscript follows none."""
    also: tuple[tuple[Size, int], ...] = ()
    """A diagonal follows more dimensions, each with a stride."""

    @property
    def steps(self) -> list[tuple[Size, int]]:
        """Each dimension that it follows, after its stride."""
        return [] if self.along is None else [(self.stride, self.along), *self.also]


@dataclass(frozen=True)
class View:
    """An array: the elements of a buffer that start at these offsets and go along these axes."""

    buffer: Buffer
    offsets: Shape
    axes: tuple[Axis, ...]

    @property
    def kind(self) -> Kind:
        return self.buffer.kind

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)


def kind_of(x: Object) -> Kind:
    if isinstance(x, Number | View):
        return x.kind
    if isinstance(x, np.generic):
        return numpy_kind(x.dtype)
    if isinstance(x, bool | int):
        return BOOL if isinstance(x, bool) else INT
    if isinstance(x, float | complex):
        return FLOAT if isinstance(x, float) else COMPLEX
    hint = " np.array and np.full make arrays." * isinstance(x, tuple)
    raise UnsupportedError(f"needs a number or an array, not {describe(x)}.{hint}")


def shape_of(x: Object) -> Shape:
    return x.shape if isinstance(x, Number | View) else ()


def is_array(x: Object) -> bool:
    return isinstance(x, View) or bool(shape_of(x))


def is_known(x: Object) -> bool:
    return all(map(is_known, x)) if isinstance(x, tuple) else not isinstance(x, Number | View)


def is_complex(x: Object) -> bool:
    return kind_of(x).dtype.kind == "c"


def is_natural(x: Object) -> bool:
    kind = kind_of(x).dtype.kind
    return kind in "bu" or (x.is_natural if isinstance(x, Number) else is_known(x) and kind != "c" and x >= 0)


def have_one_sign(a: Object, b: Object) -> bool:
    """For two known numbers that are equal: whether their zeros are too."""
    return all(x or copysign(1, x) == copysign(1, y) for x, y in [(a.real, b.real), (a.imag, b.imag)])


def limit_of(x: Object) -> int:
    """The greatest magnitude that an integer or a boolean can have."""
    if (dtype := kind_of(x).dtype).kind in "fc":
        return UNLIMITED
    if is_known(x):
        return min(abs(int(x)), UNLIMITED)
    widest = 1 if dtype.kind == "b" else max(-np.iinfo(dtype).min, np.iinfo(dtype).max)
    return min(x.limit, widest) if isinstance(x, Number) else widest


def as_case(x: Object) -> Case:
    kind = kind_of(x)
    return Case(kind, x if kind.weak and is_known(x) else None)


def cases_of(x: Object) -> tuple[Case, ...]:
    return kind_of(x).cases or (as_case(x),)


def common_kind(values: Iterable[Object]) -> Kind:
    """The kind that NumPy would give to a sum of these numbers, or Python if they are all its own."""
    return promoted([*map(as_case, values)])


def promoted(cases: Sequence[Case]) -> Kind:
    kinds = [case.kind for case in cases]
    dtype = np.result_type(*(kind.example for kind in kinds))
    if not all(kind.weak for kind in kinds):
        return Kind(dtype)
    computed = [kind for kind, constant in cases if constant is None]
    is_index = dtype.kind == "i" and bool(computed) and all(kind.is_index for kind in computed)
    return Kind(dtype, True, is_index, any(kind.is_ieee for kind in kinds))


def as_number(size: Size) -> int | Number:
    """A size as the program sees it."""
    return Number(size, INDEX, is_natural=True, limit=MAX_SIZE) if isinstance(size, Value) else size


def static(shape: Shape) -> tuple[int | None, ...]:
    return tuple(None if isinstance(size, Value) else size for size in shape)


def spell(shape: Shape) -> str:
    return str(static(shape)).replace("None", "?")


def describe(x: Object) -> str:
    """For errors."""
    if isinstance(x, Number | View):
        dtype = type(x.kind.example).__name__ if x.kind.weak else x.kind.dtype
        return f"an array of {dtype} with the shape {spell(x.shape)}" if is_array(x) else f"a run-time {dtype}"
    if isinstance(x, tuple):
        return f"a {'list' if isinstance(x, List) else 'tuple'} of {len(x)}"
    return f"'{x.__name__}'" if isinstance(getattr(x, "__name__", None), str) else f"{x!r:.60}"
