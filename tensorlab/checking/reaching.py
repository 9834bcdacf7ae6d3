"""The values that reach some ops in a run of the whole program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import bare
from tensorlab.checking.observation import MAX_STEPS, Arguments, Subject
from tensorlab.checking.reduction import needed_by
from tensorlab.ir import Op, ShapedType, Value, Values

_MAX_TURNS, _MAX_BYTES = 2000, 256 << 20


class Reaching:
    """Ops in a loop or in a callee run many times, and the fault may show in any one turn."""

    def __init__(self, subject: Subject, args: Arguments, ops: Sequence[Op]) -> None:
        self._inside, self._last = set(ir.all_ops(ops)), ops[-1]
        self._wanted = {value for op in ops for value in ir.free_values(op)}
        self._turns: list[dict[Value, Any]] = []
        self._current: dict[Value, Any] = {}
        self._room = _MAX_BYTES
        subject.observe(args, MAX_STEPS, self._after, disturb=self._before)

    def calls(self, ops: Sequence[Op]) -> list[Arguments]:
        """The arguments of any part of the ops, for each turn."""
        needed = needed_by(ops)
        return [tuple(turn[value] if value in turn else _zeros(value) for value in needed) for turn in self._turns]

    @property
    def _has_room(self) -> bool:
        return len(self._turns) < _MAX_TURNS and (self._room > 0 or not self._turns)

    def _before(self, op: Op, operands: Values) -> Values:
        """Memory is copied when it is first met, before the ops have written to it."""
        if op in self._inside and self._has_room:
            for value, content in zip(op.operands, operands, strict=False):
                if value in self._wanted and value not in self._current:
                    self._current[value] = kept = content.array.copy() if isinstance(content, Buffer) else bare(content)
                    self._room -= getattr(kept, "nbytes", 0)
        return operands

    def _after(self, op: Op, operands: Sequence[Any], results: Values) -> None:
        if op is self._last and (self._current or not self._turns):
            # An op above the loop ran only before the first turn.
            self._turns.append((self._turns[-1] if self._turns else {}) | self._current)
            self._current = {}


def _zeros(value: Value) -> Any:
    """For a value that only a branch not taken uses."""
    dims = value.type.dims if isinstance(value.type, ShapedType) else ()
    return np.zeros([size or 0 for size in dims or ()], value.type.scalar.storage)[()]
