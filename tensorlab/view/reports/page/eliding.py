"""A program's text without its largest constants."""

from __future__ import annotations

from itertools import accumulate

from tensorlab.ir import DenseAttr, Module
from tensorlab.syntax.abridging import AbridgingPrinter
from tensorlab.syntax.weights import constants_in


class ElidingPrinter(AbridgingPrinter):
    """Keeps the smallest of a module's constants, up to `room` bytes, and writes the others as `dense<...>`."""

    def __init__(self, module: Module, room: int) -> None:
        constants = sorted((attr for attr in constants_in(module.ops) if not attr.is_splat), key=_bytes)
        totals = accumulate(map(_bytes, constants))
        super().__init__({attr for attr, total in zip(constants, totals, strict=True) if total > room})


def _bytes(attr: DenseAttr) -> int:
    return attr.data.nbytes
