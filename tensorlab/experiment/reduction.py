"""Shrinking a program to a few ops on which a pass still goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from tensorlab import ir
from tensorlab.ir import Builder, Module, Op, Value
from tensorlab.ir.uses import symbols_used

_MAX_DEPTH, _MAX_SUSPECTS = 5, 8
_MAX_OPS_TRIED = 6000
"""Every candidate is run many times, so the search ends when the candidates' sizes add up to this."""


def reduced(module: Module, entry: Op, suspects: Iterable[Op], fails: Callable[[Module], bool]) -> Module:
    """The smallest program found that `fails`, or else the module itself.

    It starts from the surroundings of each suspect op, and failing those from the whole entry
    function. Then it takes away ever smaller runs of ops, whose results become arguments.
    """
    search = _Search(module, fails)
    starts = [*islice(search.surroundings(suspects), _MAX_DEPTH * _MAX_SUSPECTS)]
    if len(entry.regions[0].blocks) == 1:
        starts.append(list(entry.body.ops[:-1]))
    for ops in starts:
        if search.attempt(ops):
            search.cut(ops)
            break
    return search.best


class _Search:
    def __init__(self, module: Module, fails: Callable[[Module], bool]) -> None:
        self.module = self.best = module
        self.fails, self.uses, self.room = fails, ir.Uses(module), _MAX_OPS_TRIED
        self.order = {op: position for position, op in enumerate(module.walk())}

    def surroundings(self, suspects: Iterable[Op]) -> Iterator[list[Op]]:
        """Each suspect with the ops that feed it, to a growing depth."""
        for suspect in islice((op for op in suspects if op in self.order and _can_stand_alone(op)), _MAX_SUSPECTS):
            ops = {suspect}
            for _ in range(_MAX_DEPTH):
                yield sorted(ops, key=self.order.__getitem__)
                feeding = {self.uses.definition(value) for op in ops for value in ir.free_values(op)} - {None, *ops}
                if not feeding:
                    break
                ops.update(filter(None, feeding))

    def cut(self, ops: list[Op]) -> None:
        size = max(1, len(ops) // 2)
        while size:
            start = 0
            while start < len(ops) > 1:
                rest = ops[:start] + ops[start + size :]
                ops, start = (rest, start) if rest and self.attempt(rest) else (ops, start + size)
            size //= 2

    def attempt(self, ops: Sequence[Op]) -> bool:
        if self.room <= 0:
            return False
        try:
            candidate = self.program_of(ops)
            self.room -= 10 + len(list(candidate.walk()))
            if not self.fails(candidate):
                return False
        except ir.Error:  # Out of their context the ops may be invalid, or the pass may refuse them.
            return False
        self.best = candidate
        return True

    def program_of(self, ops: Sequence[Op]) -> Module:
        """A `@main` of these ops. It takes the values that they need, and returns those that they do not use up."""
        used = ir.use_counts(ops)
        defined = {result for op in ops for result in op.results}
        needed = dict.fromkeys(value for op in ops for value in ir.free_values(op) if value not in defined)
        builder = Builder()

        def body(*args: Value) -> list[Value]:
            cloner = ir.Cloner(zip(needed, args, strict=True))
            builder.ops += cloner.ops(ops)
            return [cloner[result] for op in ops for result in op.results if not used[result]]

        builder.function("main", [Value(value.type, value.name) for value in needed], body)
        builder.ops += self.symbols_for(ops)
        return builder.module()

    def symbols_for(self, ops: Sequence[Op]) -> list[Op]:
        table, reached = self.module.symbols, list(ops)
        for user in reached:
            names = {symbol.name: None for op in ir.all_ops([user]) for symbol in symbols_used(op)}
            reached += [table[name] for name in names if name in table and table[name] not in reached]
        return reached[len(ops) :]


def _can_stand_alone(op: Op) -> bool:
    return op.decl.traits.isdisjoint(("terminator", "symbol", "symbol_table")) and not op.decl.parents
