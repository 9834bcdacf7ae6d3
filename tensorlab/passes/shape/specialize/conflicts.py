"""Shapes that cannot go together, and the words for where they came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorlab import ir
from tensorlab.dialects._shaped import Definitions
from tensorlab.dialects.shape.static import surely_differ
from tensorlab.ir import Location, Op, Shape, ShapedType, Value
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.passes.shape.specialize.knowledge import aliases, best_type, broadcast_conflict, extents
from tensorlab.passes.shape.specialize.signature import argument_name

CONFLICTS = {
    **dict.fromkeys(
        ["shape.cstr_broadcastable", "shape.is_broadcastable", "shape.broadcast"],
        (broadcast_conflict, "do not broadcast"),
    ),
    **dict.fromkeys(["shape.cstr_eq", "shape.shape_eq", "shape.meet"], (surely_differ, "differ")),
}
"""The ops at which shapes meet: how to tell that they cannot, and how to say it."""


class Party(NamedTuple):
    """A shape, and its source: the place of the op that gave it, or a block's argument."""

    shape: Shape | None
    source: Location | Value


class Conflict(NamedTuple):
    verdict: str
    parties: list[Party]


def origin(location: Location) -> Location:
    """What an op has in common with all that rewriting makes of it."""
    return location.original if isinstance(location, RewrittenLocation) else location


def _source(value: Value, program: Definitions) -> Location | Value:
    *_, first = aliases(value, program)
    return origin(op.location) if (op := program.definition(first)) else first


def shapes_of(values: Sequence[Value], program: Definitions) -> list[Party]:
    """The tensors and memrefs among these values."""
    types = [(value, best_type(value, program)) for value in values]
    return [Party(type.dims, _source(value, program)) for value, type in types if isinstance(type, ShapedType)]


def conflict_of(op: Op, program: Definitions) -> Conflict | None:
    test, verdict = CONFLICTS[op.name]
    parties = [Party(extents(shape, program), _source(shape, program)) for shape in op.operands]
    return Conflict(verdict, parties) if test([party.shape for party in parties]) else None


class Origins:
    """Traces sources back through a function as it was written."""

    def __init__(self, original: Op, specialized: Op) -> None:
        self._function, self._definition = original, ir.Uses(original).definition
        self._args = dict(zip(specialized.body.args, original.body.args, strict=True))
        self._ops = {origin(op.location): op for op in reversed(list(original.walk())) if op.location.line}

    def behind(self, source: Location | Value) -> list[Op]:
        """The op at this place, and all those that it depends on."""
        found = [self._ops[source]] if isinstance(source, Location) and source in self._ops else []
        seen = set(found)
        for op in found:
            for earlier in map(self._definition, ir.free_values(op)):
                if earlier and earlier not in seen:
                    seen.add(earlier)
                    found.append(earlier)
        return found

    def lines(self, parties: Sequence[Party]) -> str:
        shapes = [spelled(party.shape) for party in parties]
        width = max(map(len, shapes), default=0)
        rows = (f"  {shape:{width}}  {self._told(party.source)}" for shape, party in zip(shapes, parties, strict=True))
        return "".join(f"\n{row.rstrip()}" for row in rows)

    def _told(self, source: Location | Value) -> str:
        if isinstance(source, Value):
            return f"argument {argument_name(self._function, self._args[source])}" if source in self._args else ""
        ops = self.behind(source)
        if not ops:
            return ""
        op = ops[0]
        if op.name == "shape.shape_of":
            tensor = op.operands[0]
            if tensor in self._function.body.args:
                return f"argument {argument_name(self._function, tensor)}"
            op = self._definition(tensor) or op
        used = {value for each in ops for value in ir.free_values(each)}
        names = [argument_name(self._function, arg) for arg in self._function.body.args if arg in used]
        place = f"line {op.location.line}" if op.location.file == self._function.location.file else op.location
        return f"'{op.name}' on {place}" + (f", from {' and '.join(names)}" if names else "")


def spelled(shape: Shape | None) -> str:
    return "*" if shape is None else "x".join("?" if size is None else str(size) for size in shape) or "scalar"
