"""The parts of an op that follow from the rest of it, such as the body of `linalg.matmul`."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.ir.interfaces import Interface
from tensorlab.ir.nodes import Op
from tensorlab.ir.verifier import naming

IMPLIED: Interface[Callable[[Op], Op]] = Interface("implied parts")
"""Adds the parts that an op with regions may leave out, and drops those that say nothing. Its results do not count."""


def completed(op: Op) -> Op:
    """The one spelling of an op that has just been read or built."""
    if (complete := IMPLIED.get(op.decl)) is None:
        return op
    with naming(op):
        return complete(op)
