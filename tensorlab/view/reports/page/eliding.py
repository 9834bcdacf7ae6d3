"""A program's text without its largest constants."""

from __future__ import annotations

from itertools import accumulate

from tensorlab.ir import DenseAttr, Module
from tensorlab.ir.attributes import nested_attributes
from tensorlab.syntax.abridging import AbridgingPrinter


class ElidingPrinter(AbridgingPrinter):
    """Keeps the smallest of a module's constants, up to `room` bytes, and writes the others as `dense<...>`."""

    def __init__(self, module: Module, room: int) -> None:
        attrs = (attr for op in module.walk() for attr in nested_attributes(op.attrs))
        constants = sorted((attr for attr in attrs if isinstance(attr, DenseAttr) and not attr.is_splat), key=_bytes)
        totals = accumulate(map(_bytes, constants))
        super().__init__({attr for attr, total in zip(constants, totals, strict=True) if total > room})


def _bytes(attr: DenseAttr) -> int:
    return attr.data.nbytes
