"""The values of a failing run. An argument that stands in for deleted ops gets what they computed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab import ir
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import bare
from tensorlab.checking.arrays import dims_of
from tensorlab.ir import Op, Value, Values
from tensorlab.ir.machine import Array

_MAX_TURNS, _MAX_BYTES = 2000, 512 << 20


class Recording:
    """The hooks of a run, which keep what each value was at first, and each index at last."""

    def __init__(self) -> None:
        self.first: dict[Value, Array] = {}
        self.last: dict[Value, Array] = {}
        self.room = _MAX_BYTES

    def keep(self, value: Value, content: Array) -> None:
        """Memory is copied when it is first met, before an op has written to it."""
        if value not in self.first and self.room > 0:
            kept = np.array(content.array) if isinstance(content, Buffer) else _in_iteration(0, value, content)
            self.first[value], self.room = kept, self.room - getattr(kept, "nbytes", 0)
        if value.type is ir.index:
            self.last[value] = _in_iteration(-1, value, content)

    def before(self, op: Op, operands: Values) -> Values:
        for value, content in zip(op.operands, operands, strict=False):
            self.keep(value, content)
        return operands

    def after(self, op: Op, operands: Sequence[Array], results: Values) -> None:
        for value, content in zip(op.results, results, strict=False):
            if not isinstance(content, Buffer):
                self.keep(value, content)


class Turns(Recording):
    """What reaches some ops from outside. In a loop or a callee they run many times, and any one turn may go wrong."""

    def __init__(self, ops: Sequence[Op], wanted: Sequence[Value]) -> None:
        super().__init__()
        self.inside, self.end, self.wanted = set(ir.all_ops(ops)), ops[-1], dict.fromkeys(wanted)
        self.turns: list[dict[Value, Array]] = []

    @property
    def calls(self) -> list[tuple[Array, ...]]:
        return [tuple(turn[each] if each in turn else zeros_for(each) for each in self.wanted) for turn in self.turns]

    def keep(self, value: Value, content: Array) -> None:
        if value in self.wanted and len(self.turns) < _MAX_TURNS:
            super().keep(value, content)

    def before(self, op: Op, operands: Values) -> Values:
        return super().before(op, operands) if op in self.inside else operands

    def after(self, op: Op, operands: Sequence[Array], results: Values) -> None:
        if op is self.end and (self.first or not self.turns):
            # An op above the loop ran only before the first turn.
            self.turns.append((self.turns[-1] if self.turns else {}) | self.first)
            self.first = {}


def _in_iteration(at: int, value: Value, content: Array) -> Array:
    """The body of a structured op runs on whole arrays, so a number in it comes with those of all other iterations."""
    content = bare(content)
    if dims_of(value.type) == () and isinstance(content, np.ndarray) and content.ndim:
        return content.flat[at] if content.size else zeros_for(value)
    return content


def zeros_for(value: Value) -> Array:
    """For a value that the run did not reach."""
    return np.zeros([size or 0 for size in dims_of(value.type) or ()], value.type.scalar.storage)[()]
