"""How much memory a gradient spends on remembering."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.analysis.lifetimes import amount
from tensorlab.dialects._shaped import shaped
from tensorlab.ir import Error, Module, Op, ShapedType, Value, free_values
from tensorlab.ir.display import Displayable
from tensorlab.rewrite import require_module

METADATA = "tape"


class Row(NamedTuple):
    name: str
    """That of the array or the variable whose versions it holds. In a graph, that of the value or of its op."""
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


def kept_by_graph(gradient: Op, count: int) -> TapeReport:
    """What the backward pass reads of the forward pass. The first `count` arguments are not cotangents."""
    args, ops = gradient.body.args, gradient.body.ops[:-1]
    forward = {arg: arg for arg in args[:count]}  # Gives what must be kept for each. A broadcast can be made again.
    backward, kept = set(args[count:]), set[Value]()
    for op in ops:
        inputs = free_values(op)
        known = [forward[value] for value in inputs if value in forward]
        if not backward.isdisjoint(inputs):
            backward.update(op.results)
            kept.update(known)
        elif known:  # Otherwise it is a constant.
            forward.update({result: known[0] if "broadcast" in op.decl.traits else result for result in op.results})
    return TapeReport(tuple(_row(value, op) for op in ops for value in op.results if value in kept))


def _row(value: Value, maker: Op) -> Row:
    type = value.type
    has_size = isinstance(type, ShapedType) and type.is_static and type.element.storage is not None
    size = shaped(value).size * type.dtype.itemsize if has_size else None
    return Row(str(value.name) if value.is_named else maker.name.partition(".")[2], str(type), size)


def tape(m: Module) -> TapeReport:
    """The arrays that a gradient keeps for its backward pass, with their total size in `.bytes`."""
    require_module(m)
    if not isinstance(report := m.metadata.get(METADATA), TapeReport):
        raise Error("tl.tape takes a module that tl.grad made.")
    return report
