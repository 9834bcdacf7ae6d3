"""Judging two programs on one set of arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import ml_dtypes
import numpy as np

from tensorlab.experiment.divergence import Parting, SideBySide
from tensorlab.experiment.observation import Arguments, Observation, Subject
from tensorlab.experiment.tolerance import Mismatch, Tolerance, is_inexact, widened
from tensorlab.ir import Op, RunError, Values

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
MAX_STEPS = 5_000_000
_NOTHING: Outcome = "there is nothing to compare"
_PROBES = 2


@dataclass(frozen=True)
class Trial:
    args: Arguments
    edgy: bool
    outcome: Outcome
    error: float = 0
    mismatch: Mismatch | None = None
    fault: RunError | None = None
    """Why one of the programs stopped."""


class Judge:
    """`cost` adds up the work done so far, in a measure that is the same on every machine."""

    def __init__(self, a: Subject, b: Subject, tolerance: Tolerance, steps: int, seed: int) -> None:
        self.a, self.b, self.tolerance, self.steps = a, b, tolerance, steps
        self.both = SideBySide(a, b)
        self.cost = 0.0
        self._seed = seed
        self._agreeing: Arguments | None = None
        self._false_pairs: set[Op] | None = None

    def second_budget(self) -> int:
        """The second program may be the same one, lowered to many more steps."""
        return min(25 * self.steps, 2 * MAX_STEPS)

    def _run(self, subject: Subject, args: Arguments) -> Observation:
        observation = subject.observe(args, self.steps if subject is self.a else self.second_budget())
        self.cost += 20 + observation.steps * subject.cost_per_step + sum(map(np.size, args)) / 100
        return observation

    def __call__(self, args: Arguments, edgy: bool) -> Trial:
        first = self._run(self.a, args)
        if first.ending != "finished":
            return Trial(args, edgy, _ENDINGS[first.ending], fault=first.error)
        second = self._run(self.b, args)
        if second.ending == "unfinished":
            return Trial(args, edgy, "the second does not finish", fault=second.error)
        if second.ending != "finished":
            return Trial(args, edgy, self._unless_out_of_range(args, edgy), fault=second.error)
        expected, got = (_with_memory(each, first, second, args) for each in (first, second))
        mismatch, error, compared = self.tolerance.compare(expected, got, edgy)
        if mismatch is None:
            if not edgy:
                self.tolerance.learn(expected)
                self._agreeing = args if compared and self._agreeing is None else self._agreeing
            nothing: Outcome = "there is nothing but NaN" if any(map(np.size, expected.values())) else _NOTHING
            return Trial(args, edgy, "agree" if compared else nothing, error)
        trial = Trial(args, edgy, self._unless_out_of_range(args, edgy), mismatch=mismatch)
        if trial.outcome == "differ" and self.tolerance.atol is None and self._is_rounding(trial, expected, got):
            return replace(trial, outcome="the result is mostly rounding error")
        return trial

    def parting(self, trial: Trial) -> Parting | None:
        """The first op of the second program that goes wrong in a trial. In an unrelated one, none is suspect."""
        if fault := trial.fault:
            return next((Parting(op) for op in self.b.module.walk() if op.location is fault.location), None)
        gross = (each for each in self._differences(trial.args) if self._is_gross(each, trial.edgy))
        return next(gross, None) or (None if self.both.are_unrelated else Parting(self.both.first_new_op()))

    def _differences(self, args: Arguments) -> Iterator[Parting]:
        """Values that are far apart even when the programs agree were never meant to be equal."""
        if self._false_pairs is None and self._agreeing is not None:
            harmless = self.both.differences(self._agreeing, self.second_budget())
            self._false_pairs = {each.op for each in harmless if self._is_gross(each, edgy=True)}
        differences = self.both.differences(args, self.second_budget())
        return (each for each in differences if each.op not in (self._false_pairs or ()))

    def _is_gross(self, parting: Parting, edgy: bool) -> bool:
        return self.tolerance.compare({"": parting.expected}, {"": parting.got}, edgy).mismatch is not None

    def _unless_out_of_range(self, args: Arguments, edgy: bool) -> Outcome:
        """Watching every value is slow, so it waits until the programs disagree."""
        if self.tolerance.strict:
            return "differ"
        culprits: list[Op] = []

        def watch(op: Op, operands: Sequence[Any], results: Values) -> None:
            if op.operands and not op.regions and not culprits and _leaves_range(operands, results, edgy):
                culprits.append(op)

        self.a.observe(args, self.steps, watch)
        return "the first leaves the range of its floats" if culprits else "differ"

    def _is_rounding(self, trial: Trial, expected: dict[str, Any], got: dict[str, Any]) -> bool:
        """Whether the results are so sensitive here that they are no more certain than their difference."""
        tolerance, (args, edgy, mismatch) = self.tolerance, (trial.args, trial.edgy, trial.mismatch)
        if tolerance.is_exact or not any(map(is_inexact, args)) or mismatch is None or mismatch.index is None:
            return False
        epsilon = tolerance.epsilon_of(mismatch.name)

        def agree_within(slack: dict[str, Any]) -> bool:
            return tolerance.compare(expected, got, edgy, slack).mismatch is None

        def is_unstable(subject: Subject, outputs: dict[str, Any], probes: int) -> bool:
            nearby = self._nudged_outputs(subject, args, 8 * epsilon, probes)
            return any(tolerance.compare(outputs, outputs | each, edgy).mismatch for each in nearby)

        if agree_within(self._cancellation(args, expected, epsilon)):
            return True
        # A result that is zero but for rounding, as a sum of centred values is, moves at the slightest nudge.
        bound = 4 * epsilon * sum(np.nansum(np.abs(widened(arg))) for arg in args if is_inexact(arg))
        is_float = is_inexact(mismatch.expected)
        is_minute = is_float and np.abs(widened(mismatch.expected)[mismatch.index]) <= bound
        if is_minute and agree_within(dict.fromkeys(expected, bound)):
            return is_unstable(self.a, expected, 8 * _PROBES) or is_unstable(self.b, got, 8 * _PROBES)
        # A jump, as in a softmax of huge numbers. It is an excuse only if a rounding error, and no fault, set it off.
        if not is_unstable(self.a, expected, _PROBES):
            return False
        if self.both.are_unrelated:
            return edgy and is_float and any(op.regions for op in self.a.signature.function.walk())
        first = next(self._differences(args), None)
        return first is not None and not self._is_gross(first, edgy)

    def _cancellation(self, args: Arguments, expected: dict[str, Any], epsilon: float) -> dict[str, Any]:
        """How far each element of the first program's outputs moves when its inputs move by the tolerance.

        A much larger nudge is scaled down to that, so that a jump at a threshold allows little.
        """
        nudge = epsilon ** (1 / 3)
        slack: dict[str, Any] = dict.fromkeys(expected, 0)
        for moved in self._nudged_outputs(self.a, args, nudge, _PROBES):
            for name, output in moved.items():
                if is_inexact(output) and name in expected and np.shape(output) == np.shape(expected[name]):
                    with np.errstate(all="ignore"):
                        change = np.nan_to_num(np.abs(widened(output) - widened(expected[name])), nan=0, posinf=0)
                    scale = min(self.tolerance.rtol_of(name, edgy=False) / nudge, 0.25)
                    slack[name] = np.maximum(slack[name], change * scale)
        return slack

    def _nudged_outputs(self, subject: Subject, args: Arguments, by: float, probes: int) -> Iterator[dict[str, Any]]:
        """What a program gives when its inputs move at random by up to this fraction."""
        rng = np.random.default_rng(self._seed)
        for _ in range(probes):
            with np.errstate(all="ignore"):
                moved = tuple(_nudged(arg, by, rng) if is_inexact(arg) else arg for arg in args)
            yield self._run(subject, moved).outputs


def _nudged(array: Any, by: float, rng: np.random.Generator) -> Any:
    return np.asarray(widened(array) * (1 + rng.uniform(-by, by, np.shape(array)))).astype(array.dtype)[()]


def _with_memory(own: Observation, first: Observation, second: Observation, args: Arguments) -> dict[str, Any]:
    """Memory that only the other program wrote is compared with what it held at the start."""
    names = (name for name in first.outputs.keys() ^ second.outputs.keys() if name.startswith("argument"))
    return {**{name: args[int(name.split()[1])] for name in sorted(names)}, **own.outputs}


def _leaves_range(operands: Sequence[Any], results: Values, or_underflows: bool) -> bool:
    """Whether an op makes an infinity out of finite numbers, or a number so small that it has lost digits."""
    inputs, outputs = ([x for x in each if isinstance(x, np.ndarray | np.generic)] for each in (operands, results))
    inputs, outputs = list(filter(is_inexact, inputs)), list(filter(is_inexact, outputs))

    def has_tiny(array: Any) -> bool:
        info, sizes = ml_dtypes.finfo(array.dtype), np.abs(widened(array))
        return bool(((sizes > 0) & (sizes < float(info.tiny) / np.sqrt(float(info.eps)))).any())

    if not inputs:
        return False
    if any(np.isinf(x).any() for x in outputs) and not any(np.isinf(x).any() for x in inputs):
        return True
    return or_underflows and any(map(has_tiny, outputs))
