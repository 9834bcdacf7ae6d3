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
    """The arrays that a gradient keeps for its backward pass."""

    rows: tuple[Row, ...]
    """The `name`, `type` and `bytes` of each tape."""

    @property
    def bytes(self) -> int | None:
        """The total size of the tapes, or `None` if a size is symbolic.

        A tape that is declared inside a loop counts once, though in a parallel loop each thread has its own.
        """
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
    """The tapes of a module that `tl.grad` made: the arrays that it keeps for its backward pass, as a table.

    A tape holds the overwritten part of an array, with one more dimension for each loop that overwrites it. Only what
    the backward pass reads is kept. The option `tape` of `tl.grad` chooses among:

    - `"all"`: each loop runs once, and keeps the locals of every iteration and every value that it overwrites.
    - `"auto"`: a loop keeps what an iteration overwrites outside itself. The backward pass recomputes its locals.
    - `"none"`: a loop that carries values keeps only their initial ones. For each iteration, the backward pass runs all
      the earlier ones again. A loop whose iterations are independent is treated as under `"auto"`.

    A tape's size may depend only on the sizes of the arguments, because JAX needs it in advance. A loop over
    `range(ptr[i], ptr[i + 1])` is therefore recomputed in every mode. If such a loop carries values, and its variable
    is a subscript of some array, its tape is as long as that array. Without such an array, as in some loops over
    `range(steps)`, the loop is treated as under `"none"`.

    The option has no effect on a graph. There this lists the forward values that backward ops read, some of which XLA
    may fuse away.
    """
    require_module(m)
    if not isinstance(report := m.metadata.get(METADATA), TapeReport):
        raise Error("tl.tape takes a module that tl.grad made.")
    return report
