"""The machine of the `reference` backend, on arguments that are not known. The ops' meanings run on it unchanged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any
from weakref import WeakSet

import numpy as np

from tensorlab.backends.evaluator import laid_out
from tensorlab.backends.faults import blame
from tensorlab.backends.program import Program, Step
from tensorlab.backends.reference.machine import Hooks, Reference
from tensorlab.backends.reference.memory import Buffer
from tensorlab.checking.proofs.execution.cases import Case, Impossible
from tensorlab.checking.proofs.execution.externals import is_external, results_of_external
from tensorlab.checking.proofs.execution.meanings import run_meaning
from tensorlab.checking.proofs.execution.memory import Memory
from tensorlab.checking.proofs.execution.poisoning import bare, inherited, poison_of, poisoned
from tensorlab.checking.proofs.symbolic import Symbolic, any_term, elementwise, moved
from tensorlab.checking.proofs.terms import TRUE, Term, all_of, negation, split_poison
from tensorlab.checking.proofs.work import spend
from tensorlab.dialects.flow.exits import Leaving
from tensorlab.ir import (
    MemRefType,
    Op,
    Type,
    UnsupportedError,
    Value,
    Values,
    has_only,
)
from tensorlab.ir.machine import Array, Variable

_MAX_GUARDS = 12
"""Branches that are nested deeper, as in a recursion, are split into cases."""


class SymbolicMachine(Reference):
    """Runs a program for all the inputs of a case at once. Where it would fail, the case leaves those inputs out."""

    def __init__(self, program: Program, case: Case, is_strict: bool) -> None:
        super().__init__(program, Hooks())
        self.case, self.is_strict, self.may_regroup = case, is_strict, not is_strict
        self.memory = Memory()
        self.failures: list[tuple[int, Term]] = []
        """Each condition under which the program fails, after how many of the case's facts."""
        self.printed: list[tuple[str, Values]] = []
        self.guards: list[Term] = []
        """The conditions of the branches around the running op. Both arms run, and effects count where these hold."""
        self.poisons: list[Array] = []
        """Where the running op's results are poison."""
        self.loaded: set[Value | Op] = set()
        """The ops that have read memory, and their results."""

    # One op.

    def apply(self, step: Step, operands: Values) -> Values:
        spend(1)
        op, around, self.poisons = step.op, self.poisons, []
        handles_poison = step.run and (op.regions or not step.traits.isdisjoint(("call", "tracks_poison", "select")))
        try:
            if self.careful and not handles_poison and has_only(op):
                self.explained = 0
                results = step.results(run_meaning(self, step, tuple(map(bare, operands)), self.is_strict))
                self.poisons += inherited(step, operands[self.explained :])
            else:
                results = step.results(run_meaning(self, step, operands, self.is_strict))
            for condition in self.poisons if not results else ():
                self.undefined_if(condition, "")
            return tuple([reduce(poisoned, self.poisons, result) for result in results])
        finally:
            self.poisons = around

    def move(self, function: Callable[..., Array], *values: Array) -> Array:
        self.explained = len(values)
        return moved(function, [self.env[each] for each in self.op.operands[: len(values)]] if self.careful else values)

    def derive(
        self, function: Callable[..., Array], *values: Array, reach: Callable[..., Array] | None = None
    ) -> Array:
        if reach is None:
            return moved(function, values)
        result = function(*map(bare, values))
        return poisoned(result, reach(*map(poison_of, values))) if self.careful else result

    # Faults.

    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        self._fail_if(split_poison(any_term(condition))[1])

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        self.undefined_if(self.used(condition), message)

    def _fail_if(self, condition: Term) -> None:
        if self.case.rules_out(condition):
            return
        if not self.case.rules_out(reached := all_of([*self.guards, condition])):
            self.failures.append((len(self.case.facts), reached))
            self.case.assume(negation(reached))
        if condition is TRUE:
            raise Impossible

    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        if not self.case.rules_out(any_term(condition)):
            self.careful = True
            self.poisons.append(condition)

    def used(self, value: Array) -> Array:
        """A value that must not be poison."""
        if type(value) is not Symbolic or not self.careful:
            return value
        self.undefined_if(poison_of(value), "")
        return bare(value)

    def tell(self, term: Term) -> np.generic:
        """The value of a term in this case."""
        poison, value = split_poison(term)
        self._fail_if(poison)
        self._commit()
        return self.case.value_of(value) if value.op != "constant" else value.value

    def _commit(self) -> None:
        """Goes on only in the case that the branches around are taken, before something that cannot be guarded."""
        if not self.case.value_of(all_of(self.guards)):
            raise Impossible

    def concrete(self, value: Array) -> Array:
        if type(value) is not Symbolic:
            return value
        return np.array([int(each) for each in value.ravel()], value.dtype).reshape(value.shape)[()]

    # Control flow.

    def branch(self, index: Array, cases: Sequence[Callable[[], Values]]) -> Values:
        index = self.used(index)
        if type(index) is not Symbolic or len(self.guards) > _MAX_GUARDS:
            return cases[int(index)]()
        conditions = [~index, index] if index.dtype == bool else [index == at for at in range(len(cases))]
        arms = [(holds, self._arm(any_term(holds), case)) for holds, case in zip(conditions, cases, strict=True)]
        if not (taken := [(holds, results) for holds, results in arms if results is not None]):
            raise Impossible
        return reduce(lambda rest, arm: tuple(map(partial(_chosen, arm[0]), arm[1], rest)), taken[1:], taken[0][1])

    def _arm(self, condition: Term, run: Callable[[], Values]) -> Values | None:
        """`None` if it is not taken in this case."""
        stack, self.guards = self.stack, [*self.guards, condition]
        try:
            return None if self.case.rules_out(condition) else run()
        except (Impossible, Leaving):
            if self.case.value_of(all_of(self.guards)):
                raise
            self.stack = stack
            return None
        finally:
            self.guards = self.guards[:-1]

    def loop(self, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values) -> Values:
        start, stop, step = map(self.used, (start, stop, step))
        if Symbolic not in map(type, (start, stop, step)):
            return super().loop(start, stop, step, body, carries)
        self.undefined_if(step <= 0, "")
        unsigned = f"u{start.dtype.itemsize}"
        count = np.where(start < stop, (stop - start - 1).astype(unsigned) // step.astype(unsigned) + 1, 0)
        for _ in range(int(count)):
            carries, start = body(start, *carries), start + step
        return tuple(carries)

    def invoke(self, function: Op, args: Values) -> Values:
        return results_of_external(function, args) if is_external(function) else super().invoke(function, args)

    # Memory and output. `Reference` checks each access, and gives the numbers of the cells that it reaches.

    def allocate(self, shape: Sequence[Array], element: Type, scoped: bool = False) -> Buffer:
        self.careful = True
        shape = (*map(int, shape), *element.lanes)
        self.undefined_if(any(size < 0 for size in shape), "")
        unwritten = np.broadcast_to(poisoned(element.dtype.type(0), True).terms, shape)
        made = self.memory.hold(Symbolic(unwritten, element.dtype), "stack" if scoped else "heap")
        if scoped:
            self.stack = self.stack or WeakSet()
            self.stack.add(made)
        return made

    def hold(self, variable: Variable) -> Buffer:
        if not variable.constant or variable.contents is None:
            raise UnsupportedError("uses a global that may change, which a proof does not follow from call to call.")
        return laid_out(variable.contents, variable.type, partial(self.memory.hold, home="global", read_only=True))

    def retype(self, memref: Buffer, shape: Sequence[int], element: Type) -> Buffer:
        raise UnsupportedError("reads bytes as other elements, which a proof cannot follow.")

    def free(self, memref: Buffer) -> None:
        self._commit()
        super().free(memref)

    def _at(self, memref: Buffer, indices: Sequence[Array], access: Callable[[Sequence[Array]], Values]) -> Values:
        """An access at an unknown subscript is a branch over all that it may be."""
        indices = [*map(self.used, indices)]
        for at, size in zip(indices, memref.shape, strict=False):
            self.undefined_if((at < 0) | (at >= size), "")

        def from_axis(known: list[Array]) -> Values:
            if (axis := len(known)) == len(indices):
                return access(known)
            if type(indices[axis]) is not Symbolic:
                return from_axis([*known, indices[axis]])
            return self.branch(indices[axis], [partial(from_axis, [*known, at]) for at in range(memref.shape[axis])])

        return from_axis([])

    def load(self, memref: Buffer, indices: Sequence[Array] = ()) -> Array:
        self.loaded.update([self.op, *self.op.results])
        return self._at(memref, indices, lambda at: (self.memory.read(memref, Reference.load(self, memref, at)),))[0]

    def store(self, memref: Buffer, value: Array, indices: Sequence[Array] = ()) -> None:
        is_a_copy = np.ndim(value) or (self.op in self.loaded and not indices) or self.loaded & {*self.op.operands[:1]}
        value = value if is_a_copy else self.used(value)

        def write(at: Sequence[Array]) -> Values:
            self.store_lanes(memref, value, tuple(at))
            return ()

        self._at(memref, indices, write)

    def load_at(self, memref: Buffer, where: Array) -> Array:
        return self.memory.read(memref, super().load_at(memref, where))

    def store_at(self, memref: Buffer, value: Array, where: Array) -> None:
        self.store_lanes(memref, self.used(value), where)

    def store_lanes(self, memref: Buffer, value: Array, where: Array) -> None:
        self.undefined_if(memref.freed or memref.read_only, "")
        value = self.used(value) if memref.home == "caller" else value
        super().store_at(memref, cells := memref.array[where], where)
        self.memory.write(memref, cells, value, all_of(self.guards))

    def print(self, format: Callable[..., str], *values: Array) -> None:
        """The text is that for some fixed numbers, which tells how it would spell any others."""
        self._commit()
        values = tuple(map(self.used, values))
        self.printed.append((format(*(np.full(np.shape(x), -1).astype(x.dtype)[()] for x in values)), values))

    def hand_over(self, value: Array, type: Type) -> Array:
        if isinstance(type, MemRefType):
            self.undefined_if(value.freed, "")
            return self.used(self.load(value))
        if type.scalar.storage is None:
            raise blame(self.op, UnsupportedError(f"gives a {type}, and a proof compares only numbers."))
        return self.used(value)


def _chosen(holds: Array, if_true: Any, if_false: Any) -> Any:
    """Between values that cannot be mixed element by element, such as two memrefs, the case must choose."""
    if if_true is if_false:
        return if_true
    are_numbers = all(isinstance(each, Symbolic | np.ndarray | np.generic) for each in (if_true, if_false))
    if are_numbers and if_true.shape == if_false.shape:
        return elementwise("where", holds, if_true, if_false)
    return if_true if holds else if_false
