"""The `with` blocks by which a kernel says more than Python can. In plain Python they do next to nothing."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from tensorlab.ir import UnsupportedError
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array


def section(kind: str) -> AbstractContextManager[None]:
    """Marks a `with` block as a kernel for the `"vector"`, `"cube"` or `"vf"` unit. In plain Python it does nothing."""
    with uninterrupted():
        from tensorlab.dialects.flow.sections import UNITS

    if not isinstance(kind, str) or kind not in UNITS:
        raise UnsupportedError(f"a section is one of {', '.join(map(repr, UNITS))}, not {kind!r:.60}.")
    return nullcontext()


class _Forward:
    """What a range with a custom gradient sees in plain Python."""

    backward = False

    def version(self, array: Array) -> Array:
        return array.copy()

    def __getitem__(self, array: Array) -> NoReturn:
        raise UnsupportedError("a gradient can be used only under 'if d.backward:'.")


def custom_grad() -> AbstractContextManager[_Forward]:
    """Marks a `with` block whose gradient you supply, under a last statement `if d.backward:`.

    There `d[x]` is the gradient of the array `x`. `d.version(x)` keeps the contents that `x` has at that point.
    Plain Python runs the block and skips the backward code. Without any, no gradient passes through the block.
    """
    return nullcontext(_Forward())
