"""Working out where in a magic the cursor stands, in a cell that may be only half written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

_CELL_MAGIC = re.compile(r"\s*%%tensorir(?=\s)[^\n]*")
_LINE_MAGIC = re.compile(r"\s*(?:\w+\s*=\s*)?%tensorir\s")
_IS_TOY = re.compile(r"""\s*(?:(?!\s#).)*\s--lang(?:=|\s+)["']?toy\b""")


@dataclass(frozen=True)
class Cursor:
    part: Literal["options", "mlir", "toy"]
    before: str
    after: str
    """That part's text on each side of the cursor."""

    @property
    def left(self) -> str:
        """The line up to the cursor."""
        return self.before.rpartition("\n")[2]

    @property
    def right(self) -> str:
        return self.after.partition("\n")[0]

    def typed(self, characters: str) -> str:
        """The run of these characters that ends at the cursor."""
        return _run_of(characters, self.left[::-1])[::-1]

    def word(self, characters: str) -> str:
        """The run of these characters that the cursor touches."""
        return self.typed(characters) + _run_of(characters, self.right)


def _run_of(characters: str, text: str) -> str:
    return re.split(f"[^{characters}]", text, maxsplit=1)[0]


def cursor_at(cell: str, position: int) -> Cursor | None:
    """`None` in Python, and in other magics."""
    magic = _CELL_MAGIC.match(cell)
    if magic and position > magic.end():
        return Cursor("toy" if _IS_TOY.match(magic[0]) else "mlir", cell[magic.end() : position], cell[position:])
    left, right = cell[:position].rpartition("\n")[2], cell[position:].partition("\n")[0]
    is_in_options = _CELL_MAGIC.match(left) if magic else _LINE_MAGIC.match(left)
    return Cursor("options", left, right) if is_in_options else None
