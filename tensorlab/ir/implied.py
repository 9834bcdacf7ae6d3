"""The parts of an op that follow from the rest of it, such as the body of `linalg.matmul`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tensorlab.ir.errors import Error
from tensorlab.ir.interfaces import Interface
from tensorlab.ir.nodes import Op
from tensorlab.ir.verifier import naming

IMPLIED: Interface[Callable[[Op], Op]] = Interface("implied parts")
"""Adds the parts that an op with regions may leave out, and drops those that say nothing. Its results do not count."""


def without_implied(ops: Iterable[Op]) -> list[Op]:
    """Less those in the implied body of another of them, which people neither see nor count."""
    ops = list(ops)
    hidden = {inner for op in ops if "implied_body" in op.decl.traits for inner in op.inner_ops}
    return [op for op in ops if op not in hidden] if hidden else ops


def completed(op: Op) -> Op:
    """The one spelling of an op that has just been read or built."""
    if (complete := IMPLIED.get(op.decl)) is None:
        return op
    try:
        return complete(op)
    except Error:
        with naming(op):  # Only now, since entering it costs as much as the rest.
            raise
