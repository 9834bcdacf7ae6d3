"""Reverse-mode differentiation, from IR to IR."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral

from tensorlab import ir
from tensorlab.analysis.entries import find_entry
from tensorlab.ir import Error, Module, Op, counted
from tensorlab.ir.limits import without_collection
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import require_module

_TAPES = ("auto", "all", "none")


def grad(m: Module, *, wrt: int | Iterable[int], entry: str | None = None, tape: str = "auto") -> Module:
    """A module whose entry takes the arguments, then a cotangent for each result, and returns the gradients.

    It changes none of its arguments. A function without results takes a cotangent for each argument that it writes.

    Args:
        wrt: The numbers of the arguments whose gradients are wanted, in the order in which to return them.
        entry: The function to differentiate. By default `main`, or the only public one.
        tape: Which values of a loop are stored for the way back: `"all"`, `"none"` or `"auto"`.
            An `nn` graph has no loops, and keeps just the values that its backward ops read.
    """
    with uninterrupted():
        from tensorlab.autodiff import graphs, loops  # They load several dialects.

    require_module(m)
    function = find_entry(m, entry, "differentiate")
    positions = _positions(wrt, function)
    if tape not in _TAPES:
        raise Error(f"tape is 'auto', 'all' or 'none', not {tape!r}.")
    with without_collection():
        if graphs.is_graph(m, function):
            return graphs.differentiate(m, function, positions)
        return loops.differentiate(m, function, positions, tape)


def _positions(wrt: object, function: Op) -> tuple[int, ...]:
    positions = tuple(wrt) if isinstance(wrt, Iterable) and not isinstance(wrt, str) else (wrt,)
    if not positions or not all(isinstance(at, Integral) and not isinstance(at, bool) for at in positions):
        raise Error(f"wrt gives the numbers of one or more arguments, as in wrt=[0, 2], not {wrt!r}.")
    types = function["function_type"].inputs
    for at in positions:
        if not 0 <= at < len(types):
            taken = f"{counted(len(types), 'argument')}, numbered from 0"
            raise Error(f"wrt has {at}, but @{function.symbol} takes {taken}.", function.location)
        if not isinstance(types[at].scalar, ir.FloatType):
            message = f"argument {at} of @{function.symbol} is {types[at]}, and only floats have gradients."
            raise Error(message, function.location)
    return tuple(map(int, positions))
