"""Cutting a few ops out of a program, as a program of their own, and finding the values that reach them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MappingProxyType

import numpy as np

from tensorlab import ir
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import bare
from tensorlab.checking.arrays import dims_of
from tensorlab.checking.observation import MAX_STEPS, Arguments, Subject
from tensorlab.ir import Builder, Module, Op, Value, Values
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_reached

_MAX_DEPTH = 5
_MAX_TURNS, _MAX_BYTES = 2000, 256 << 20


class Cutter:
    def __init__(self, module: Module) -> None:
        self.module, self.uses = module, ir.Uses(module)
        self.order = {op: position for position, op in enumerate(module.walk())}
        self.parents = {inner: op for op in module.walk() for inner in op.inner_ops}

    def surroundings(self, suspects: Iterable[Op]) -> Iterator[list[Op]]:
        """Some ops with those that feed them, to a growing depth. Then each loop or branch that they are in."""
        ops = core = {op for op in suspects if op in self.order and _can_stand_alone(op)}
        for _ in range(_MAX_DEPTH if core else 0):
            yield (cut := self._with_constants(ops))
            if not (feeding := self._feeding(cut)):
                break
            ops = {*cut, *feeding}
        for op in self._around(min(core, key=self.order.__getitem__)) if core else ():
            if _can_stand_alone(op):
                yield self._with_constants([op])

    def shrink(self, ops: list[Op], fails: Callable[[list[Op]], bool], has_room: Callable[[], bool]) -> None:
        """Takes away ever smaller runs of ops, whose results become arguments, for as long as the rest still fails."""
        ops = [op for op in ops if not self._constant(op)]  # An argument is no simpler than a number.
        size = max(1, len(ops) // 2)
        while size:
            start = 0
            while start < len(ops) > 1 and has_room():
                rest = ops[:start] + ops[start + size :]
                ops, start = (rest, start) if rest and fails(self._with_constants(rest)) else (ops, start + size)
            size //= 2

    def _around(self, op: Op) -> Iterator[Op]:
        while op in self.parents:
            yield (op := self.parents[op])

    def _feeding(self, ops: Sequence[Op]) -> set[Op]:
        return {op for value in _needed_by(ops) if (op := self.uses.definition(value))}

    def _with_constants(self, ops: Iterable[Op]) -> list[Op]:
        """The outermost of the ops, in order, with the constants that they use: a pattern may ask for those."""
        chosen = set(ops)
        outermost = [op for op in chosen if chosen.isdisjoint(self._around(op))]
        constants = {op for feeder in self._feeding(outermost) for op in self._constant(feeder)}
        return sorted({*outermost, *constants}, key=self.order.__getitem__)

    def _constant(self, op: Op | None) -> list[Op]:
        """The ops that make a constant of one number, which may be broadcast or converted. None if it is not one."""
        if op and len(op.operands) == 1 and not op.decl.traits.isdisjoint(("broadcast", "cast")):
            source = self._constant(self.uses.definition(op.operands[0]))
            return source and [*source, op]
        return [op] if op and ir.single_number(ir.constant_of(op)) is not None else []

    def program_of(self, ops: Sequence[Op]) -> Module:
        """A `@main` of these ops. It takes the values that they need, and returns those that they do not use up."""
        used, needed, builder = ir.use_counts(ops), _needed_by(ops), Builder()

        def body(*args: Value) -> list[Value]:
            cloner = ir.Cloner(zip(needed, args, strict=True))
            builder.ops += cloner.ops(ops)
            return [cloner[result] for op in ops for result in op.results if not used[result]]

        builder.function("main", [Value(value.type, value.name) for value in needed], body)
        builder.ops += symbols_reached(ops, self.module.symbols.get)
        # The rest of the metadata describes the old arguments and results.
        rules = {key: value for key, value in self.module.metadata.items() if key == "derivative_rules"}
        return Module(builder.module().op, MappingProxyType(rules))


class Reaching:
    """Ops in a loop or in a callee run many times, and the fault may show in any one turn."""

    def __init__(self, subject: Subject, args: Arguments, ops: Sequence[Op]) -> None:
        self._inside, self._last = set(ir.all_ops(ops)), ops[-1]
        self._wanted = {value for op in ops for value in ir.free_values(op)}
        self._turns: list[dict[Value, Array]] = []
        self._current: dict[Value, Array] = {}
        self._room = _MAX_BYTES
        subject.observe(args, MAX_STEPS, self._after, disturb=self._before)

    def calls(self, ops: Sequence[Op]) -> list[Arguments]:
        """The arguments of any part of the ops, for each turn."""
        needed = _needed_by(ops)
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

    def _after(self, op: Op, operands: Sequence[Array], results: Values) -> None:
        if op is self._last and (self._current or not self._turns):
            # An op above the loop ran only before the first turn.
            self._turns.append((self._turns[-1] if self._turns else {}) | self._current)
            self._current = {}


def _zeros(value: Value) -> Array:
    """For a value that only a branch not taken uses."""
    return np.zeros([size or 0 for size in dims_of(value.type) or ()], value.type.scalar.storage)[()]


def _needed_by(ops: Sequence[Op]) -> list[Value]:
    defined = {result for op in ops for result in op.results}
    return list(dict.fromkeys(value for op in ops for value in ir.free_values(op) if value not in defined))


def _can_stand_alone(op: Op) -> bool:
    return op.decl.traits.isdisjoint(("terminator", "symbol", "symbol_table")) and not op.decl.parents
