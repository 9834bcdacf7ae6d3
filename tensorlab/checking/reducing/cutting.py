"""A head start for the search: the few ops around a guilty rewrite, cut out as a program of their own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from tensorlab import ir
from tensorlab.checking.bisection import Culprit
from tensorlab.checking.observation import MAX_STEPS, Arguments
from tensorlab.checking.reducing.cases import Case
from tensorlab.checking.reducing.failures import Miscompile
from tensorlab.checking.reducing.recording import Turns
from tensorlab.checking.reducing.search import Search
from tensorlab.ir import Module, Op
from tensorlab.rewrite.layers import inputs_of, program_of

_MAX_DEPTH, _MAX_SUSPECTS = 5, 8


def try_cuts(search: Search, culprit: Culprit, name: str) -> bool:
    """Until one fails, as a function of this name."""
    failure, start = search.failure, search.best
    assert isinstance(failure, Miscompile)
    cutter, tried = _Cutter(replace(start, module=culprit.before)), set[tuple[Op, ...]]()
    for ops in _cuts(cutter, culprit, start.is_long):
        if search.is_spent:
            break
        if tuple(ops) in tried or not (module := cutter.program_of(ops, name)):
            continue
        tried.add(tuple(ops))
        cut = Case(module, (culprit.step.transform,), name)
        # Generated inputs save a run of the whole program. But only a rule can tell that they show the same fault.
        if failure.rule and not failure.has_given_inputs and search.attempt(cut):
            return True
        if search.attempt(cut, partial(_reaching, ops, culprit, failure)):
            return True
    return False


def _cuts(cutter: _Cutter, culprit: Culprit, is_long: bool) -> Iterator[list[Op]]:
    """The rewrite's own ops come first, since finding the other suspects takes slow runs of the whole program."""
    if culprit.rewrite is not None:
        yield from cutter.surroundings(culprit.removed)
    for suspect in () if is_long else islice(dict.fromkeys(culprit.suspects), _MAX_SUSPECTS):
        yield from cutter.surroundings([suspect])


def _reaching(ops: Sequence[Op], culprit: Culprit, failure: Miscompile) -> list[Arguments]:
    turns = Turns(ops, inputs_of(ops))
    if experiment := culprit.experiment():
        experiment.first.observe(failure.first.args, MAX_STEPS, turns.after, disturb=turns.before)
        failure.meter.spent += failure.first.cost / 2
    return turns.calls


class _Cutter:
    def __init__(self, case: Case) -> None:
        self.case, self.order = case, {op: position for position, op in enumerate(case.ops)}

    def surroundings(self, suspects: Iterable[Op]) -> Iterator[list[Op]]:
        """Some ops with those that feed them, to a growing depth. Then each loop or branch that they are in."""
        ops = core = {op for op in suspects if op in self.order and _can_stand_alone(op)}
        for _ in range(_MAX_DEPTH if core else 0):
            yield (cut := self._with_constants(ops))
            if not (feeding := self._feeding(cut)):
                break
            ops = {*cut, *feeding}
        for op in self.case.around(min(core, key=self.order.__getitem__)) if core else ():
            if _can_stand_alone(op):
                yield self._with_constants([op])

    def _feeding(self, ops: Sequence[Op]) -> set[Op]:
        return {op for value in inputs_of(ops) if (op := self.case.uses.definition(value))}

    def _with_constants(self, ops: Iterable[Op]) -> list[Op]:
        """The outermost of the ops, in order, with the constants that they use: a pattern may ask for those."""
        chosen = set(ops)
        outermost = [op for op in chosen if chosen.isdisjoint(self.case.around(op))]
        constants = {op for feeder in self._feeding(outermost) for op in self._constant(feeder)}
        return sorted({*outermost, *constants}, key=self.order.__getitem__)

    def _constant(self, op: Op | None) -> list[Op]:
        """The ops that make a constant of one number, which may be broadcast or converted. None if it is not one."""
        if op and len(op.operands) == 1 and not op.decl.traits.isdisjoint(("broadcast", "cast")):
            source = self._constant(self.case.uses.definition(op.operands[0]))
            return source and [*source, op]
        return [op] if op and ir.single_number(ir.constant_of(op)) is not None else []

    def program_of(self, ops: Sequence[Op], name: str) -> Module | None:
        """It takes the values that the ops need, and returns those that they do not use up."""
        used, cloner = (
            ir.use_counts(ops),
            ir.Cloner((value, ir.Value(value.type, value.name)) for value in inputs_of(ops)),
        )
        copies = cloner.ops(ops)
        outputs = [cloner[result] for op in ops for result in op.results if not used[result]]
        try:
            ir.verify(program := program_of(copies, outputs, self.case.module, name))
        except ir.Error:  # Out of their context the ops may be invalid.
            return None
        return program


def _can_stand_alone(op: Op) -> bool:
    return op.decl.traits.isdisjoint(("terminator", "symbol", "symbol_table")) and not op.decl.parents
