"""Judging two programs on one set of arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from tensorlab.checking.accuracy import Baseline
from tensorlab.checking.arrays import is_inexact, unit_roundoff, widened
from tensorlab.checking.divergence import Parting, SideBySide
from tensorlab.checking.observation import MAX_STEPS, QUICK_STEPS, Arguments, Subject
from tensorlab.checking.tolerance import Comparison, Errors, Mismatch, Tolerance
from tensorlab.ir import ComplexType, FloatType, Op, RunError, Values
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo

Outcome = Literal[
    "agree",
    "differ",
    "the first is undefined",
    "the first fails an assertion",
    "the first does not finish",
    "the second does not finish",
    "the first leaves the range of its floats",
    "the result is mostly rounding error",
    "there is nothing but NaN",
    "there is nothing to compare",
]
"""All but the first two are reasons to discard a trial."""

_ENDINGS: dict[str, Outcome] = {
    "undefined": "the first is undefined",
    "failed": "the first fails an assertion",
    "unfinished": "the first does not finish",
}
PROBES, FEW_PROBES = 8, 2
_ENOUGH_ERRORS, _MANY_ELEMENTS = 64, 16
_COSTLY = 20_000
"""A run that costs more than this is not repeated many times to learn its accuracy."""


@dataclass(frozen=True)
class Trial:
    args: Arguments
    edgy: bool
    outcome: Outcome
    error: float = 0
    tolerance: float = 0
    mismatch: Mismatch | None = None
    fault: RunError | None = None
    """Why one of the programs stopped."""
    cost: float = 0
    """Of running both once. It leaves out the runs that rounding makes necessary, and so is the same on any machine."""


class Judge:
    def __init__(self, a: Subject, b: Subject, tolerance: Tolerance) -> None:
        self.a, self.b, self.tolerance = a, b, tolerance
        self.steps = QUICK_STEPS
        """How many the first program may take."""
        self.baseline: Baseline | None = None
        """The latest. A judge of the same first program can take it over."""
        self.both = SideBySide(a, b)
        self._agreeing: Arguments | None = None
        scalars = {value.type.scalar for op in a.module.walk() for value in op.operands}
        self._has_floats = any(isinstance(each, FloatType | ComplexType) for each in scalars)
        # In 16 bits, the first program's accuracy is needed in nearly every trial.
        self._weight = 4 if any(isinstance(each, FloatType) and each.width < 32 for each in scalars) else 1

    @property
    def spent(self) -> float:
        """The cost of all runs so far."""
        return self.a.meter.spent + self.b.meter.spent

    def second_budget(self) -> int:
        """The second program may be the same one, lowered to many more steps."""
        return min(25 * self.steps, 2 * MAX_STEPS)

    def __call__(self, args: Arguments, edgy: bool, probes: int = PROBES) -> Trial:
        baseline = self.baseline
        is_same = baseline and baseline.args is args
        if not (baseline and is_same and (baseline.budget == self.steps or baseline.run.ending == "finished")):
            self.baseline = None  # Its arrays may be large.
            baseline = self.baseline = Baseline(self.a, args, self.steps)
        first = baseline.run
        if first.ending != "finished":
            return Trial(args, edgy, _ENDINGS[first.ending], fault=first.error, cost=first.cost)
        second = self.b.observe(args, self.second_budget())
        cost = (first.cost + second.cost) * self._weight
        if second.ending == "unfinished":
            return Trial(args, edgy, "the second does not finish", fault=second.error, cost=cost)
        if second.ending != "finished":
            return Trial(args, edgy, self._unless_out_of_range(baseline, edgy), fault=second.error, cost=cost)
        expected, got = first.outputs, second.outputs
        if expected.keys() != got.keys():
            expected, got = _with_memory(expected, got, args), _with_memory(got, expected, args)
        mismatch, error, tolerance, compared, excused = self._compared(baseline, expected, got, edgy, probes)
        outcome: Outcome = "agree"
        if mismatch:
            wanted, found = (_is_finite(each, mismatch.index) for each in (mismatch.expected, mismatch.got))
            outcome = self._unless_out_of_range(baseline, edgy) if not wanted or (edgy and found) else "differ"
        elif excused > compared:
            outcome = "the result is mostly rounding error"
        elif not compared:
            has_elements = any(map(np.size, expected.values()))
            outcome = "there is nothing but NaN" if has_elements else "there is nothing to compare"
        elif not edgy and self._agreeing is None and first.cost <= _COSTLY:
            self._agreeing = args
        return Trial(args, edgy, outcome, error, tolerance, mismatch, cost=cost)

    def _compared(
        self, baseline: Baseline, expected: dict[str, Array], got: dict[str, Array], edgy: bool, probes: int
    ) -> Comparison:
        """Learns more about the first program's accuracy for as long as that may explain a difference."""
        is_costly = baseline.run.cost > _COSTLY or baseline.run.is_compiled
        found = self.tolerance.compare(expected, got, edgy=edgy, pooled=is_costly)
        if not found.mismatch or found.mismatch.index is None or self.tolerance.is_fixed or not self._has_floats:
            return found
        if is_costly and edgy:
            return self._roughly_compared(baseline.rough_estimate(), expected, got)
        for number, errors in enumerate(baseline.estimates(FEW_PROBES if is_costly else probes)):
            found = self.tolerance.compare(expected, got, errors, edgy=edgy, pooled=is_costly)
            if not (mismatch := found.mismatch):
                break
            # Many errors say enough about the accuracy, unless they are all zero.
            is_sure = number or np.count_nonzero(errors.get(mismatch.name, 0)) >= _ENOUGH_ERRORS
            is_widespread = number >= FEW_PROBES and not edgy and mismatch.count >= _MANY_ELEMENTS
            if mismatch.is_clear and (is_sure if is_costly else is_widespread):
                break
        return found

    def _roughly_compared(self, errors: Errors, expected: dict[str, Array], got: dict[str, Array]) -> Comparison:
        """On extreme values a deep network is chaotic, and one sample of its error cannot explain every element."""
        found = self.tolerance.compare(expected, got, errors, edgy=True)
        if (mismatch := found.mismatch) and mismatch.name in errors and _is_finite(mismatch.got, mismatch.index):
            own, error = mismatch.expected, errors[mismatch.name]
            if is_inexact(own) and self.tolerance.differ(own, (own + error).astype(own.dtype), edgy=True):
                return Comparison(None, excused=mismatch.count)
        return found

    def _unless_out_of_range(self, baseline: Baseline, edgy: bool) -> Outcome:
        """Watching every value is slow, so it waits until the programs disagree."""
        if self.tolerance.strict or baseline.run.is_compiled or not self._has_floats:
            return "differ"
        culprits: list[Op] = []

        def watch(op: Op, operands: Sequence[Array], results: Values) -> None:
            if op.operands and not op.regions and not culprits and _leaves_range(operands, results, edgy):
                culprits.append(op)

        self.a.observe(baseline.args, self.steps, watch)
        return "the first leaves the range of its floats" if culprits else "differ"

    def parting(self, trial: Trial) -> Parting | None:
        """The first op of the second program that goes wrong in a trial. In an unrelated one, none is suspect."""
        if fault := trial.fault:
            return next((Parting(op) for op in self.b.module.walk() if op.location is fault.location), None)
        # Values that are far apart even when the programs agree were never meant to be equal.
        false_pairs: set[Op] = set()

        def note(pair: Parting) -> None:
            if self._is_gross(pair, edgy=True):
                false_pairs.add(pair.op)

        if self._agreeing is not None:
            self.both.follow(self._agreeing, QUICK_STEPS, note)
        first = self.both.parting(trial.args, QUICK_STEPS, partial(self._is_gross, edgy=trial.edgy), false_pairs)
        return first or (None if self.both.are_unrelated else Parting(self.both.first_new_op()))

    def _is_gross(self, parting: Parting, edgy: bool) -> bool:
        if parting.expected.tobytes() == parting.got.tobytes():
            return False
        unit = unit_roundoff(parting.expected.dtype) if is_inexact(parting.expected) else 0
        rtol = unit ** (1 / 3 if edgy else 2 / 3) if self.tolerance.rtol is None else self.tolerance.rtol
        return Tolerance(self.tolerance.strict, rtol, self.tolerance.atol).differ(parting.expected, parting.got)


def _is_finite(output: Array, index: tuple[int, ...] | None) -> bool:
    return index is None or not is_inexact(output) or bool(np.isfinite(output[index]))


def _with_memory(own: dict[str, Array], other: dict[str, Array], args: Arguments) -> dict[str, Array]:
    """Memory that only the other program wrote is compared with what it held at the start."""
    names = (name for name in other.keys() - own.keys() if name.startswith("argument"))
    return {**{name: args[int(name.split()[1])] for name in sorted(names)}, **own}


def _leaves_range(operands: Sequence[Array], results: Values, or_underflows: bool) -> bool:
    """Whether an op makes an infinity out of finite numbers, or a number so small that it has lost digits."""
    inputs, outputs = ([x for x in each if isinstance(x, np.ndarray | np.generic)] for each in (operands, results))
    inputs, outputs = list(filter(is_inexact, inputs)), list(filter(is_inexact, outputs))

    def has_tiny(array: Array) -> bool:
        info, sizes = finfo(array.dtype), np.abs(widened(array))
        return bool(((sizes > 0) & (sizes < float(info.tiny) / np.sqrt(float(info.eps)))).any())

    if not inputs:
        return False
    if any(np.isinf(x).any() for x in outputs) and not any(np.isinf(x).any() for x in inputs):
        return True
    return or_underflows and any(map(has_tiny, outputs))
