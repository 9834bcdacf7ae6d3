"""How accurate the first program is on some arguments.

Its run in 64-bit floats gives the error that it has. But that may be small by luck, as when the terms of a sum happen
to be exact, and a program in 64 bits has no wider run. So it is also run with noise in the last digits of each operand,
which gives the error that it might have had.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.experiment.arrays import distance, is_inexact, times, unit_roundoff, widened
from tensorlab.experiment.observation import Arguments, Observation, Subject
from tensorlab.experiment.tolerance import Errors, error_of_sum
from tensorlab.ir import Module, Op, ShapedType, Type, UnsupportedError, Values, i1

_ONLY_MOVES = frozenset({"layout", "broadcast", "select", "cast", "call", "decomposed"})
_SUMS = frozenset({"reduction", "contraction"})
_FAINTEST = 4 * unit_roundoff(np.dtype(np.float64))
_PATTERN = 4099
"""Longer noise repeats itself. The length is prime, so that it does so in step with no axis."""


class Baseline:
    """The first program's run on some arguments, and estimates of its error, each of which is made only if needed."""

    def __init__(self, subject: Subject, args: Arguments, budget: int) -> None:
        self.subject, self.args, self.budget = subject, args, budget
        self.run = subject.observe(args, budget)
        self._estimates: list[Errors] = []
        self._precise, self._originals = subject, dict[Op, Op]()

    def estimates(self, probes: int) -> Iterator[Errors]:
        """First against the truth, and then after each run with noise. The errors only grow."""
        for number in range(1 + probes):
            if number == len(self._estimates):
                self._estimates.append(self._probed(number) if number else self._measured())
            yield self._estimates[number]

    def rough_estimate(self) -> Errors:
        """From one run with noise, in the program's own precision. That costs far less, and does for gross faults."""
        run = self._noisy(self.subject, _Noise(1, False, {}))
        return (
            {name: distance(own, run.outputs[name]) for name, own in self._outputs} if _is_like(run, self.run) else {}
        )

    @property
    def _outputs(self) -> Iterable[tuple[str, Any]]:
        return self.run.outputs.items()

    def _noisy(self, subject: Subject, noise: _Noise) -> Observation:
        args = self.args if subject is self.subject else self._wide_args
        if self.run.is_compiled:  # Nothing can be done to its operands but to the first ones.
            args = tuple(noise.on(arg, own) for arg, own in zip(args, self.args, strict=True))
        return subject.observe(args, self.budget, disturb=noise, compiled=self.run.is_compiled)

    def _measured(self) -> Errors:
        truth = self.run
        if (twin := self.subject.widened) and (wide := self._run_of(twin[0])) and _is_like(wide, self.run):
            truth, (self._precise, self._originals) = wide, twin
        return {name: distance(truth.outputs[name], own) for name, own in self._outputs}

    def _run_of(self, twin: Subject) -> Observation | None:
        """An op may have no meaning in 64 bits. Without the truth, the noise alone decides, which is stricter."""
        try:
            return twin.observe(self._wide_args, self.budget)
        except UnsupportedError:
            return None

    @property
    def _wide_args(self) -> Arguments:
        return tuple(widened(arg)[()] if is_inexact(arg) else arg for arg in self.args)

    def _probed(self, number: int) -> Errors:
        """Noise of any strength breaks ties, as in `x > 0.5` at 0.5. That is no rounding error, so the run is compared
        with one that has the same noise, but faintly."""
        known = self._estimates[-1]
        runs = [self._noisy(self._precise, _Noise(number, is_faint, self._originals)) for is_faint in (True, False)]
        if not all(_is_like(run, self.run) for run in runs):
            return known
        changes = {name: distance(*(run.outputs[name] for run in runs)) for name in known}
        return {name: np.maximum(error, changes[name]) for name, error in known.items()}


def _is_like(run: Observation, other: Observation) -> bool:
    shapes = [{name: np.shape(output) for name, output in each.outputs.items()} for each in (run, other)]
    return run.ending == "finished" and shapes[0] == shapes[1]


class _Noise:
    """Probes come in pairs of opposite signs, so one of them crosses any threshold that is near."""

    def __init__(self, number: int, is_faint: bool, originals: Mapping[Op, Op]) -> None:
        self.rng, self.sign = np.random.default_rng((number + 1) // 2), (-1) ** number
        self.is_faint, self.originals = is_faint, originals

    def __call__(self, op: Op, operands: Values) -> Values:
        traits, original = op.decl.traits, self.originals.get(op, op)
        if not traits.isdisjoint(_ONLY_MOVES) or (op.regions and traits.isdisjoint(_SUMS)):
            return operands
        if op.results and all(result.type.scalar is i1 for result in op.results):  # A comparison is exact.
            return operands
        sizes = [getattr(operand, "size", 1) for operand in operands]
        terms, noisy = terms_of(op, sizes), list(operands)
        chosen = range(len(operands))
        if "contraction" in traits and max(sizes, default=0) > _PATTERN:  # One factor of each product is enough.
            chosen = range(first := sizes.index(min(sizes[:2])), first + 1)
        for at in chosen:
            noisy[at] = self.on(operands[at], original.operands[at].type.scalar.storage, terms)
        return tuple(noisy)

    def on(self, value: Any, like: Any, terms: float = 1) -> Any:
        """`like` has the precision that the program asks for. A sum of many terms may be made in any order."""
        if not (isinstance(value, np.ndarray | np.generic) and is_inexact(value)):
            return value
        unit, common = unit_roundoff(np.dtype(getattr(like, "dtype", like))), self.rng.uniform(-1, 1)
        faint = max(unit / 2**16, _FAINTEST)
        strength = faint if self.is_faint else faint + max(2 * unit, 4 * faint)
        drift = 0 if self.is_faint else common * (error_of_sum(unit, terms) - unit)
        return times(value, 1 + self.sign * (strength * self.rng.uniform(-1, 1, min(value.size, _PATTERN)) + drift))


def terms_of(op: Op, sizes: Sequence[int]) -> float:
    """Roughly how many go into each element of the result, given the sizes of the operands."""
    if op.decl.traits.isdisjoint(_SUMS) or not op.results:
        return 1
    sizes, results = sorted(sizes, reverse=True), max(1, static_size(op.results[0].type))
    return math.sqrt(math.prod(sizes[:2]) / results) if "contraction" in op.decl.traits else sum(sizes[:1]) / results


def longest_sum(module: Module) -> float:
    sums = (op for op in module.walk() if not op.decl.traits.isdisjoint(_SUMS))
    return max((terms_of(op, [static_size(value.type) for value in op.operands]) for op in sums), default=1)


def static_size(type: Type) -> int:
    return type.size if isinstance(type, ShapedType) and type.is_static else 1
