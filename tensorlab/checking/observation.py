"""One run of a program, reduced to what another program must reproduce."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from tensorlab.backends.arguments import convert
from tensorlab.backends.faults import BudgetError, CrashError, UndefinedError
from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.running import entry_of
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.checking.arrays import is_integer, on_host
from tensorlab.checking.runs import Runs
from tensorlab.checking.widening import widened_module
from tensorlab.ir import (
    Error,
    Module,
    Op,
    RunError,
    ShapedType,
    Type,
    UnsupportedError,
    Values,
    types_of,
)
from tensorlab.ir.machine import Array

if TYPE_CHECKING:
    from tensorlab.loops import Nest

Arguments = tuple[Array, ...]
"""One flat value for each of a function's arguments."""

Observer = Callable[[Op, Sequence[Array], Values], object]
Disturber = Callable[[Op, Values], Values]
Ending = Literal["finished", "undefined", "failed", "unfinished"]

# Work is counted in steps of the reference backend, so that a verdict is the same on every machine.
QUICK_STEPS, MAX_STEPS = 200_000, 5_000_000
_TENSOR_OP_COST = 30  # An op on tensors takes about as long as this many on scalars, before its elements count.
_ELEMENTS_PER_STEP = 500
_COMPILATION_COST, _BRIEF_STEPS = 40_000, 10_000
_HOOK_COST = 3  # How many times as long an op takes if it is watched or disturbed.


class SignatureError(Error):
    """No arguments suit both programs."""


class IncomparableError(SignatureError):
    """A check cannot begin, though the caller has made no mistake."""


class NoEntryError(IncomparableError, UnsupportedError):
    """A program has no function that can be entered."""


@dataclass
class Observation:
    """How a run ended. `outputs` has its results, the memory that it wrote and the values that it printed, by name."""

    ending: Ending
    outputs: dict[str, Array] = field(default_factory=dict)
    error: RunError | None = None
    cost: float = 0
    is_compiled: bool = False
    steps: float = 0
    """How many ops ran. Infinite if the program was compiled since they are too many."""

    @property
    def is_long(self) -> bool:
        return self.steps > QUICK_STEPS


@dataclass
class Meter:
    spent: float = 0
    """The cost of all runs of a program, in 64-bit floats too."""


class Subject:
    """One of the two programs of a check."""

    def __init__(
        self,
        module: Module,
        entry: str | None,
        backend: str = "reference",
        meter: Meter | None = None,
        runs: Runs[Observation] | None = None,
    ) -> None:
        self.module, self.signature, self.backend = module, Signature(module, entry), backend
        self.destinations: list[ShapedType] = []
        """Trailing memref arguments that stand for the other program's results."""
        self.destination_shapes: Callable[[Arguments], Sequence[tuple[int, ...]]] | None = None
        """For the other arguments, if their types leave sizes open."""
        self.holders: dict[int, int] = {}
        """For each of the other program's results that this one does not return, the argument that holds it."""
        self.donated: set[int] = set()
        """The arguments that it may use as scratch space."""
        self.overwritten: set[int] = set()
        """Those of them that some run has so used."""
        self.runs = runs
        self.prints_as_text = backend != "reference"
        """Compiled code does not tell the values that it prints."""
        self.meter = meter or Meter()
        ops = list(module.walk())
        self._cost_per_step = 1 + sum(map(_extra_cost, ops)) / len(ops)
        self._has_loops = any("loop" in op.decl.traits for op in ops)
        self._was_brief, self._has_finished_long = True, False
        self._compiled: set[tuple[tuple[int, ...], ...]] = set()

    @property
    def inputs(self) -> Sequence[Type]:
        inputs: Sequence[Type] = self.signature.inputs
        return inputs[: len(inputs) - len(self.destinations)]

    @property
    def gives_floats(self) -> bool:
        """As a result, or perhaps in memory."""
        types = [*self.signature.results, *(self.signature.inputs[at] for at in self.signature.memrefs)]
        return not all(map(is_integer, types))

    @cached_property
    def widened(self) -> tuple[Subject, dict[Op, Op]] | None:
        """The program in 64-bit floats, and the op that each of its ops stands for."""
        if not (wide := widened_module(self.module)):
            return None
        precise = Subject(wide.module, self.signature.name, meter=self.meter)
        precise.destinations = list(precise.signature.inputs[len(self.inputs) :])
        precise.holders, precise.donated = self.holders, self.donated
        if shapes := self.destination_shapes:
            precise.destination_shapes = lambda args: shapes(tuple(map(convert, args, self.inputs)))
        # It need not be interpreted once: it has no undefined behaviour that this program lacks.
        precise.prints_as_text, precise._has_finished_long = self.prints_as_text, True
        return precise, wide.originals

    def with_destinations(self, args: Sequence[Array]) -> list[Array]:
        pairs = zip(self._shapes_of_destinations(args), self.destinations, strict=True)
        return [*args, *(np.zeros(shape, type.dtype) for shape, type in pairs)]

    def _shapes_of_destinations(self, args: Sequence[Array]) -> Sequence[tuple[int, ...]]:
        if self.destination_shapes:
            return self.destination_shapes(tuple(args))
        return [type.static_shape for type in self.destinations]

    def observe(
        self, args: Arguments, budget: float, observer: Observer | None = None, *, disturb: Disturber | None = None
    ) -> Observation:
        """A run that is watched or disturbed is always interpreted."""
        values, runs = self.with_destinations(args), None if observer or disturb else self.runs
        program = self.module, self.signature.name, self.backend, self.prints_as_text
        run = runs.find(program, values) if runs else None
        if run is None or (run.ending == "unfinished" and run.cost < budget * self._cost_per_step):
            run = self._run(values, budget, observer, disturb)
            if runs:
                runs.add(program, values, run, sum(getattr(each, "nbytes", 0) for each in run.outputs.values()))
        is_plain = run.ending != "finished" or not (self.holders or self.donated)
        return run if is_plain else replace(run, outputs=self.as_the_other(run.outputs, values))

    def as_the_other(self, outputs: dict[str, Array], values: Sequence[Array]) -> dict[str, Array]:
        """Under the names that the other program's outputs have."""
        held = {at: outputs.get(f"argument {holder}", values[holder]) for at, holder in self.holders.items()}
        returned = [at for at in range(len(self.signature.results) + len(held)) if at not in held]
        renamed = {f"result {at}": held[at] for at in sorted(held)}
        for name, output in outputs.items():
            head, bracket, rest = name.partition("[")
            kind, at = head.split()[0], int(head.split()[1])
            if kind == "result":
                renamed[f"result {returned[at]}{bracket}{rest}"] = output
            elif kind == "argument" and at in self.donated:
                self.overwritten.add(at)
            elif kind != "argument" or at < len(self.inputs):
                renamed[name] = output
        return dict(sorted(renamed.items(), key=lambda pair: not pair[0].startswith("result")))

    def _run(
        self, values: Sequence[Array], budget: float, observer: Observer | None, disturb: Disturber | None
    ) -> Observation:
        if observer or disturb or not (self._has_loops or self.backend != "reference"):
            run = self._interpreted(values, budget, observer, disturb)
        elif not self._has_loops:
            run = self._on_backend(values, self.backend, 0)
        else:
            run = self._looped(values, budget)
            if self.backend != "reference" and run.ending == "finished":  # It ends, and has no race.
                run = self._on_backend(values, self.backend, run.cost)
        run.cost += 20 + sum([getattr(arg, "size", 1) for arg in values[: len(self.inputs)]]) / 100
        self.meter.spent += run.cost * (_HOOK_COST if observer or disturb else 1)
        return run

    def _looped(self, values: Sequence[Array], budget: float) -> Observation:
        """With a budget of over `QUICK_STEPS`, a large loop program is compiled."""
        if budget > QUICK_STEPS:
            # To tell how long a run will be costs more than a brief one does.
            if self._was_brief and (run := self._interpreted(values, _BRIEF_STEPS)).ending != "unfinished":
                return run
            if self._is_better_compiled(values):
                self._was_brief = False
                with suppress(UnsupportedError):
                    return replace(self._on_backend(values, "native", 0), steps=math.inf)
        run = self._interpreted(values, budget)
        self._was_brief = run.cost < _BRIEF_STEPS
        self._has_finished_long |= run.is_long
        return run

    def is_sure_to_end(self, args: Arguments) -> bool:
        values = [*args, *(np.broadcast_to(0, shape) for shape in self._shapes_of_destinations(args))]
        return self._size(values)[0] < math.inf

    def _size(self, values: Sequence[Array]) -> tuple[float, Nest | None]:
        """The most steps that a loop program can take, if that is not too many to compile; and its statements."""
        from tensorlab.checking import large_loops  # It loads whole dialects.

        nest = large_loops.nest_for(self.module, self.signature.name, values) if self._has_loops else None
        steps = large_loops.steps_at_most(nest.body, {}) if nest else math.inf
        return steps if steps <= large_loops.MAX_COMPILED_STEPS else math.inf, nest

    def _is_better_compiled(self, values: Sequence[Array]) -> bool:
        """If at all possible, one run is interpreted, since only that finds all undefined behaviour."""
        from tensorlab.checking.large_loops import may_race

        steps, nest = self._size(values)
        least = QUICK_STEPS if self._has_finished_long else MAX_STEPS / 4
        return nest is not None and least < steps < math.inf and not may_race(nest)

    def _interpreted(
        self, values: Sequence[Array], budget: float, observer: Observer | None = None, disturb: Disturber | None = None
    ) -> Observation:
        texts: list[str] = []
        printed: list[Values] = []

        def keep(text: str, values: Values) -> None:
            texts.append(text)
            printed.append(tuple(map(np.array, values)))

        try:
            outcome = interpret(self.signature, values, Hooks(budget, observer, disturb, keep))
        except BudgetError as error:
            return Observation("unfinished", error=error, cost=budget * self._cost_per_step)
        except RunError as error:
            return _stopped(error)
        prints = "".join(texts).splitlines() if self.prints_as_text else printed
        outputs, cost = _outputs(outcome, prints), outcome.steps * self._cost_per_step
        return Observation("finished", outputs, cost=cost, steps=outcome.steps)

    def _on_backend(self, values: Sequence[Array], backend: str, cost: float) -> Observation:
        shapes = tuple(map(np.shape, values))
        cost += _COMPILATION_COST / (20 if shapes in self._compiled else 1)
        self._compiled.add(shapes)
        try:
            with redirect_stdout(io.StringIO()) as text:
                outcome = entry_of(self.module, self.signature.name).on(backend).run(values)
        except RunError as error:
            return replace(_stopped(error), cost=cost)
        outputs = _outputs(outcome, text.getvalue().splitlines())
        outputs = {name: on_host(each) for name, each in outputs.items()}
        return Observation("finished", outputs, cost=cost, is_compiled=True)


def _outputs(outcome: Outcome, prints: Sequence[Array]) -> dict[str, Array]:
    outputs: dict[str, Array] = {}
    for at, result in enumerate(outcome.results):
        _add_leaves(outputs, f"result {at}", result)
    outputs |= {f"argument {at}": outcome.written[at] for at in sorted(outcome.written)}
    for at, printed in enumerate(prints):
        _add_leaves(outputs, f"print {at}", printed)
    return outputs


def _extra_cost(op: Op) -> float:
    """Beyond that of an op on numbers. One on values of a dialect's own, such as tiles, is as one on small tensors."""
    if shaped := [type for type in types_of(op.results) if isinstance(type, ShapedType)]:
        return _TENSOR_OP_COST + sum(type.size for type in shaped if type.is_static) / _ELEMENTS_PER_STEP
    is_on_numbers = all(type.scalar.storage is not None for type in types_of(op.operands + op.results))
    return 0 if is_on_numbers or op.regions or "terminator" in op.decl.traits else _TENSOR_OP_COST


def _stopped(error: RunError) -> Observation:
    if isinstance(error, CrashError):  # It says nothing about the program, so it must not count for or against it.
        raise error
    return Observation("undefined" if isinstance(error, UndefinedError) else "failed", error=error)


def _add_leaves(outputs: dict[str, Array], name: str, value: Array) -> None:
    if isinstance(value, (tuple, list)) and any(isinstance(item, tuple | list | np.ndarray) for item in value):
        for at, item in enumerate(value):
            _add_leaves(outputs, f"{name}[{at}]" if len(value) > 1 else name, item)
    else:
        outputs[name] = value
