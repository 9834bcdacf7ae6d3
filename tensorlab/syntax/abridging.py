"""Printing with some constants left out, because they stand elsewhere or would take too much room."""

from __future__ import annotations

from collections.abc import Collection

from tensorlab.ir import ArrayAttr, Attribute, DictAttr
from tensorlab.syntax.printer import Printer


class AbridgingPrinter(Printer):
    """Writes the attributes in `abridged` in their brief form, however deep they lie."""

    def __init__(self, abridged: Collection[Attribute], *, generic: bool = False, locations: bool = False) -> None:
        super().__init__(generic=generic, locations=locations)
        self.abridged = abridged

    def attribute(self, attr: Attribute) -> str:
        if isinstance(attr, ArrayAttr):
            return f"[{', '.join(map(self.attribute, attr.items))}]"
        if isinstance(attr, DictAttr):
            return self.entries(attr.entries) or "{}"
        return attr.brief() if attr in self.abridged else str(attr)
