"""Cutting a few ops out of a program, as a program of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MappingProxyType

from tensorlab import ir
from tensorlab.ir import Builder, Module, Op, Value
from tensorlab.ir.uses import symbols_used

_MAX_DEPTH = 5


class Cutter:
    def __init__(self, module: Module) -> None:
        self.module, self.uses = module, ir.Uses(module)
        self.order = {op: position for position, op in enumerate(module.walk())}
        blocks = ((op, block) for op in module.walk() for region in op.regions for block in region.blocks)
        self.parents = {inner: op for op, block in blocks for inner in block.ops}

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
        return {op for value in needed_by(ops) if (op := self.uses.definition(value))}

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
        if not op or "constant" not in op.decl.traits:
            return []
        return [op] if any(ir.single_number(attr) is not None for _, attr in op.attrs.items()) else []

    def program_of(self, ops: Sequence[Op]) -> Module:
        """A `@main` of these ops. It takes the values that they need, and returns those that they do not use up."""
        used, needed, builder = ir.use_counts(ops), needed_by(ops), Builder()

        def body(*args: Value) -> list[Value]:
            cloner = ir.Cloner(zip(needed, args, strict=True))
            builder.ops += cloner.ops(ops)
            return [cloner[result] for op in ops for result in op.results if not used[result]]

        builder.function("main", [Value(value.type, value.name) for value in needed], body)
        builder.ops += self._symbols_for(ops)
        # The rest of the metadata describes the old arguments and results.
        rules = {key: value for key, value in self.module.metadata.items() if key == "derivative_rules"}
        return Module(builder.module().op, MappingProxyType(rules))

    def _symbols_for(self, ops: Sequence[Op]) -> list[Op]:
        table, reached = self.module.symbols, list(ops)
        for user in reached:
            names = {symbol.name: None for op in ir.all_ops([user]) for symbol in symbols_used(op)}
            reached += [table[name] for name in names if name in table and table[name] not in reached]
        return reached[len(ops) :]


def needed_by(ops: Sequence[Op]) -> list[Value]:
    defined = {result for op in ops for result in op.results}
    return list(dict.fromkeys(value for op in ops for value in ir.free_values(op) if value not in defined))


def _can_stand_alone(op: Op) -> bool:
    return op.decl.traits.isdisjoint(("terminator", "symbol", "symbol_table")) and not op.decl.parents
