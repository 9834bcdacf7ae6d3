"""The Python functions that users supply for ops whose meaning is only a name or a template."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.ir import Error, UnsupportedError, suggestion

_functions: dict[str, Callable[..., Any]] = {}

on_change: list[Callable[[], object]] = []
"""Called when a function is replaced, so that a backend can forget what it compiled with the old one."""


def implement(name: str, function: Callable[..., Any] | None = None) -> Any:
    """Supplies the Python function that runs an `nn.custom`, a `loop.intrinsic` or a `loop.eval`.

    `name` is the custom op's `id`, or the template of target code. Without `function`, this is a decorator.

    The function takes the operands and returns the results. On the `jax` backend it is traced, so write it with
    `jax.numpy`. Implementing a name again replaces its function.
    """
    if not isinstance(name, str):
        raise Error(f"tl.implement takes a name or a template first, such as 'hypot(%, %)', not {name!r}.")
    if function is None:
        return lambda decorated: implement(name, decorated)
    if not callable(function):
        raise Error(f"{name!r} must be implemented by a function, not by {function!r}.")
    for forget in on_change if name in _functions else ():
        forget()
    _functions[name] = function
    return function


def implementation(name: str) -> Callable[..., Any]:
    """For an op's meaning: its error completes a sentence that starts with the op's name."""
    if name not in _functions:
        hint = suggestion(name, _functions)
        raise UnsupportedError(f"cannot run until you call tl.implement({name!r}, function).{hint}")
    return _functions[name]
