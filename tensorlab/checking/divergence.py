"""Following two programs side by side, to find the first op at which they part, and how the error grows."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensorlab.analysis.diff import Diff, diff
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.ir import MemRefType, Op, TensorType, Value, Values, effects_of
from tensorlab.ir.machine import Array
from tensorlab.ir.scopes import scope_of
from tensorlab.ir.uses import defined_values, symbols_used

_MAX_EVENTS = 200_000
_SPARE_BYTES = 64 << 20
"""For what a run itself does not keep: the later turns of a value in a loop, or in a function that is called again."""
_CHUNK = 1 << 16


class Parting(NamedTuple):
    """An op of the second program, the op of the first that it stands for, and what each computed or stored."""

    op: Op
    counterpart: Op | None = None
    expected: Array = None
    got: Array = None
    callers: tuple[Op, ...] = ()
    """The calls through which the first program came to its op, the outermost first."""
    errors: Mapping[Op, float] = {}
    """For each op of the first program that has a counterpart, the largest relative error of that in the whole run."""


class _Event(NamedTuple):
    op: Op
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
        # Two versions of a model may share hardly an op, as in two precisions, and still have the same layers.
        old_layers, new_layers = (_layer_outputs(each.signature.function) for each in (self.a, self.b))
        outputs = {old_layers[key]: new for key, new in new_layers.items() if key in old_layers}
        return {
            new: old
            for old, new in pairs
            if old not in outputs
            and (isinstance(old.type, MemRefType) if isinstance(new.type, MemRefType) else new in settled)
        } | {new: old for old, new in outputs.items()}

    @property
    def are_unrelated(self) -> bool:
        """Whether most of the second program is new, as after a lowering."""
        return 2 * len(self.changes.added) > len(list(self.b.module.walk()))

    def follow(self, args: Arguments, budget: int, visit: Callable[[Parting], object]) -> None:
        """Visits each pair of values, in the order in which the second program comes to them.

        The first program's values are let go as the second's arrive, so the two take the memory of one run.
        """
        expected = _record(self.a, args, budget)

        def compare(op: Op, operands: Sequence[Array], results: Values) -> None:
            for value, content in _contents(op, operands, results):
                if turns := expected.get(self.counterparts.get(value, value)):
                    old = turns.popleft()
                    visit(Parting(op, old.op, old.content, content))

        self.b.observe(args, budget, compare)

    def parting(
        self, args: Arguments, budget: int, is_wrong: Callable[[Parting], bool], ignored: Container[Op]
    ) -> Parting | None:
        """The first pair that is wrong, with the errors of all."""
        functions = {inner: op.symbol for op in self.a.module.ops for inner in op.walk()}
        errors: dict[Op, float] = {}
        found: list[Parting] = []
        path: list[Op] = []

        def visit(pair: Parting) -> None:
            if pair.op in ignored or (op := pair.counterpart) is None:
                return
            if (error := relative_error(pair.expected, pair.got)) is not None:
                errors[op] = max(error, errors.get(op, 0))
            if not found and is_wrong(pair):
                found.append(pair)
                path.append(op)
            elif found and any(symbol.name == functions[path[0]] for symbol in symbols_used(op)):
                path.insert(0, op)  # A call is seen when it returns.

        self.follow(args, budget, visit)
        return found[0]._replace(callers=tuple(path[:-1]), errors=errors) if found else None

    def first_new_op(self) -> Op:
        """Where the fault is if nothing that the programs share differs: in something new, or in what is returned."""
        new = (op for op in self.changes.added if not op.regions and "constant" not in op.decl.traits)
        return next(new, self.b.signature.function.body.terminator)


def relative_error(expected: Array, got: Array) -> float | None:
    """Of the array as a whole, by its norm. Infinite if a NaN or an infinity is not kept, and `None` across shapes."""
    if expected.shape != got.shape:
        return None
    if expected.size <= _CHUNK and expected.tobytes() == got.tobytes():
        return 0
    wide = complex if "c" in (expected.dtype.kind, got.dtype.kind) else float
    gap = size = 0.0
    with np.errstate(all="ignore"):
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        for a, b in np.nditer([expected, got], flags, op_dtypes=[wide, wide], casting="unsafe", buffersize=_CHUNK):
            if not np.isfinite(a.sum()):
                is_kept = ~np.isfinite(a) & ((a == b) | ((a != a) & (b != b)))
                a, b = a[~is_kept], b[~is_kept]
            gap, size = math.hypot(gap, _norm(a - b)), math.hypot(size, _norm(a))
    if not math.isfinite(gap):
        return math.inf
    return gap / size if size else float(gap > 0)


def _norm(array: Array) -> float:
    """Scaled, so that no square overflows. `linalg.norm` would wake BLAS's threads, which takes longer than a run."""
    sizes = np.abs(array)
    largest = float(sizes.max(initial=0))
    return largest and largest * math.sqrt(np.square(sizes / largest).sum())


def _layer_outputs(function: Op) -> dict[Hashable, Value]:
    """The one tensor that leaves each name scope, if only one does, by the scope and its shape."""
    scopes = {value: scope_of(op) for op in function.inner_ops for value in op.results}
    leaving = defaultdict[tuple[str, ...], set[Value]](set)
    for op in function.inner_ops:
        here = scope_of(op)
        for value in op.operands:
            path = scopes.get(value, ())
            for depth in range(1, len(path) + 1):
                if path[:depth] != here[:depth]:
                    leaving[path[:depth]].add(value)
    single = {path: values.pop() for path, values in leaving.items() if len(values) == 1}
    return {(path, value.type.dims): value for path, value in single.items() if isinstance(value.type, TensorType)}


def _contents(op: Op, operands: Sequence[Array], results: Values) -> list[tuple[Value, Array]]:
    """Each value computed, and each memref written with what was stored in it."""
    pairs = [] if "constant" in op.decl.traits else list(zip(op.results, results, strict=True))
    if op.decl.effects and operands:
        pairs += [(memref, operands[0]) for effect, memref in effects_of(op) if effect == "write" and memref]
    return [(value, content) for value, content in pairs if isinstance(content, np.ndarray | np.generic)]


def _record(subject: Subject, args: Arguments, budget: int) -> dict[Value, deque[_Event]]:
    """The contents of each value, turn by turn. Once one does not fit, the later ones could not be paired."""
    events = defaultdict[Value, deque[_Event]](deque)
    room, count = _SPARE_BYTES, 0

    def record(op: Op, operands: Sequence[Array], results: Values) -> None:
        nonlocal room, count
        for value, content in _contents(op, operands, results):
            if is_later := value in events:
                room, count = room - content.nbytes, count + 1
            if not is_later or (room > 0 and count < _MAX_EVENTS):
                events[value].append(_Event(op, content))

    subject.observe(args, budget, record)
    return events
