"""How much memory a gradient spends on remembering."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.analysis.lifetimes import amount
from tensorlab.ir import Error, Module
from tensorlab.ir.display import Displayable
from tensorlab.rewrite import require_module

METADATA = "tape"


class Row(NamedTuple):
    name: str
    """That of the array or the variable whose versions it holds."""
    type: str
    bytes: int | None


@dataclass(frozen=True)
class TapeReport(Displayable):
    rows: tuple[Row, ...]

    @property
    def bytes(self) -> int | None:
        """The sum over the tapes, or `None` if a size is symbolic. One that is declared in a loop counts once."""
        sizes = [row.bytes for row in self.rows]
        return None if None in sizes else sum(filter(None, sizes))

    def __repr__(self) -> str:
        def size(count: int | None) -> str:
            return "a symbolic size" if count is None else amount(count)

        lines = [f"  {row.name}: {row.type}, {size(row.bytes)}" for row in self.rows]
        return "\n".join([f"The tape has {size(self.bytes)}." if self.rows else "There is no tape.", *lines])


def tape(m: Module) -> TapeReport:
    """The arrays in which a gradient of loops keeps overwritten values, with their total size in `.bytes`."""
    require_module(m)
    if not isinstance(report := m.metadata.get(METADATA), TapeReport):
        raise Error("tl.tape takes a module that tl.grad made from a loop program.")
    return report
