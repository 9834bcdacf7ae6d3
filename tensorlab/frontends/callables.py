"""What the importers ask of the function or the model that they are given."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def name_of(fn: object) -> str:
    """`functools.partial` has no name of its own, and neither has an object that can be called."""
    return str(getattr(fn, "__name__", None) or (name_of(fn.func) if hasattr(fn, "func") else type(fn).__name__))


def parameter_names(fn: Callable[..., Any]) -> list[str]:
    """A method's `*args` are taken to be those of its object's `__call__`, as they are for Flax's `apply`."""
    names = []
    with suppress(TypeError, ValueError):  # Not everything that can be called has a signature.
        for parameter in inspect.signature(fn).parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                names.append(parameter.name)
            elif parameter.kind is parameter.VAR_POSITIONAL and inspect.ismethod(fn):
                names += parameter_names(fn.__self__) if callable(fn.__self__) else []
    return names


def argument_names(fn: Callable[..., Any], count: int) -> list[str]:
    """For this many positional arguments. One that has no parameter of its own is called `arg2` or the like."""
    names = parameter_names(fn)[:count]
    return [*names, *(f"arg{at}" for at in range(len(names), count))]


def outer_variables(fn: object) -> dict[str, object]:
    """The variables that a plain function reads from its closure and its module."""
    with suppress(ValueError):  # A variable of its closure is not bound yet.
        if inspect.isfunction(fn):
            found = inspect.getclosurevars(fn)
            return {**found.nonlocals, **found.globals}
    return {}
