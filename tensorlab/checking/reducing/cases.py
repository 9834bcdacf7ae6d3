"""What is reduced: a program, its inputs and a pipeline."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensorlab import ir
from tensorlab.checking.observation import MAX_STEPS, QUICK_STEPS, Arguments, Subject
from tensorlab.checking.reducing.recording import Recording, zeros_for
from tensorlab.checking.trials import Trial
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module, Op, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_used
from tensorlab.rewrite import Pass

_SAMPLE, _FEW_STEPS = 64, 10_000


@dataclass(frozen=True, eq=False)
class Case:
    """A candidate has the evidence of the case that it was made from, until it is seen to fail itself."""

    module: Module
    steps: tuple[Pass, ...]
    entry: str | None = None
    """The function that runs. Where a pass fails, none does."""
    inputs: Mapping[Value, Array] = field(default_factory=dict)
    """For the entry's arguments, as far as they are known."""
    fixed: frozenset[Value] = frozenset()
    verdict: Verdict | None = None
    error: Error | None = None
    """The evidence is one of these two."""
    length: float = QUICK_STEPS
    """How many ops the failing run takes."""

    @property
    def is_long(self) -> bool:
        return self.length > QUICK_STEPS

    @property
    def trial(self) -> Trial | None:
        return None if self.verdict is None else self.verdict.trial

    @property
    def budget(self) -> int:
        """The steps that a run may take, for a check. It gives the second program many more."""
        cost = self.trial.cost if self.trial else QUICK_STEPS
        return MAX_STEPS if self.is_long else min(QUICK_STEPS, _FEW_STEPS + 2 * int(cost))

    @property
    def has_loops(self) -> bool:
        return any("loop" in op.decl.traits or op.successors for op in self.ops)

    @property
    def parameters(self) -> tuple[Value, ...]:
        return self.module[self.entry].body.args if self.entry else ()

    @cached_property
    def args(self) -> Arguments | None:
        is_known = self.entry is not None and self.inputs.keys() >= set(self.parameters)
        return tuple(self.inputs[each] for each in self.parameters) if is_known else None

    def with_evidence(self, verdict: Verdict, length: float) -> Case:
        """And with the inputs on which that rests."""
        assert verdict.trial
        case = replace(self, entry=verdict.entry, verdict=verdict, length=length)
        return replace(case, inputs=dict(zip(case.parameters, verdict.trial.args, strict=False)))

    @cached_property
    def key(self) -> Hashable:
        """Equal for cases that are not both worth trying. A rule may read an op's scope."""
        samples = [(np.shape(arg), np.asarray(arg).flat[:_SAMPLE].tobytes()) for arg in self.args or ()]
        scopes = [op.location.scope for op in self.ops]
        return ir.structural_key(self.module), *scopes, *samples, *(step.run for step in self.steps)

    # What the edits ask about the program.

    @cached_property
    def ops(self) -> list[Op]:
        return list(self.module.walk())

    @cached_property
    def uses(self) -> ir.Uses:
        return ir.Uses(self.module)

    @cached_property
    def parents(self) -> dict[Op, Op]:
        return {inner: op for op in self.ops for inner in op.inner_ops}

    def around(self, op: Op) -> Iterator[Op]:
        """From the innermost."""
        while op in self.parents:
            yield (op := self.parents[op])

    @cached_property
    def referenced(self) -> set[str]:
        return symbols_named_by(self.ops)

    @cached_property
    def roots(self) -> list[Op]:
        """The functions that nothing calls, whose arguments and results can therefore change."""
        functions = (op for op in self.ops if "function" in op.decl.traits and op.regions[0].blocks)
        return [op for op in functions if op.symbol not in self.referenced]

    @cached_property
    def recording(self) -> Recording:
        recording = Recording()
        if self.args is not None:
            subject = Subject(self.module, self.entry)
            subject.observe(self.args, self.budget, recording.after, disturb=recording.before)
        return recording

    def content_of(self, value: Value) -> Array:
        """What the value was on the failing run. Whatever stands in for it should be the same."""
        return self.recording.first[value] if value in self.recording.first else zeros_for(value)


def start_of(module: Module, steps: tuple[Pass, ...], verdict: Verdict) -> Case:
    """The verdict may be on an earlier stage of the program, which took other arguments."""
    case = Case(module, steps).with_evidence(verdict, QUICK_STEPS)
    if case.args is None or not verdict.trial or len(case.args) != len(verdict.trial.args):
        return replace(case, inputs={})
    if not case.has_loops:
        return case
    run = Subject(module, case.entry).observe(case.args, QUICK_STEPS)
    return replace(case, length=math.inf if run.ending == "unfinished" else run.steps)


def symbols_named_by(ops: Iterable[Op]) -> set[str]:
    alike = {op.attrs: op for op in ops}
    return {name for op in alike.values() for use in symbols_used(op) for name in (use.name, *use.nested)}


class Edit(NamedTuple):
    """One way of making a case smaller."""

    task: str
    sites: Callable[[Case], Sequence[Any]]
    """Where it applies."""
    candidates: Callable[[Case, Sequence[Any]], Iterable[Case]]
    """For some of those sites at once, from the boldest."""
    in_chunks: bool = True
    """Otherwise it takes one site at a time."""
