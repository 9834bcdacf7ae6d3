"""Following two programs side by side, to find the first op at which they part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.analysis.diff import Diff, diff
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.ir import MemRefType, Op, Value, Values, effects_of
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import defined_values

_MAX_EVENTS = 200_000
_MAX_BYTES = 256 << 20


class Parting(NamedTuple):
    """An op of the second program, the op of the first that it stands for, and what each computed or stored."""

    op: Op
    counterpart: Op | None = None
    expected: Array = None
    got: Array = None


class _Event(NamedTuple):
    op: Op
    subject: Value
    """The value computed, or the memref written."""
    content: Array


class SideBySide:
    """Values are paired as a diff pairs them, and then by turn: a value's third result with its pair's third."""

    def __init__(self, a: Subject, b: Subject) -> None:
        self.a, self.b = a, b

    @cached_property
    def changes(self) -> Diff:
        return diff(self.a.module, self.b.module)

    @cached_property
    def counterparts(self) -> dict[Value, Value]:
        """For a value of the second program, another one of the first that should be equal. A shared value should."""
        olds = defined_values(self.a.module.ops)
        if not olds.isdisjoint(defined_values(self.b.module.ops)):
            return {}
        # A new op may sit where an old one did and mean something else. What an unchanged op uses likely does not.
        added = set(self.changes.added)
        settled = {value for op in self.b.module.walk() if op not in added for value in (*op.operands, *op.results)}
        pairs = (*self.changes.replacements.items(), *self.changes.values.items())
        return {
            new: old
            for old, new in pairs
            if (isinstance(old.type, MemRefType) if isinstance(new.type, MemRefType) else new in settled)
        }

    @property
    def are_unrelated(self) -> bool:
        """Whether most of the second program is new, as after a lowering."""
        return 2 * len(self.changes.added) > len(list(self.b.module.walk()))

    def differences(self, args: Arguments, budget: int) -> Iterator[Parting]:
        """Each pair that differs in any bit, in the order in which the second program comes to them."""
        expected: dict[Value, list[_Event]] = defaultdict(list)
        for event in _events(self.a, args, budget):
            expected[event.subject].append(event)
        turns = {subject: iter(events) for subject, events in expected.items()}
        for event in _events(self.b, args, budget):
            old = next(turns.get(self.counterparts.get(event.subject, event.subject), iter(())), None)
            if old and old.content.tobytes() != event.content.tobytes():
                yield Parting(event.op, old.op, old.content, event.content)

    def first_new_op(self) -> Op:
        """Where the fault is if nothing that the programs share differs: in something new, or in what is returned."""
        new = (op for op in self.changes.added if not op.regions and "constant" not in op.decl.traits)
        return next(new, self.b.signature.function.body.terminator)


def _events(subject: Subject, args: Arguments, budget: int) -> list[_Event]:
    events: list[_Event] = []
    room = _MAX_BYTES

    def record(op: Op, operands: Sequence[Array], results: Values) -> None:
        nonlocal room
        if "constant" in op.decl.traits or len(events) >= _MAX_EVENTS:
            return
        pairs = list(zip(op.results, results, strict=True))
        if op.decl.effects and operands:
            pairs += [(memref, operands[0]) for effect, memref in effects_of(op) if effect == "write" and memref]
        for value, content in pairs:
            if isinstance(content, np.ndarray | np.generic) and (room := room - content.nbytes) > 0:
                events.append(_Event(op, value, content))

    subject.observe(args, budget, record)
    return events
