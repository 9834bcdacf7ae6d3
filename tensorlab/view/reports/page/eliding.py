"""A program's text without its largest constants."""

from __future__ import annotations

from itertools import accumulate

from tensorlab.ir import ArrayAttr, Attribute, DenseAttr, DictAttr, Module
from tensorlab.ir.attributes import nested_attributes
from tensorlab.syntax import Printer


class ElidingPrinter(Printer):
    """Keeps the smallest of a module's constants, up to `room` bytes, and writes the others as `dense<...>`."""

    def __init__(self, module: Module, room: int) -> None:
        super().__init__()
        attrs = (attr for op in module.walk() for attr in nested_attributes(op.attrs))
        constants = sorted((attr for attr in attrs if isinstance(attr, DenseAttr) and not attr.is_splat), key=_bytes)
        totals = accumulate(map(_bytes, constants))
        self.elided: set[Attribute] = {attr for attr, total in zip(constants, totals, strict=True) if total > room}

    def attribute(self, attr: Attribute) -> str:
        if isinstance(attr, ArrayAttr):
            return f"[{', '.join(map(self.attribute, attr.items))}]"
        if isinstance(attr, DictAttr):
            return self.entries(attr.entries) or "{}"
        return attr.brief() if attr in self.elided else super().attribute(attr)


def _bytes(attr: DenseAttr) -> int:
    return attr.data.nbytes
