"""The arguments of a call of NumPy: which of them are arrays, and going through those that are nested."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import NamedTuple

from tensorlab.frontends.python.arrays import array
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.values import (
    Number,
    Object,
    View,
    is_array,
    is_known,
    leaves,
    sequence_like,
    shape_of,
    static,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ARRAYS = _names(
    "A a a1 a2 append ar arr array ary b default element f fp m p prepend test_elements to_begin to_end "
    "v values weights x x1 x2 xp y z"
)
_SEQUENCES = _names("args arrays choicelist operands tup xi")
DATA = _ARRAYS | _SEQUENCES
"""The parameters whose elements a function computes with, in one dtype. Others say how, as `axis` and `shift` do."""
_SELECTORS = _names("aweights bins condition fweights indices q sorter where")


class Call(NamedTuple):
    name: str
    """As the source spells it."""
    function: Object
    args: tuple[Object, ...]
    keywords: dict[str, Object]

    @property
    def leaves(self) -> list[Object]:
        return [*leaves((self.args, self.keywords))]

    @property
    def operands(self) -> list[Number | View]:
        """The arguments that the program computes."""
        return [x for x in self.leaves if isinstance(x, Number | View)]

    def without(self, *names: str) -> Call:
        return self._replace(keywords={name: x for name, x in self.keywords.items() if name not in names})


def bind(function: Callable[..., Object], *args: Object, **keywords: Object) -> inspect.BoundArguments | None:
    try:
        return inspect.signature(function).bind(*args, **keywords)
    except TypeError:
        return None


def has_unknown_sizes(bound: inspect.BoundArguments) -> bool:
    """Whether an array's size, or an argument that gives the result's, is known only when the program runs."""
    sizes = [bound.arguments.get(name) for name in ("M", "N", "pad_width", "repeats", "reps")]
    shapes = [*map(shape_of, leaves(dict(bound.arguments)))]
    return not is_known(tuple(sizes)) or any(None in static(shape) for shape in shapes)


def make_arrays(code: Code, bound: inspect.BoundArguments) -> None:
    """Replaces the lists and tuples that stand for arrays."""

    def as_array(x: Object) -> Object:
        return array(code, x) if isinstance(x, tuple) else x

    for name, x in bound.arguments.items():
        if name in _SEQUENCES and isinstance(x, tuple):
            bound.arguments[name] = sequence_like(x, (y if any(map(is_array, leaves(y))) else as_array(y) for y in x))
        elif name in _ARRAYS | _SELECTORS:
            bound.arguments[name] = as_array(x)
