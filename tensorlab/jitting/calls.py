"""The arguments of one call, taken apart into what selects code and what the code is given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from types import BuiltinFunctionType, EllipsisType, FunctionType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

from tensorlab.backends.arguments import is_of_jax
from tensorlab.frontends.python.calls import Parameter
from tensorlab.frontends.python.values import mapped, require_plain
from tensorlab.ir import UnsupportedError
from tensorlab.jitting.assumptions import Assumptions

_INTEGERS = (int, np.integer, np.bool_)
_INEXACT = (float, complex, np.inexact)
_NUMBERS = _INTEGERS + _INEXACT
_CONSTANTS = (NoneType, EllipsisType, str, range, type, np.dtype, np.ufunc, FunctionType, BuiltinFunctionType, Enum)
"""What cannot change between two calls."""
_MOST_ITEMS = 64


class Call:
    """Each array and number is a leaf, which the program takes as an argument."""

    __slots__ = ("args", "facts", "is_of_jax", "keywords", "leaves", "outline")

    def __init__(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        self.args, self.keywords, self.is_of_jax = args, keywords, False
        self.leaves: list[Any] = []
        self.facts: list[Any] = []
        """The size of each axis and the value of each number, which code may be specialised for."""
        self.outline = (*map(self._outline, args), (keywords and self._outline(keywords)) or None)
        """All the rest: the types, the ranks and the constants."""

    def _outline(self, x: Any) -> object:
        kind = type(x)
        if kind is np.ndarray:
            return self._array(x)
        if isinstance(x, _NUMBERS) and not _is_constant(x):
            self.leaves.append(x)
            self.facts.append(x if isinstance(x, _INTEGERS) else repr(x))  # As text, NaN is NaN, and 0.0 is not -0.0.
            return kind
        if isinstance(x, tuple | list | dict) and len(x) <= _MOST_ITEMS:
            names = tuple(x) if isinstance(x, dict) else ()
            return kind, names, *map(self._outline, x.values() if isinstance(x, dict) else x)
        if _is_constant(x):
            return kind, repr(x) if kind is slice else x
        if isinstance(x, np.ndarray):
            require_plain("an argument", x)
            return self._array(np.asarray(x))
        if is_of_jax(x):
            self.is_of_jax = True
            return "jax", self._array(x)
        what = f"{kind.__name__} of {len(x):,} items" if isinstance(x, tuple | list | dict) else kind.__name__
        raise UnsupportedError(f"a jitted function cannot take a {what}. Pass arrays, numbers or strings.")

    def _array(self, x: Any) -> object:
        self.leaves.append(x)
        self.facts += x.shape
        return x.dtype, x.ndim

    def places(self) -> list[tuple[int, Any]]:
        """For each fact, its leaf, and its axis if that is an array."""
        return [(at, axis) for at, x in enumerate(self.leaves) for axis in (range(x.ndim) if is_array(x) else [None])]

    def positions(self, is_wanted: Callable[[Any], bool]) -> frozenset[int]:
        """Those of the facts about some of the leaves."""
        return frozenset(at for at, (leaf, _) in enumerate(self.places()) if is_wanted(self.leaves[leaf]))

    def parameters(
        self, signature: inspect.Signature, assumed: Assumptions, aliases: Mapping[int, int]
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        """The arguments for the reader, which is to know only what is assumed."""
        leaves, places = enumerate(self.leaves), self.places()
        fixed = {places[at] for at, _ in assumed.fixed}

        def parameter(name: str, x: Any) -> Any:
            if _is_constant(x):
                return x
            at, leaf = next(leaves)
            ties = tuple((places[one][1], places[other], by) for one, other, by in assumed.tied if places[one][0] == at)
            if not is_array(leaf):
                return Parameter(name, leaf, is_constant=(at, None) in fixed, ties=ties)
            if is_of_jax(leaf) and not leaf.ndim:  # It is what JAX has made of a number.
                return Parameter(name, np.zeros((), leaf.dtype)[()])
            shape = tuple(size if (at, axis) in fixed else None for axis, size in enumerate(leaf.shape))
            return Parameter(name, SimpleNamespace(shape=shape, dtype=leaf.dtype), same_as=aliases.get(at), ties=ties)

        def named(name: str, x: Any) -> Any:
            return mapped(lambda leaf: parameter(name, leaf), x)

        args = [named(name, x) for name, x in zip(_names(signature), self.args, strict=False)]
        return args, {name: named(name, x) for name, x in self.keywords.items()}


def is_array(leaf: object) -> bool:
    return not isinstance(leaf, _NUMBERS)


def is_inexact(leaf: object) -> bool:
    return isinstance(leaf, _INEXACT)


def _is_constant(x: object) -> bool:
    """An integer that no argument of the program could hold may still serve as a mask."""
    if type(x) is int:
        return not -(1 << 63) <= x < 1 << 63
    if type(x) is slice:
        return all(isinstance(part, int | np.integer | None) for part in (x.start, x.stop, x.step))
    return isinstance(x, _CONSTANTS) or hasattr(x, "py_func")


def _names(signature: inspect.Signature) -> Iterator[str]:
    """One for each positional argument."""
    for name, parameter in signature.parameters.items():
        yield name
        while parameter.kind is parameter.VAR_POSITIONAL:
            yield name
