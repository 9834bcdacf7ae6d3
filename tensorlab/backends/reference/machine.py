"""The machine of the `reference` backend: one op at a time, on NumPy values, watching for undefined behaviour."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import index as as_int
from operator import lt
from weakref import WeakSet

import numpy as np

from tensorlab.backends.evaluator import Evaluator, laid_out
from tensorlab.backends.faults import BudgetError, UndefinedError, fill
from tensorlab.backends.program import Plan, Program, Step, check_size
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import Cause, Poison, bare, derived, inherited, poisoned, refuse_poison
from tensorlab.backends.reference.races import Races
from tensorlab.ir import (
    Block,
    MemRefType,
    Op,
    RunError,
    TensorType,
    Type,
    Value,
    Values,
    VectorType,
    effects_of,
    free_values,
    has_only,
)
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array, Variable
from tensorlab.ir.memory_access import element_access


@dataclass(frozen=True)
class Hooks:
    """For tools that watch a run."""

    budget: float = float("inf")
    """How many ops may run before a `BudgetError`."""
    observe: Callable[[Op, Sequence[Array], Values], object] | None = None
    """Called after each op but terminators, with its operands and results. Those may be `Poison` or a `Buffer`."""
    disturb: Callable[[Op, Values], Values] | None = None
    """Gives the operands that each op is to use in place of its own."""
    printed: Callable[[str, Values], object] | None = None
    """Takes the text and the values of each print, in place of standard output."""
    entered: Callable[[Block, Values], object] | None = None
    """Called before each run of a block, with its arguments."""
    accessed: Callable[[Buffer, Array, bool], object] | None = None
    """Called with the memory that the running op uses, a NumPy index into it, and whether it has written there."""
    returned: Callable[[Values], object] | None = None
    """Called with the entry's results, as its ops gave them, and then the memref arguments that were written."""


_LANES_PER_STEP = 4096
"""An op on this many elements takes about as long as one on scalars."""

_UNWRITTEN = "reads memory that was never written."


def _copies_unwritten(op: Op, operands: Values) -> bool:
    """Whether it stores an element that was never written, just as it was loaded, in the program's own memory.

    So may any vector's poison lanes be stored there, since compilers keep padded vectors in memory.
    """
    match operands:
        case [Poison(), Buffer(unset=np.ndarray()), *_] if isinstance(op.operands[0].type, VectorType):
            return element_access(op) == "store"
        case [Poison(cause=cause), Buffer(unset=np.ndarray()), *_] if cause.message is _UNWRITTEN:
            is_store = {effect for effect, _ in effects_of(op)} == {"write"}
            return is_store and op.operands[0] in cause.op.results and not np.ndim(bare(operands[0]))
    return False


def _holds(condition: Array) -> bool:
    return bool(condition.any() if type(condition) is np.ndarray else condition)


class Reference(Evaluator):
    xp = np

    def __init__(self, program: Program, hooks: Hooks) -> None:
        super().__init__(program)
        self.hooks, self.steps = hooks, 0
        self.fresh: Poison | None = None
        """The poison that the running op has just made."""
        self.careful = bool(hooks.observe or hooks.disturb)
        """Whether ops must take the slow path. Until the first poison is made, no operand can be one."""
        self.explained = 0
        """How many of the running op's first operands its meaning has accounted for, poison included."""
        self.stores_unwritten: Array = False
        """Whether the running store leaves its element, or each lane of it, as one that was never written."""
        self.stack: WeakSet[Buffer] | None = None
        """The memory that goes when the running function returns."""
        self.races = Races(self)

    def enter(self, block: Block, args: Values) -> Plan:
        self.steps += len(block.ops)
        if self.steps > self.hooks.budget:
            raise self._over_budget()
        if self.hooks.entered:
            self.hooks.entered(block, args)
        return self.program.plan(block)

    def forget(self, values: Sequence[Value]) -> None:
        for value in values:
            del self.env[value]

    def _over_budget(self) -> BudgetError:
        return BudgetError(f"is still running after {self.hooks.budget:,} steps.")

    def lanewise(self, op: Op, *operands: Array) -> Values:
        """An observer sees only the op around, since these arrays are not the values that their types promise."""
        self.steps += 1 + math.prod(getattr(operands[0], "shape", ()) if operands else ()) // _LANES_PER_STEP
        if self.steps > self.hooks.budget:
            raise self._over_budget()
        hooks, self.hooks = self.hooks, replace(self.hooks, observe=None) if self.hooks.observe else self.hooks
        try:
            return super().lanewise(op, *operands)
        finally:
            self.hooks = hooks

    def disturbed(self, op: Op, operands: Values) -> Values:
        return self.hooks.disturb(op, operands) if self.hooks.disturb else operands

    def apply(self, step: Step, operands: Values) -> Values:
        if self.careful and self.hooks.disturb:
            operands = self.hooks.disturb(step.op, operands)
        if self.careful and Poison in map(type, operands):
            results = self._apply_to_poison(step, operands)
        else:
            results = step.results(step.run(self, step.op, *operands) if step.run else self.ask_jax(step, operands))
        if self.careful:
            if self.fresh is not None and self.fresh.cause.op is step.op:
                results, self.fresh = tuple([poisoned(result, self.fresh) for result in results]), None
            if self.hooks.observe:
                self.hooks.observe(step.op, operands, results)
        return results

    def _apply_to_poison(self, step: Step, operands: Values) -> Values:
        op = step.op
        if step.run and (op.regions or "call" in step.traits or "tracks_poison" in step.traits):
            return step.results(step.run(self, op, *operands))
        if step.run and _copies_unwritten(op, operands):
            refuse_poison(operands[1:], f"'{op.name}'")
            self.stores_unwritten = operands[0].mask
            return step.results(step.run(self, op, *map(bare, operands)))
        if not has_only(op):
            refuse_poison(operands, f"'{op.name}'")
        values, self.explained = tuple(map(bare, operands)), 0
        try:
            results = step.results(step.run(self, op, *values) if step.run else self.ask_jax(step, values))
        except UndefinedError:
            refuse_poison(operands, f"'{op.name}'")
            raise
        poison = inherited(step, operands[self.explained :])
        return tuple([poisoned(result, poison) for result in results])

    def ask_jax(self, step: Step, operands: Values) -> Array:
        meaning = step.jax
        with loading_jax():
            from tensorlab.backends.reference.eager import run_eagerly

        scope = {value: self.env[value] for value in free_values(step.op) if value not in step.op.operands}
        refuse_poison([*scope.values()], f"'{step.op.name}'")
        return run_eagerly(self, meaning, operands, scope)

    def choose(self, jump: Step, operands: Values) -> int:
        return int((jump.run or jump.jax)(self, jump.op, *operands))

    # Faults.

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        if _holds(condition):
            raise RunError(fill(message, details))

    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        if _holds(condition):
            raise UndefinedError(fill(message, details))

    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        if not _holds(condition):
            return
        self.careful, mask = True, np.asarray(condition, bool)
        if self.fresh is not None and self.fresh.cause.op is self.op:
            self.fresh.mask = self.fresh.mask | mask
        else:
            self.fresh = Poison(None, mask, Cause(self.op, message, details))

    def concrete(self, value: Array) -> Array:
        refuse_poison([value], "a size")
        return value

    def move(self, function: Callable[..., Array], *values: Array) -> Array:
        if not self.careful:
            return function(*values)
        self.explained = len(values)
        given = [self.env[operand] for operand in self.op.operands[: len(values)]]
        for value in given:
            if type(value) is Poison and not value.has_shape:
                return poisoned(function(*values), Poison(None, np.True_, value.cause))
        return derived(function, given, function) if Poison in map(type, given) else function(*values)

    def derive(
        self, function: Callable[..., Array], *values: Array, reach: Callable[..., Array] | None = None
    ) -> Array:
        return derived(function, values, reach or function) if self.careful else function(*values)

    def shape_of(self, value: Array) -> tuple[int, ...]:
        given = self.env[self.op.operands[0]]
        self.explained = int(type(given) is not Poison or given.has_shape)
        return tuple(value.shape)

    # Control flow.

    def invoke(self, function: Op, args: Values) -> Values:
        around, self.stack = self.stack, None
        results = super().invoke(function, args)
        self._unwind(around)
        return results

    def _unwind(self, callers: WeakSet[Buffer] | None) -> None:
        for buffer in self.stack or ():
            buffer.release()
        self.stack = callers

    def branch(self, index: Array, cases: Sequence[Callable[[], Values]]) -> Values:
        refuse_poison([index], "a branch")
        return cases[int(index)]()

    def loop(self, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values) -> Values:
        refuse_poison([start, stop, step], "a loop's bounds")
        self.undefined_if(step <= 0, "has the step {}, which is not positive.", step)
        for i in map(np.asarray(start).dtype.type, range(int(start), int(stop), int(step))):
            carries = body(i, *carries)
        return tuple(carries)

    def repeat(self, proceed: Callable[..., Array], body: Callable[..., Values], carries: Values) -> Values:
        while proceed(*carries):
            carries = body(*carries)
        return tuple(carries)

    def independent(self, body: Callable[..., Values], marked: bool = False) -> Callable[..., Values]:
        return self.races.watched(body, marked)

    def disjoint(self, memref: Buffer) -> None:
        if self.races.watches:
            self.races.promise(memref)

    # Memory and output.

    def allocate(self, shape: Sequence[Array], element: Type, scoped: bool = False) -> Buffer:
        shape = (*map(int, shape), *element.lanes)
        self.undefined_if(any(size < 0 for size in shape), "allocates the shape {}, which has a negative size.", shape)
        check_size(shape, element.dtype)
        buffer = Buffer(np.zeros(shape, element.dtype), "stack" if scoped else "heap", unset=True)
        if scoped:
            self.stack = self.stack or WeakSet()
            self.stack.add(buffer)
        return buffer

    def hold(self, variable: Variable) -> Buffer:
        type, contents, constant = variable
        hold = partial(Buffer, home="global", unset=contents is None, read_only=constant)
        if contents is None:
            return laid_out(np.zeros(type.static_shape, type.dtype), type, hold)
        return laid_out(contents if constant else np.array(contents, order="C"), type, hold)

    @contextmanager
    def frame(self) -> Iterator[None]:
        around, self.stack = self.stack, None
        yield
        self._unwind(around)

    @contextmanager
    def atomically(self) -> Iterator[None]:
        self.races.is_atomic = True
        yield
        self.races.is_atomic = False

    def free(self, memref: Buffer) -> None:
        self.undefined_if(memref.freed, "frees memory that was already freed.")
        self.undefined_if(memref.home == "stack", "frees memory that lasts until its function returns.")
        self.undefined_if(memref.home != "heap", "frees memory that the program did not allocate.")
        if self.races.watches:
            self.races.write(memref.allocation, ())
        memref.allocation.release()

    def _place(self, memref: Buffer, indices: Sequence[Array], verb: str) -> tuple[int, ...]:
        if memref.freed:
            raise UndefinedError(f"{verb} memory that was freed.")
        place = tuple(map(as_int, indices))
        if place and (min(place) < 0 or not all(map(lt, place, memref.shape))):
            raise UndefinedError(f"{verb} {list(place)}, out of bounds of the shape {memref.shape}.")
        return place

    def load(self, memref: Buffer, indices: Sequence[Array] = ()) -> Array:
        place = self._place(memref, indices, "reads")
        if self.races.watches:
            self.races.read(memref, place)
        if self.hooks.accessed:
            self.hooks.accessed(memref, place, False)
        if memref.unset is not None:
            self.poison_if(memref.unset[place].copy(), _UNWRITTEN)
        return memref.array[place] if place and len(place) == len(memref.shape) else memref.array[place].copy()

    def store(self, memref: Buffer, value: Array, indices: Sequence[Array] = ()) -> None:
        place = self._place(memref, indices, "writes")
        if memref.read_only:
            self.undefined_if(memref.home == "global", "writes to a constant global.")
            raise RunError("writes to an argument that is marked read-only.")
        if self.races.watches:
            self.races.write(memref, place)
        memref.array[place], memref.allocation.changed = value, True
        if self.hooks.accessed:
            self.hooks.accessed(memref, place, True)
        if memref.unset is not None:
            memref.unset[place], self.stores_unwritten = self.stores_unwritten, False
        if self.fresh is not None and self.fresh.cause.op is self.op:
            # The op stores what it has just read. A copy into the program's own memory only moves the gaps.
            if place or memref.unset is None or self.fresh.mask.shape != memref.shape:
                raise self.fresh.cause.error("memory")
            memref.unset[...], self.fresh = self.fresh.mask, None

    def load_at(self, memref: Buffer, where: Array) -> Array:
        self._place(memref, (), "reads")
        if self.races.watches:
            self.races.read(memref, where)
        if self.hooks.accessed:
            self.hooks.accessed(memref, where, False)
        if memref.unset is not None:
            self.poison_if(np.array(memref.unset[where]), _UNWRITTEN)
        return np.array(memref.array[where])

    def store_at(self, memref: Buffer, value: Array, where: Array) -> None:
        self._place(memref, (), "writes")
        if memref.read_only:
            self.store(memref, value)  # Which refuses, and says why.
        if self.fresh is not None and self.fresh.cause.op is self.op:
            raise self.fresh.cause.error("memory")
        if self.races.watches:
            self.races.write(memref, where)
        memref.array[where], memref.allocation.changed = value, True
        if self.hooks.accessed:
            self.hooks.accessed(memref, where, True)
        if memref.unset is not None:
            memref.unset[where] = False

    def load_lanes(self, memref: Buffer, where: Array) -> Array:
        lanes = self.load_at(memref, where)
        gaps, self.fresh = self.fresh, None
        return poisoned(lanes, gaps)

    def store_lanes(self, memref: Buffer, value: Array, where: Array) -> None:
        if memref.unset is None:
            refuse_poison([value], "memory")
        self.store_at(memref, bare(value), where)
        if type(value) is Poison:
            memref.unset[where] = value.mask

    def print(self, format: Callable[..., str], *values: Array) -> None:
        refuse_poison([*values, self.fresh], "a print")
        if self.hooks.printed:
            self.hooks.printed(format(*values), values)
        else:
            sys.stdout.write(format(*values))

    def hand_over(self, value: Array, type: Type) -> Array:
        """A result as the caller gets it: with no poison, and sharing no memory with the program."""
        refuse_poison([value], "the caller")
        if isinstance(type, MemRefType):
            if value.freed or (value.unset is not None and value.unset.any()):
                why = "was freed" if value.freed else "was not all written"
                raise UndefinedError(f"@{self.function.symbol} returns memory that {why}.", self.function.location)
            return value.array.copy()
        if isinstance(type, TensorType | VectorType):
            return np.array(value)
        return self.to_python(value[()] if isinstance(value, np.ndarray) and not value.ndim else value, type)
